from dataclasses import replace

import h5py
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from tds import samples
from tds.samples import DELAYS_PS, PLATE, likeness, under_spot

from maskraster.recon.arrays import InputError
from maskraster.recon.measurements import Measurements
from maskraster.recon.sensing import SpotSensing
from maskraster.recon.tds import quantities
from maskraster.recon.tds.raster_cube import RasterCube
from maskraster.recon.tds.reference import transfer_function
from maskraster.recon.tds.surface import SurfaceEchoes

WARPED, SAMPLE = samples.cube(height_um=1000)
UM_PER_PS = -149.896


def height_error(cube):
    error = UM_PER_PS * cube.surface().reconstruction.image - SAMPLE.height_um
    return np.abs(error - np.nanmedian(error))


def pattern(cube):
    return cube.image(quantities.gated_field(DELAYS_PS, cube.automatic_gate_ps)).reconstruction.image


def test_a_warp_of_many_pulse_lengths_is_removed_and_kept_as_height():
    cube = RasterCube(*under_spot(WARPED), "direct")
    assert height_error(cube).max() < 1
    assert likeness(pattern(cube)) > 0.999
    arrival = cube.arrival(cube.automatic_gate_ps).reconstruction.image
    assert np.std(UM_PER_PS * arrival - SAMPLE.height_um) < 2


def test_height_is_the_surfaces_even_where_a_buried_echo_is_stronger_and_moves():
    buried = np.where(DELAYS_PS > 869, samples.cube(height_um=0)[0], 0)
    surface = samples.cube(height_um=0, reflectance=(0, 0))[0]
    truth = samples.delayed(surface + samples.delayed(buried, 2 * samples.SCENE), SAMPLE.height_um / UM_PER_PS)
    assert height_error(RasterCube(*under_spot(truth), "direct")).max() < 1.5


def test_a_hole_stays_dark_and_has_no_say_in_the_height():
    holed = WARPED.copy()
    holed[12:14, 3:5] = 0
    cube = RasterCube(*under_spot(holed), "bayes")
    image, errors = pattern(cube), height_error(cube)
    assert image[12:14, 3:5].max() < 0.1 * image.max()
    assert np.array_equal(np.isnan(errors), ~holed.any(axis=2))
    assert np.nanmax(errors) < 15


def timings(cube):
    phase = quantities.band_phase(DELAYS_PS, cube.window_ps, cube.automatic_band_thz, cube.typical)
    return [view.reconstruction for view in (cube.arrival(cube.automatic_gate_ps), cube.image(phase), cube.surface())]


@pytest.mark.parametrize("count", [None, 200])
@pytest.mark.parametrize("leak", [0, 0.02])
def test_pixels_behind_a_blade_have_no_delay_or_phase(leak, count):
    blocked = WARPED.copy()
    blocked[:, 6:10] = leak * samples.delayed(WARPED[:, 6:10], -2.0)
    for view in timings(RasterCube(*under_spot(blocked, count), live=True)):
        marked = np.isnan(view.image)
        assert marked[:, 7:9].all()
        assert marked[:, 6:10].mean() > (0.7 if count else 0.99)
        assert not marked[:, np.r_[:5, 11:19]].any()
        assert np.array_equal(np.isnan(view.std), marked)
        assert np.isfinite([view.error_rms, view.psnr_db]).all()


def test_a_buried_echo_that_is_missing_has_no_time_but_a_dim_pixel_has():
    truth = samples.cube(height_um=0)[0]
    truth[3, 4] = samples.cube(height_um=0, reflectance=(0, 0))[0][3, 4]
    truth[9, 9] *= 0.2
    cube = RasterCube(*under_spot(truth))
    assert np.argwhere(np.isnan(cube.arrival(samples.PATTERN_PS).reconstruction.image)).tolist() == [[3, 4]]
    assert np.isfinite(cube.surface().reconstruction.image).all()


@pytest.mark.parametrize("missing", [0, 1])
def test_visited_pixels_show_what_was_measured_so_a_defect_of_one_pixel_survives(missing):
    truth = samples.cube(np.ones(PLATE.shape), height_um=0)[0]
    truth[8, 9] = 0.9 * samples.delayed(truth[8, 9], 0.1)
    measurements, _ = under_spot(truth)
    kept = np.arange(missing, PLATE.pixels)
    cube = RasterCube(measurements.take(kept), DELAYS_PS)
    peak = quantities.peak_amplitude(DELAYS_PS, cube.window_ps)
    amplitude, delay = cube.image(peak).reconstruction, cube.surface().reconstruction.image
    assert amplitude.image.flat[kept] == pytest.approx(peak.of(cube.traces(kept)))
    assert amplitude.method.startswith("measured")
    assert amplitude.image[8, 9] / np.median(amplitude.image) == pytest.approx(0.9, abs=0.01)
    assert delay[8, 9] - np.median(delay) == pytest.approx(0.1, abs=0.005)


