"""The bench's physics, seen through the real drivers and judged against textbook formulas."""

import math
import threading

import numpy as np
import pytest
from instruments import DETECTORS, PLATE, homed, rig, scene, served
from PIL import Image

from maskraster.config.errors import UserError
from maskraster.config.recipe import Region
from maskraster.config.simulation import Simulation
from maskraster.drivers import motion
from maskraster.simulators.faults import Fault
from maskraster.simulators.optics import Optics
from maskraster.simulators.scenes import QR_TEXT, load_scene, scene_names

GAIN = 3e-5
QUIET = {"system_k": 0.0, "volts_per_kelvin": GAIN}
NOISY = {"volts_per_kelvin": GAIN}


def lock_in(time_constant_s, slope_db):
    return DETECTORS["sr830-gpib"] | {"time_constant_s": time_constant_s, "slope_db": slope_db}


def flawed(radiometer=QUIET, **flaws):
    return rig(ideal=False, imperfections=dict(Simulation(ideal=True).flaws) | flaws, radiometer=radiometer)


def series(wired, count, every_s):
    values = []
    for _ in range(count):
        wired.sim.clock.sleep(every_s)
        values.append(wired.sim.detector.receiver.filtered(1.0, wired.detector_info.poles)[0])
    return np.array(values)


def test_the_signal_is_the_apertures_mean_temperature_less_the_reference():
    with homed(rig(radiometer=QUIET), shown="cold") as wired:
        wired.go(3, 3)
        open_share = PLATE.window(3, 3).mean()
        assert wired.settled().value == pytest.approx(GAIN * (77 * open_share + 295 * (1 - open_share) - 318), rel=1e-5)
        wired.sim.bench.show_load(295.0)
        assert wired.settled().value == pytest.approx(GAIN * (295 - 318), rel=1e-4)


@pytest.mark.parametrize(("slope_db", "bandwidth_hz"), [(6, 1 / 4), (12, 1 / 8), (24, 5 / 64)])
def test_noise_has_the_radiometers_size_and_the_filters_memory(slope_db, bandwidth_hz):
    with homed(rig(detector=lock_in(1.0, slope_db), radiometer=NOISY)) as wired:
        values = series(wired, 2500, 2.0)[20:]
    nedt_k = 1.11 * 2 * 2000 / math.sqrt(7.5e9 / (2 * bandwidth_hz))
    assert values.std() == pytest.approx(GAIN * nedt_k, rel=0.08)
    # The Matérn correlations of 1, 2 and 4 poles, two time constants apart.
    polynomial = {6: 1, 12: 1 + 2, 24: 1 + 2 + 2 * 2**2 / 5 + 2**3 / 15}[slope_db]
    assert np.corrcoef(values[1:], values[:-1])[0, 1] == pytest.approx(polynomial * math.exp(-2), abs=0.05)


def test_a_voltmeters_noise_falls_with_its_integration_time():
    with homed(rig(detector=DETECTORS["3446x"] | {"nplc": 10.0, "samples": 2}, radiometer=NOISY)) as wired:
        values = [wired.detector.read().level for _ in range(200)]
    assert np.std(values) == pytest.approx(GAIN * 1.11 * 2 * 2000 / math.sqrt(7.5e9 * 0.4), rel=0.15)


