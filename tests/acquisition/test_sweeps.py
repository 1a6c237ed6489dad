from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from instruments import STAGES
from scans import job, misfit, rig

import maskraster.app as mr
from maskraster.app.acquisition.stepper import Stepper
from maskraster.app.datasets.dataset import Dataset
from maskraster.config.model import changed
from maskraster.config.rig import Instrument
from maskraster.drivers.base_stage import BaseStage
from maskraster.recon.orders import full_scan_length, tie_lines
from maskraster.recon.orders.sweeps import net_lengths, plan_sweeps, split_into_sweeps
from maskraster.recon.preprocessing.preparation import prepare
from maskraster.recon.sensing.detector_response import DetectorResponse


@pytest.mark.parametrize("delay_s", [0.0, 0.06])
def test_the_delay_is_found_from_the_two_directions(tmp_path, monkeypatch, delay_s):
    late = rig(plate={"rows": 29}, simulation={"imperfections": {"detector_delay_s": delay_s}})
    scan = mr.scan(tmp_path / "run.scan", late, readings="25%", motion="continuous")
    assert Dataset.of_scan(scan).delay_s == pytest.approx(delay_s, abs=0.01)
    allowed_for = misfit(scan)
    monkeypatch.setattr("maskraster.app.datasets.footprints.estimate_delay_s", lambda *_: 0.06 - delay_s)
    assert allowed_for < misfit(scan) / 2


def test_sweeping_is_several_times_quicker_than_stepping(tmp_path):
    swept, stepped = (
        mr.scan(tmp_path / f"{motion}.scan", rig(), readings="100%", motion=motion) for motion in ("continuous", "step")
    )
    assert swept.readings[-1].time_s < stepped.readings[-1].time_s / 3
    assert np.corrcoef(mr.reconstruct(swept, "bayes").image.ravel(), swept.arrays["truth"].ravel())[0, 1] > 0.99


@pytest.fixture
def sweep_over_usb(tmp_path, monkeypatch):
    """Sweeps the diagonals on a stage whose replies wait 16 ms. Gives the scan, and each reading's error in cells."""
    errors, record = [], Stepper.record

    def compare(stepper, where, sample):
        clock, bench = stepper.devices.clock, stepper.devices.simulator.bench
        true = bench.position(clock.now() - stepper.now_s() + where.time_s)
        errors.append(np.abs(np.subtract(true, (where.row, where.col))).max())
        return record(stepper, where, sample)

    def sweep(name):
        origin = (-165.0, -165.0) if name == "grbl" else (20.0, 10.0)
        bench = {"ideal": True, "geometry": None, "link_latency_s": 0.016}
        on = changed(
            rig(geometry={"origin_mm": origin}, simulation=bench, detector={"time_constant_s": 0.003}),
            stage=Instrument(address="a", **STAGES[name]),
        )
        job(tmp_path / "run.scan", on, readings="15%", motion="continuous").start().wait()
        return mr.read_scan(tmp_path / "run.scan"), errors

    monkeypatch.setattr(Stepper, "record", compare)
    return sweep


@pytest.mark.parametrize("name", ["grbl", "esp", "zaber-chain", "apt-two-servos", "gcs"])
def test_usb_latency_neither_misplaces_nor_flags_the_readings_of_a_sweep(sweep_over_usb, name):
    scan, errors = sweep_over_usb(name)
    plan = scan.arrays["plan"]
    assert [reading.step for reading in scan.readings] == list(range(len(plan)))
    assert not any(reading.flags for reading in scan.readings)
    assert max(errors) < 0.03
    assert np.median(np.abs([(reading.row, reading.col) for reading in scan.readings] - plan).max(axis=1)) < 0.15


def test_slow_reports_that_a_driver_does_not_declare_are_thinned_out(sweep_over_usb, monkeypatch):
    connect = BaseStage.connect
    monkeypatch.setattr(BaseStage, "connect", lambda stage: replace(connect(stage), status_s=0.0))
    scan, errors = sweep_over_usb("gcs")
    assert not any(reading.flags for reading in scan.readings)
    assert max(errors) < 0.05


def test_a_rig_that_cannot_sweep_steps_and_says_so(tmp_path):
    scan = mr.scan(tmp_path / "run.scan", rig("simulated-tds"), readings=8, motion="continuous")
    assert "stops at each position" in scan.events[0].message
    assert all(reading.rest_s > 0 for reading in scan.readings)


@pytest.mark.parametrize(("poles", "bandwidth"), [(1, 1 / 4), (2, 1 / 8), (3, 3 / 32), (4, 5 / 64)])
def test_the_filter_has_the_manual_s_noise_bandwidth_and_mean_delay(poles, bandwidth):
    memory = DetectorResponse(0.1, poles)
    assert memory.averaging_s == pytest.approx(0.1 / (2 * bandwidth))
    assert memory.ages_s().mean() == pytest.approx(0.1 * poles)


@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 2000))
def test_sweeps_stay_on_the_plate_and_account_for_every_step(rows, cols, count):
    plan = plan_sweeps((rows, cols), count)
    assert ((plan >= 0) & (plan < (rows, cols))).all()
    assert abs(len(plan) - count) <= 0.15 * count + 2 * max(rows, cols)
    sweeps = [plan[sweep] for sweep in split_into_sweeps(plan)]
    assert np.array_equal(np.vstack(sweeps), plan)
    assert all(np.ptp(sweep, axis=0).max() == len(sweep) - 1 for sweep in sweeps)
    assert count < rows * cols or len(np.unique(plan, axis=0)) == rows * cols


@pytest.mark.parametrize("rows", [29, 41, 59])
def test_a_net_reads_every_row_and_column_of_positions(rows):
    for share in np.arange(0.15, 0.8, 0.05):
        plan = plan_sweeps((rows, rows + 2), round(share * rows * (rows + 2)))
        assert [len(np.unique(axis)) for axis in plan.T] == [rows, rows + 2], share


@pytest.mark.parametrize("rows", [17, 41, 59])
def test_a_whole_net_ends_where_it_began_and_moves_one_cell_at_a_time(rows):
    for length in net_lengths((rows, rows + 2)):
        plan = plan_sweeps((rows, rows + 2), length)
        assert (len(plan), *plan[-1]) == (length, *plan[0])
        assert np.all(np.abs(np.diff(plan, axis=0)).max(axis=1) == 1)


@pytest.mark.parametrize("rows", [17, 41, 101])
def test_a_full_sweep_ends_with_tie_lines_and_its_length_plans_the_same_path(rows):
    shape = (rows, rows + 2)
    plan = plan_sweeps(shape, full_scan_length(shape))
    assert np.array_equal(plan[-2 * rows :], tie_lines(shape)[::-1])
    assert np.array_equal(plan_sweeps(shape, len(plan)), plan)


def test_the_placing_error_of_a_sweep_is_not_taken_for_signal(tmp_path):
    on = rig(plate={"rows": 29}, detector={"time_constant_s": 0.03})
    scan = mr.scan(tmp_path / "run.scan", on, readings="25%", motion="continuous")
    measurements = Dataset.of_scan(scan).measurements.as_real()
    assert prepare(measurements).noise_std > misfit(scan) * measurements.values.std() / 2
