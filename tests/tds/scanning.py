"""Small scans on the emulated spectrometers."""

import scans

from maskraster.config.model import changed
from maskraster.config.recipe import Region
from maskraster.config.rig import Instrument

ADDRESSES = {"teraflash": "udp://127.0.0.1:61234", "scancontrol": "ws://127.0.0.1:8002"}
REGION = Region(x_mm=2, y_mm=1, width_mm=12, height_mm=9, step_mm=1)


def rig(driver="teraflash", scene="car", **tds):
    detector = Instrument(driver=driver, address=ADDRESSES[driver], begin_ps=858, range_ps=25, reply_timeout_s=30)
    return changed(scans.rig("simulated-tds", simulation={"scene": scene, "tds": tds}), detector=detector)


def scanned(path, on, **recipe):
    job = scans.job(path, on, **recipe).start()
    assert job.wait(200)
    assert job.error is None
    return path