@pytest.mark.parametrize("slope_db", [6, 24])
def test_an_unsettled_reading_holds_the_filters_share_of_the_position_before(slope_db):
    fast = {"speed_mm_s": 5000.0, "acceleration_mm_s2": 1e7}
    with homed(rig(detector=lock_in(1.0, slope_db), mechanics=fast)) as wired:
        wired.go(0, 0)
        wired.settled()
        wired.go(0, 1)
        wired.sim.clock.sleep(wired.sim.bench.at_rest_since() + 3.0 - wired.sim.clock.now())
        before, after = wired.expected(0, 0), wired.expected(0, 1)
        left = (wired.detector.read().level - after) / (before - after)
    assert left == pytest.approx(math.exp(-3) * sum(3**k / math.factorial(k) for k in range(slope_db // 6)), abs=0.005)


def test_a_reading_on_the_move_is_the_mix_of_windows_at_the_delayed_position():
    on = flawed(detector_delay_s=0.1).model_copy(update={"detector": rig(detector=lock_in(1e-3, 6)).detector})
    with homed(on) as wired:
        wired.sim.bench.show(np.random.default_rng(0).random(PLATE.shape))
        wired.go(4, 0)
        along = [wired.expected(4, col) for col in range(13)]
        wired.stage.start_move(wired.point(4, 12), speed_mm_s=3.0)
        for _ in range(8):
            wired.sim.clock.sleep(0.5)
            _, col = wired.sim.bench.position(wired.sim.clock.now() - 0.1 - 1e-3)
            assert wired.detector.read().level == pytest.approx(
                np.interp(col, range(13), along), abs=0.002 * np.ptp(along)
            )


def test_a_wrong_belief_about_the_geometry_shows():
    truth = {"origin_mm": (-30.0 + 1.24, -40.0), "y_sense": -1}
    with homed(rig().model_copy(update={"simulation": Simulation(speed="max", ideal=True, geometry=truth)})) as wired:
        wired.go(2, 5)
        assert wired.position() == pytest.approx((-2, 4))


def test_swapped_and_reversed_axes_that_the_rig_knows_of_do_not():
    geometry = {"origin_mm": (-30.0, -40.0), "swap_axes": True, "x_sense": -1, "polarity": -1, "inverted": True}
    with homed(rig(geometry=geometry)) as wired, served(rig()) as plain:
        wired.go(2, 5)
        assert wired.position() == pytest.approx((2, 5))
        assert wired.sim.truth() == pytest.approx(-plain.truth()[::-1, ::-1])


@pytest.mark.parametrize(
    ("flaws", "from_below", "from_above"),
    [
        ({"offset_cells": (0.25, -0.4)}, (5.25, 9.6), (5.25, 9.6)),
        ({"pitch_error": 0.01}, (5.05, 10.1), (5.05, 10.1)),
        ({"rotation_deg": math.degrees(0.01)}, (5.1, 9.95), (5.1, 9.95)),
        ({"backlash_mm": 0.248}, (4.9, 9.9), (5.1, 10.1)),
    ],
)
def test_misalignment(flaws, from_below, from_above):
    with homed(flawed(**flaws)) as wired:
        for start, reached in (((0, 0), from_below), ((10, 12), from_above)):
            wired.go(*start)
            wired.go(5, 10)
            assert wired.position() == pytest.approx(reached, abs=0.002)


def test_the_gain_warms_up_wanders_and_steps():
    with homed(flawed(warm_up=0.01, warm_up_s=100.0)) as wired:
        wired.go(0, 0)
        gain = wired.settled().value / wired.expected(0, 0)
        assert gain - 1 == pytest.approx(0.01 * math.exp(-wired.sim.clock.now() / 100), rel=0.01)
    with homed(flawed(gain_drift=1e-3)) as wired:
        gains = series(wired, 1000, 50.0)
        assert gains.std() / abs(gains.mean()) == pytest.approx(math.sqrt(3) * 1e-3, rel=0.25)
    with homed(flawed(interruption_step=0.01)) as wired:
        assert np.ptp(series(wired, 20, 30.0)) < 1e-8
        levels = series(wired, 100, 120.0)
        assert levels.std() / abs(levels.mean()) == pytest.approx(0.01, rel=0.25)


def test_spikes_hit_their_share_of_readings():
    with homed(flawed(NOISY, spike_share=0.05, spike_size=50.0)) as wired:
        values = series(wired, 1000, 20.0)
    assert np.mean(np.abs(values - np.median(values)) > 0.25 * GAIN) == pytest.approx(0.05, abs=0.02)


def test_blur_spreads_a_point_and_stray_light_comes_from_the_ring_around_the_window():
    optics = Optics(PLATE.cells, PLATE.shape, blur_cells=1.0, stray_light=0.1)
    point = np.zeros_like(optics.scene)
    point[20:24, 24:28] = 1
    profile = optics.pixels(point).sum(axis=0)
    assert math.sqrt(profile @ (np.arange(13) - 6) ** 2) == pytest.approx(math.sqrt(1 + 1 / 6), rel=0.02)
    window, wider = PLATE.window(4, 4).sum(), PLATE.cells[3:16, 3:18].sum()
    response = optics.response(np.ones_like(point))
    assert response(4, 4) * PLATE.pixels == pytest.approx(window + 0.1 * (wider - window))
    assert response(-40, 4) == pytest.approx(0, abs=1e-12) == response(4, 400)
    assert optics.transmission(4, 4.25) == pytest.approx(0.75 * PLATE.window(4, 4) + 0.25 * PLATE.window(4, 5))


def test_a_beam_profile_dims_the_edges():
    with served(rig(radiometer=QUIET | {"beam_edge": 0.5, "reference_k": 295.0}), shown="blank") as sim:
        truth = sim.truth()
    assert truth[5, 0] / truth[5, 6] == pytest.approx(0.5 ** ((12 / 13) ** 2), rel=0.04)


def test_raster_mode_reads_the_pixel_under_the_spot():
    region = Region(x_mm=3.0, y_mm=1.0, width_mm=8.0, height_mm=6.0, step_mm=0.5)
    with homed(rig(), region=region) as wired:
        truth = wired.sim.truth()
        assert truth.shape == (13, 17)
        for row, col in [(0, 0), (3, 5), (6, 1), (9, 12), (12, 16)]:
            target = wired.sim.rig.geometry.to_stage(row + 2, col + 6, 0.5)
            motion.move(wired.stage, wired.stage_info, target, wired.sim.clock)
            assert wired.settled().value == pytest.approx(truth[row, col], rel=1e-4)


def test_a_seed_gives_the_same_readings_and_another_seed_others():
    def readings(**simulation):
        with homed(rig(ideal=False, radiometer=NOISY, **simulation)) as wired:
            return [(wired.go(row, 2), wired.settled().value, wired.sim.clock.now()) for row in range(4)]

    assert readings(seed=1) == readings(seed=1) != readings(seed=2)


def test_a_sleep_ends_when_woken():
    with served(rig(speed=1.0)) as sim:
        wake = threading.Event()
        sim.clock.at(sim.clock.now() + 0.02, wake.set)
        sim.clock.sleep(3600, wake)
        assert 0.02 <= sim.clock.now() < 600


def test_a_seed_gives_the_same_faults():
    def plan(seed):
        with served(rig()) as sim:
            return sim.schedule_faults(seed, 300, until_s=100)

    assert plan(1) == plan(1) != plan(2)
    assert {injection.fault for injection in plan(1)} == set(Fault)
    assert {each.fault for each in plan(1) if not each.reported} == {Fault.STALL, Fault.LOST_STEPS}
    with served(rig()) as sim, pytest.raises(UserError, match="cannot have the fault overload"):
        sim.inject("stage", Fault.OVERLOAD)


def test_the_qr_scene_holds_a_real_code():
    import zxingcpp

    assert zxingcpp.read_barcode((255 * scene("qr")).astype(np.uint8)).text == QR_TEXT


def test_the_alignment_target_differs_from_its_turns_and_mirror_images():
    target = np.asarray(Image.fromarray(scene("target")).resize((40, 40)))
    others = [np.rot90(flipped, turns) for flipped in (target, target.T) for turns in range(4)][1:]
    assert max(np.corrcoef(target.ravel(), other.ravel())[0, 1] for other in others) < 0.6


def test_a_picture_becomes_a_scene_the_right_way_up(tmp_path):
    Image.fromarray(np.array([[1000, 3000], [2000, 1000]], np.uint16)).save(tmp_path / "scene.png")
    assert load_scene(tmp_path / "scene.png").tolist() == [[0, 1], [0.5, 0]]
    (tmp_path / "broken.png").write_bytes((tmp_path / "scene.png").read_bytes()[:45])
    with pytest.raises(UserError, match="Cannot read the scene"):
        load_scene(tmp_path / "broken.png")
    with pytest.raises(UserError, match=", ".join(scene_names())):
        load_scene("scisors")
