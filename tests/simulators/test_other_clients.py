"""Clients written by others drive the emulators, so that ours do not merely agree with our own drivers."""

import socket
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from instruments import DETECTORS, PLATE, STAGES, rig, served

from maskraster.config.model import changed
from maskraster.simulators.faults import Fault

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning:pymeasure")


def running(**instruments):
    return served(rig(**instruments, speed=200.0))


def port_of(sim):
    return int(sim.rig.stage.settings["address"].rpartition(":")[2])


def signal(sim):
    return pytest.approx(float((PLATE.window(0, 0) * sim.truth()).sum()), rel=1e-3)


@contextmanager
def pymeasure(kind, address, read="\n", write="\n"):
    instrument = kind(address, visa_library="@py", read_termination=read, write_termination=write, timeout=10_000)
    with closing(instrument.adapter.connection):
        yield instrument


def test_pymeasure_reads_the_sr830():
    from pymeasure.instruments.srs import SR830

    with running() as sim, pymeasure(SR830, sim.rig.detector.settings["address"]) as lock_in:
        lock_in.sensitivity, lock_in.time_constant, lock_in.filter_slope = 5e-3, 0.03, 24
        assert (lock_in.sensitivity, lock_in.time_constant, lock_in.filter_slope) == (5e-3, 0.03, 24)
        assert (sim.detector.sensitivity_v, sim.detector.time_constant_s) == pytest.approx((5e-3, 0.03))
        assert "SR830" in lock_in.id and lock_in.x == signal(sim) and lock_in.snap() == [signal(sim), 0]
        lock_in.sensitivity = 1e-3
        assert lock_in.x == pytest.approx(-1.09e-3) and lock_in.is_out_of_range()


def test_pymeasure_reads_the_sr860():
    from pymeasure.instruments.srs import SR860

    settings = DETECTORS["sr860"] | {"address": "GPIB0::4::INSTR"}
    with running(detector=settings) as sim, pymeasure(SR860, sim.rig.detector.settings["address"]) as lock_in:
        lock_in.sensitivity, lock_in.time_constant = 0.02, 0.03
        assert (lock_in.sensitivity, lock_in.time_constant) == (0.02, 0.03)
        assert (sim.detector.sensitivity_v, sim.detector.time_constant_s) == pytest.approx((0.02, 0.03))
        assert lock_in.x == signal(sim) and lock_in.snap() == [signal(sim), 0] and -lock_in.magnitude == signal(sim)


@pytest.mark.parametrize("name", ["34401a", "3446x"])
@pytest.mark.filterwarnings("ignore:Due to ._pack_.:DeprecationWarning")  # PyMeasure's, on Python 3.14
def test_pymeasure_reads_the_keysight_voltmeters(name):
    from pymeasure.instruments.hp import HP34401A

    settings = DETECTORS[name] | {"address": "GPIB0::22::INSTR"}
    with running(detector=settings) as sim, pymeasure(HP34401A, sim.rig.detector.settings["address"]) as meter:
        meter.function_ = "DCV"
        meter.range_, meter.nplc, meter.sample_count = 1, 1, 2
        assert meter.reading == [signal(sim)] * 2 and meter.nplc == 1
        meter.range_ = 0.1
        assert meter.reading == [-9.9e37] * 2
        assert meter.check_errors() == []


def test_pymeasure_reads_the_keithley():
    from pymeasure.instruments.keithley import Keithley2000

    settings = {"driver": "keithley2000", "address": "GPIB0::16::INSTR"}
    with running(detector=settings) as sim, pymeasure(Keithley2000, sim.rig.detector.settings["address"]) as meter:
        meter.write(":FORM:ELEM READ")
        meter.measure_voltage(max_voltage=10)
        meter.voltage_nplc = 2
        assert meter.voltage == signal(sim) and meter.voltage_nplc == 2
        meter.write(":SENSE:VOLTAGE:DC:NONSENSE 1")
        assert [error[0] for error in meter.check_errors()] == [-113]


