import numpy as np
import pytest

from maskraster.config.tds import TdsBench
from maskraster.simulators.tds.sample import ARRIVAL_PS, LayeredSample

DELAYS_PS = 850 + 0.05 * np.arange(2000)


def trace(mirror=False, delays_ps=DELAYS_PS, **bench):
    sample = LayeredSample(TdsBench(**{"height_um": 0, "water_path_m": 0} | bench), np.ones((1, 1)), mirror)
    return sample.trace(sample.spectrum(np.ones(1)), delays_ps)


def test_echoes_follow_fresnel_and_the_layers_thickness():
    # 1 mm at an index of 1.5 is 10.007 ps there and back; each face reflects 0.2.
    field = trace(layers=[{"thickness_um": 999.308, "index": 1.5, "absorption_per_cm_thz": 0}])
    pulse = trace(mirror=True)
    peak = np.abs(pulse).argmax()
    assert abs(pulse[peak]) == pytest.approx(400)
    assert field[peak + np.array([0, 200, 400])] / pulse[peak] == pytest.approx(
        [0.2, 0.96 * 0.8, -0.96 * 0.2 * 0.64], abs=0.002
    )


def test_water_lines_absorb_and_ring_only_after_the_pulse():
    dry, humid = trace(mirror=True), trace(mirror=True, water_path_m=0.5)
    thz, ratio = np.fft.rfftfreq(2000, 0.05), np.abs(np.fft.rfft(humid) / np.fft.rfft(dry))
    low = (thz > 0.3) & (thz < 0.7)
    assert thz[low][ratio[low].argmin()] == pytest.approx(0.557, abs=0.006)
    ringing = np.abs(humid - dry)
    assert ringing[DELAYS_PS > ARRIVAL_PS + 3].max() > 30 * ringing[DELAYS_PS < ARRIVAL_PS - 3].max()


def test_a_higher_point_answers_sooner():
    sample = LayeredSample(TdsBench(layers=(), height_um=300), np.ones((5, 5)))
    arrivals_ps = DELAYS_PS[np.abs(sample.cube(DELAYS_PS)).argmax(axis=-1)]
    assert np.ptp(arrivals_ps + 2 * sample.height_um / 299.79) < 0.06


def test_a_window_that_misses_the_pulse_is_empty():
    assert not trace(delays_ps=DELAYS_PS - 800).any()
