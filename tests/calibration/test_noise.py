import numpy as np
import pytest
import scans
from calibration.small_benches import bench, scanned

from maskraster.app import calibrate, load_rig
from maskraster.app.datasets.dataset import Dataset
from maskraster.config.errors import UserError
from maskraster.config.model import changed
from maskraster.recon.arrays import InputError
from maskraster.recon.calibration.noise import estimate_noise

STEADY = {"ideal": True, "scene": "car"}


def snr_db_of_a_scan(folder, rig):
    taken = scanned(folder, rig, readings=200, settling="full")
    measurements = Dataset.of_scan(taken).measurements.as_real()
    true = measurements.sensing.forward(taken.arrays["truth"])
    return 20 * np.log10(true.std() / (measurements.values - true).std())


@pytest.mark.parametrize(("system_k", "time_constants"), [(20_000, (1, 3)), (300, (0.03, 0.1))])
def test_the_recommended_time_constant_gives_the_predicted_snr(tmp_path, system_k, time_constants):
    rig = bench(scans.rig("simulated"), **STEADY, radiometer={"system_k": system_k})
    proposal = calibrate("noise", rig, wanted_snr_db=20)
    assert proposal.rig.detector.settings["time_constant_s"] in time_constants
    assert proposal.recommended_snr_db > 17.5
    if system_k > 1000:
        assert proposal.recommended_snr_db == pytest.approx(snr_db_of_a_scan(tmp_path, proposal.rig), abs=2.5)


def test_an_overload_moves_to_a_range_that_fits(tmp_path):
    proposal = calibrate("noise", scans.rig("simulated", detector={"sensitivity_v": 2e-4}))
    assert "After an overload" in str(proposal)
    assert not any(reading.flags for reading in scanned(tmp_path, proposal.rig, readings=30).readings)
    assert proposal.rig.detector.settings["sensitivity_v"] <= 0.02


def test_the_range_for_a_current_is_chosen_and_told_in_amperes():
    proposal = calibrate("noise", scans.rig(detector={"input": "current-1M"}))
    assert proposal.rig.detector.settings["sensitivity_v"] == 0.5
    assert "500 nA (now 1 µA)" in str(proposal)


def test_a_voltmeter_is_told_how_many_samples_to_average():
    meter = changed(scans.rig("simulated"), detector=load_rig("apt-34401a").detector)
    proposal = calibrate("noise", bench(meter, **STEADY, radiometer={"system_k": 20_000, "volts_per_kelvin": 1e-3}))
    assert proposal.rig.detector.settings["samples"] > meter.detector.settings.get("samples", 1)


def test_with_no_sample_no_snr_is_claimed():
    proposal = calibrate("noise", bench(scans.rig("simulated"), ideal=True, scene="hot"))
    assert proposal.snr_db is None
    assert proposal.facts["SNR now"].startswith("below")
    assert proposal.rig.mask_snr_db == scans.rig("simulated").mask_snr_db


def test_the_rig_learns_its_snr_and_a_faint_scene_is_offered_a_plate():
    usual, faint = (
        calibrate("noise", scans.rig(name, mask_snr_db=guess))
        for name, guess in (("simulated", 30), ("simulated-indoor", -20))
    )
    assert usual.rig.mask_snr_db - faint.rig.mask_snr_db == pytest.approx(20 * np.log10(218 / 6), abs=3)
    assert "time_constant_s" not in usual.rig.detector.settings
    assert usual.plate_snr_db is None
    assert f"mask 17 --snr {faint.plate_snr_db:g}" in str(faint)


def test_a_time_domain_rig_is_refused():
    with pytest.raises(UserError, match="one value a reading"):
        calibrate("noise", "simulated-tds")


def test_the_interval_holds_the_truth_despite_spikes_and_drift():
    held, times = 0, np.arange(45.0)
    for seed in range(100):
        rng = np.random.default_rng(seed)
        pairs = (3 * rng.normal(size=45) + 0.01 * times**2)[:, None] + rng.normal(size=(45, 2))
        pairs[7, 1] += 80
        low, high = estimate_noise(pairs * 1e-7 - 5e-3, times).snr_range
        held += low < 9 < high
    assert held >= 85
    assert high < 4 * low
    with pytest.raises(InputError, match="too coarse"):
        estimate_noise(np.ones((45, 2)), times)
