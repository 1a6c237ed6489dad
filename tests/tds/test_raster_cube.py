import h5py
import numpy as np
import pytest
from tds import samples
from tds.samples import DELAYS_PS, PLATE, likeness, under_spot

from maskraster.recon.arrays import InputError
from maskraster.recon.measurements import Measurements
from maskraster.recon.sensing import SpotSensing
from maskraster.recon.tds import quantities
from maskraster.recon.tds.raster_cube import RasterCube
from maskraster.recon.tds.reference import transfer_function
from maskraster.recon.tds.surface import surface_delays

WARPED, SAMPLE = samples.cube(height_um=1000)
UM_PER_PS = -149.896


def height_error(cube):
    error = UM_PER_PS * cube.surface().reconstruction.image - SAMPLE.height_um
    return np.abs(error - np.median(error))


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
    assert pattern(cube)[12:14, 3:5].max() < 0.1 * pattern(cube).max()
    assert cube.surface().reconstruction.rejected.reshape(PLATE.shape)[12:14, 3:5].all()
    assert height_error(cube).max() < 15


def test_a_partial_scan_is_filled_in():
    cube = RasterCube(*under_spot(WARPED, 130), live=True)
    assert likeness(pattern(cube)) > 0.9
    assert np.median(height_error(cube)) < 5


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
    return [RasterCube(one, table[None, :, 1], table[:, 0]) for table in tables]


def test_real_lactose_shows_its_absorption_lines(outside_data):
    sample, reference = measured(outside_data / "tds" / "Lactose.thz", "LM05_PE95")
    thz, ratio = transfer_function(sample, reference, sample.typical, reference.typical, sample.window_ps)
    for low, line, high in ((0.4, 0.53, 0.8), (1.1, 1.37, 1.6)):
        band = (thz > low) & (thz < high)
        assert thz[band][np.abs(ratio[band]).argmin()] == pytest.approx(line, abs=0.015)


def test_real_pvdf_delays_the_pulse_as_its_index_says(outside_data):
    sample, reference = measured(outside_data / "tds" / "PVDF_520um.thz", "1:PVDF_T01")
    arrivals, found = surface_delays(np.array([sample.typical, reference.typical]), 0.02)
    assert found.all()
    assert 1 + 0.29979 * 0.02 * (arrivals[0] - arrivals[1]) / 0.52 == pytest.approx(1.58, abs=0.08)