def test_pymeasure_moves_the_esp():
    from pymeasure.instruments.newport import ESP300

    with (
        running(stage={"driver": "esp"}) as sim,
        pymeasure(ESP300, f"TCPIP::127.0.0.1::{port_of(sim)}::SOCKET", "\r\n", "\r") as esp,
    ):
        esp.x.position = 5
        assert [str(error) for error in esp.errors] == ["Newport ESP300 axis 1 reported the error: MOTOR NOT ENABLED"]
        esp.x.enable()
        esp.x.home()
        esp.x.wait_for_stop()
        esp.x.position = 22.48
        esp.x.wait_for_stop()
        assert (esp.x.position, esp.x.units, esp.errors) == (22.48, "millimeter", [])
        assert sim.bench.position() == pytest.approx((0, 2))


def test_zaber_motion_moves_the_zaber():
    from zaber_motion import CommandFailedException, MovementFailedException
    from zaber_motion.ascii import Connection

    with running(stage=STAGES["zaber-chain"]) as sim, Connection.open_tcp("127.0.0.1", port_of(sim)) as connection:
        connection.default_request_timeout = 10_000
        axis = connection.get_device(1).get_axis(1)  # never identified, which would consult the vendor's database
        with pytest.raises(CommandFailedException):
            axis.move_absolute(1000)
        axis.home()
        axis.move_absolute(472_021)
        assert axis.get_position() == 472_021
        assert sim.bench.position() == pytest.approx((0, 2), abs=1e-3)
        sim.inject("stage", Fault.STALL)
        with pytest.raises(MovementFailedException, match="FS"):
            axis.move_absolute(0)


def test_thorlabs_apt_protocol_moves_the_kdc101():
    import thorlabs_apt_protocol as apt

    with running(stage=STAGES["apt-two-servos"]) as sim, socket.create_connection(("127.0.0.1", port_of(sim))) as link:
        link.settimeout(10)
        with link.makefile("rb") as stream:
            replies, to = apt.Unpacker(stream, on_error="raise"), {"dest": 0x50, "source": 1}

            def exchange(frame):
                link.sendall(frame)
                return next(replies)

            assert exchange(apt.hw_req_info(**to)).model_number.startswith(b"KDC101")
            assert exchange(apt.mot_move_home(**to, chan_ident=1)).msg == "mot_move_homed"
            link.sendall(
                apt.mot_set_velparams(**to, chan_ident=1, min_velocity=0, acceleration=396, max_velocity=1545963)
            )
            assert exchange(apt.mot_req_velparams(**to, chan_ident=1)).max_velocity == 1545963
            assert sim.controllers[0].motors[0x50].speed_mm_s == pytest.approx(2.0, rel=1e-4)
            moved = exchange(apt.mot_move_absolute(**to, chan_ident=1, position=776_795))
            assert (moved.msg, moved.position, moved.homed) == ("mot_move_completed", 776_795, True)
            assert not exchange(apt.mot_req_dcstatusupdate(**to, chan_ident=1)).moving_forward
            assert sim.bench.position() == pytest.approx((0, 2), abs=1e-3)


def test_the_manuals_pymeasure_wrapper_scans(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "how-to/write-a-driver.md").read_text(encoding="utf-8")
    example = {"__name__": "example"}
    exec(page.partition("```python\n")[2].partition("```")[0], example)
    fast = {"speed_mm_s": 200.0, "acceleration_mm_s2": 1e5}
    with served(rig(speed=200.0, mechanics=fast)) as sim:
        sim.detector.panel["OFLT"] = 2
        link = {"visa_library": "@py", "read_termination": "\n", "write_termination": "\n", "timeout": 10_000}
        lock_in = example["OurLockIn"](sim.rig.detector.settings["address"], **link)
        real = changed(sim.rig, simulation=None, plate={"rows": 11}, stage_settling_s=0.0)
        scan = example["mr"].scan(tmp_path / "own.scan", real, readings=4, detector=lock_in, home=True)
        expected = [(PLATE.window(int(each.row), int(each.col)) * sim.truth()).sum() for each in scan.readings]
    assert len(expected) >= 4 and [each.value for each in scan.readings] == pytest.approx(expected, rel=1e-4)
