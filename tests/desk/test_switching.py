import sys
import threading

import pytest
import scans

from maskraster.app import Options

OWN_S = 0.0035


@pytest.fixture(autouse=True)
def own_interval():
    before = sys.getswitchinterval()
    sys.setswitchinterval(OWN_S)
    yield
    sys.setswitchinterval(before)


def held_job(path):
    """A job that has taken a reading, and ends only once the event is set."""
    reading, release = threading.Event(), threading.Event()
    options = Options(live=False, on_reading=lambda _: reading.set() or release.wait(60))
    job = scans.job(path, options=options, readings=2).start()
    assert reading.wait(60)
    return job, release


def test_the_switch_interval_is_one_whole_millisecond_until_the_last_job_ends(tmp_path):
    intervals = []
    for job, release in [held_job(tmp_path / name) for name in ("first.scan", "second.scan")]:
        release.set()
        job.wait()
        intervals.append(sys.getswitchinterval())
    assert intervals == pytest.approx([0.001, OWN_S])


def test_a_job_that_fails_restores_the_switch_interval(tmp_path):
    job = scans.job(tmp_path / "no folder" / "run.scan", readings=2).start()
    job.wait()
    assert job.error
    assert sys.getswitchinterval() == pytest.approx(OWN_S)
