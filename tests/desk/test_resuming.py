import scans
from gui.benches import standing

from maskraster.app import Options, read_scan, save_rig
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.prompts import Prompts


def test_a_real_scan_goes_on_at_the_rigs_new_ports_and_never_in_a_dry_run(tmp_path):
    path, desk = tmp_path / "run.scan", Desk()
    with standing() as (rig, _):
        scans.job(path, rig, Options(live=False, home=True), readings=4, method="wiener").start().wait()

    def agree_until_it_ends():
        for notice in Prompts(desk).current():
            if notice.kind == "question":
                next(iter(notice.answers.values()))()
        return not desk.busy

    try:
        with standing() as (moved, _):
            save_rig(moved, tmp_path / "rig.toml")
            desk.choose_rig(str(tmp_path / "rig.toml"))
            desk.set_up(dry_run=True)
            desk.resume(path, "6")
            scans.wait_until(lambda: not desk.busy)
            assert desk.job is None and "end any dry run" in desk.board.notices[0].text

            desk.set_up(dry_run=False)
            desk.resume(path, "6")
            scans.wait_until(agree_until_it_ends)
        assert len(read_scan(path).usable_readings()) >= 6 and not desk.board.notices
    finally:
        desk.halt()
        desk.close()