@pytest.mark.parametrize(("jitter_ps", "gain_noise", "smoothing"), [(0, 0, 0.1), (0, 0, 2), (0.01, 0.02, 0.1)])
def test_the_stated_uncertainty_is_at_most_2_db_too_hopeful(jitter_ps, gain_noise, smoothing):
    random, truth = np.random.default_rng(0), samples.cube(height_um=200)[0]
    measurements = replace(under_spot(truth)[0], placement_cells=0)  # these readings are placed exactly
    traces = measurements.values
    unsteady = samples.delayed(traces, random.normal(0, jitter_ps, len(traces)))
    unsteady *= random.normal(1, gain_noise, (len(traces), 1))
    unsteady += gaussian_filter1d(random.normal(0, 3, traces.shape), smoothing)
    noisy, clean = (RasterCube(replace(measurements, values=rows), DELAYS_PS, live=True) for rows in (unsteady, traces))
    field = quantities.gated_field(DELAYS_PS, clean.automatic_gate_ps)
    phase = quantities.band_phase(DELAYS_PS, clean.window_ps, clean.automatic_band_thz, clean.typical)
    for view in (
        lambda cube: cube.image(field),
        lambda cube: cube.image(phase),
        lambda cube: cube.arrival(clean.automatic_gate_ps),
        lambda cube: cube.surface(),
    ):
        stated = view(noisy).reconstruction
        error = np.std(stated.image - view(clean).reconstruction.image)
        assert -2 < 20 * np.log10(stated.error_rms / error) < 8


def test_a_partial_scan_is_filled_in():
    cube = RasterCube(*under_spot(WARPED, 130), live=True)
    assert likeness(pattern(cube)) > 0.9
    assert np.median(height_error(cube)) < 5


@pytest.mark.parametrize("count", [1, 2, 9])
def test_the_first_traces_already_give_every_view(count):
    cube = RasterCube(*under_spot(WARPED, count), live=True)
    assert np.isfinite([pattern(cube), *(part for view in timings(cube) for part in (view.image, view.std))]).all()


def test_a_window_without_a_pulse_has_no_height():
    with pytest.raises(InputError, match="time window"):
        RasterCube(*under_spot(0 * WARPED)).surface()


def test_quantities_of_a_known_pulse():
    times = DELAYS_PS - 870.02
    pulse = 3 * np.exp(-(times**2) / 2) * np.cos(2 * np.pi * times)
    traces, gate_ps = np.array([pulse, 0.5 * samples.delayed(pulse, 0.1)]), (862, 878)
    assert quantities.peak_amplitude(DELAYS_PS, gate_ps).of(traces) == pytest.approx([3, 1.5], rel=1e-3)
    assert quantities.time_of_flight(DELAYS_PS, gate_ps).of(traces) == pytest.approx([870.02, 870.12], abs=1e-3)
    amplitude = quantities.band_amplitude(DELAYS_PS, gate_ps, (1, 1)).of(traces)
    assert amplitude == pytest.approx(np.sqrt(2 * np.pi) * np.array([1.5, 0.75]), rel=1e-3)
    phase = quantities.band_phase(DELAYS_PS, gate_ps, (0.9, 1.1), pulse).of(traces)
    assert phase == pytest.approx(-2 * np.pi * np.array([0.02, 0.12]), abs=1e-3)
    assert np.mean(quantities.strong_band(pulse, DELAYS_PS)) == pytest.approx(1, abs=0.02)


def measured(path, group):
    """The sample's trace and the reference's, each as a cube of one pixel."""
    with h5py.File(path) as file:
        tables = [file[group][name][()] for name in ("ds1", "ds2")]
    one = Measurements(SpotSensing.settled((1, 1), np.zeros(2)), np.zeros(1))
    return [RasterCube(replace(one, values=table[None, :, 1]), table[:, 0]) for table in tables]


def test_real_lactose_shows_its_absorption_lines(outside_data):
    sample, reference = measured(outside_data / "tds" / "Lactose.thz", "LM05_PE95")
    thz, ratio = transfer_function(sample, reference, sample.typical, reference.typical, sample.window_ps)
    for low, line, high in ((0.4, 0.53, 0.8), (1.1, 1.37, 1.6)):
        band = (thz > low) & (thz < high)
        assert thz[band][np.abs(ratio[band]).argmin()] == pytest.approx(line, abs=0.015)


def test_real_pvdf_delays_the_pulse_as_its_index_says(outside_data):
    sample, reference = measured(outside_data / "tds" / "PVDF_520um.thz", "1:PVDF_T01")
    echoes = SurfaceEchoes(np.array([sample.typical, reference.typical]), 0.02)
    assert echoes.strengths.all()
    assert 1 + 0.29979 * 0.02 * (echoes.arrivals[0] - echoes.arrivals[1]) / 0.52 == pytest.approx(1.58, abs=0.08)
