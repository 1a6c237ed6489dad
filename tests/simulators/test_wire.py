"""Bytes on the wire: GRBL's as its firmware gives them, and any emulator's composure under rubbish."""

import socket
from contextlib import contextmanager, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from instruments import DETECTORS, STAGES, rig, served

GREETING = b"\r\nGrbl 1.1h ['$' for help]\r\n"
LOCKED = b"[MSG:'$H'|'$X' to unlock]\r\n"


@contextmanager
def line_to(sim, instrument):
    port = int(instrument.settings["address"].removesuffix("::SOCKET").rpartition(":")[2])
    with socket.create_connection(("127.0.0.1", port)) as link:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        link.setblocking(False)

        def say(data, wait_s=0.0):
            link.sendall(data)
            sim.clock.sleep(wait_s)
            with suppress(BlockingIOError):
                return link.recv(1 << 20)
            return b""

        yield say


@pytest.fixture
def grbl():
    with served(rig()) as sim, line_to(sim, sim.rig.stage) as say:
        assert say(b"", 2) == GREETING + LOCKED
        assert say(b"G1 X-1 F300\n") == b"error:9\r\n"
        assert say(b"$H\n?", 1) == b""
        assert say(b"", 20).startswith(b"<Home|MPos:-1.000,-1.000,0.000")
        yield say


def test_grbl_acknowledges_a_move_at_once_and_a_dwell_at_its_end(grbl):
    assert grbl(b"G1 X-2\n") == b"error:22\r\n"
    assert grbl(b"G1 X1e-3 F300\n") == b"error:20\r\n"
    assert grbl(b"G21\r\n") == b"ok\r\nok\r\n"
    assert grbl(b"G1 X-1.241 Y-12.480 F300\n") == b"ok\r\n"
    assert grbl(b"$$\n") == b"error:8\r\n"
    assert grbl(b"G4 P0\n", 1) == b""
    assert grbl(b"?").startswith(b"<Run|")
    assert grbl(b"", 3) == b"ok\r\n"
    assert grbl(b"G2?1\n") == b"<Idle|MPos:-1.240,-12.480,0.000|FS:0,0>\r\nok\r\n"


def test_grbl_holds_resumes_and_loses_its_place_if_reset_on_the_move(grbl):
    grbl(b"G1 X-21 F300\n", 1)
    assert grbl(b"!?").startswith(b"<Hold:1|")
    grbl(b"", 1)
    assert grbl(b"?").startswith(b"<Hold:0|MPos:-6.0")
    grbl(b"~", 10)
    assert grbl(b"?").startswith(b"<Idle|MPos:-21.000")
    grbl(b"G1 X-1\nG4 P0\n", 1)
    assert grbl(b"\x18") == b"ALARM:3\r\nok\r\n" + GREETING + LOCKED


def test_grbl_falls_silent_at_a_soft_limit(grbl):
    assert grbl(b"G1 X5 F300\n") == b"ALARM:2\r\n[MSG:Reset to continue]\r\n"
    assert grbl(b"?$X\n") == b""
    assert grbl(b"\x18") == b"ok\r\n" + GREETING + LOCKED
    assert grbl(b"$X\n") == b"[MSG:Caution: Unlocked]\r\nok\r\n"


def test_the_sr830_answers_only_on_the_chosen_port_and_each_query_on_its_own_line():
    with served(rig(detector=DETECTORS["sr830-rs232"])) as sim, line_to(sim, sim.rig.detector) as say:
        assert say(b"SENS17\nSENS?\n") == b""
        assert say(b"OUTX 0\rSENS ?;SRAT10.000000;SRAT?;\r") == b"17\r10\r"


def test_the_34401a_reads_only_in_remote():
    with served(rig(detector=DETECTORS["34401a"])) as sim, line_to(sim, sim.rig.detector) as say:
        assert say(b"READ?\n", 1) == b""
        assert say(b"system:error?\n").startswith(b"+550,")
        assert say(b"SYST:REM\nREAD?\n", 1).endswith(b"E-01\r\n")


def test_apt_falls_silent_without_its_keep_alive():
    with served(rig(STAGES["apt-two-servos"])) as sim, line_to(sim, sim.rig.stage) as say:
        request = bytes.fromhex("90 04 01 00 50 01")
        assert [len(say(request)) for _ in range(52)] == [20] * 50 + [0, 0]
        assert len(say(bytes.fromhex("92 04 00 00 50 01") + request)) == 20


WORDS = (
    "G1 G4 X F P $ $H $100= ? ! ~ 1 2 PA VA OR WS MO TP / move abs set maxspeed get home MOV VEL SVO FRF POS? "
    "OFLT SENS PHAS FREQ SNAP? LIAS? READ? CONF:VOLT:DC SAMP:COUN VOLT:NPLC *RST 0 -1 1e999 nan inf ² , ; :"
)
rubbish = st.lists(
    st.sampled_from([*(word.encode("latin-1") for word in WORDS.split()), b" ", b" ", b"\n"]) | st.binary()
)


@pytest.mark.parametrize(
    ("role", "name", "probe", "answer"),
    [
        ("stage", "grbl", b"\n\x18", b"Grbl"),
        ("stage", "esp", b"\rVE?\r", b"ESP301"),
        ("stage", "zaber-chain", b"\n/1 get version\n", b"7.38"),
        ("stage", "gcs", b"\n*IDN?\n", b"Physik"),
        ("stage", "apt-rack", bytes.fromhex("05 00 00 00 11 01"), b"BSC203"),
        ("detector", "sr830-gpib", b"\nOUTX 1;*IDN?\n", b"SR830"),
        ("detector", "keithley2000", b"\n*IDN?\n", b"KEITHLEY"),
    ],
)
def test_an_emulator_outlives_rubbish(role, name, probe, answer):
    with served(rig(**{role: (STAGES | DETECTORS)[name]})) as sim:

        @settings(max_examples=15)
        @given(rubbish)
        def survives(pieces):
            with line_to(sim, getattr(sim.rig, role)) as say:
                say(b"", 2)
                say(b"".join(pieces) + b"\n", 1e6)
            with line_to(sim, getattr(sim.rig, role)) as say:
                assert answer in say(probe)

        survives()
