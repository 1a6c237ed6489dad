"""A plate designed for a faint scene, with what it is expected to gain."""

from dataclasses import dataclass
from pathlib import Path

from maskraster.app.export.plates import save_plate
from maskraster.app.files.rigs import dry_run_of
from maskraster.config.rig import Rig
from maskraster.recon.calibration.plate_gain import PlateGain, plate_gains
from maskraster.recon.plate_design import HIGHEST_SNR_DB, design_plate, loose_pieces
from maskraster.recon.plates import Plate, make_plate, plate_sizes

WORTH_DESIGNING_BELOW_DB = 12.0
_WORTH_CUTTING_DB = 1.0
_SIMULATED_SNR_DB = 21.0
"""That of the simulator's own radiometer and scene, after one second."""


@dataclass(frozen=True)
class PlateOffer:
    plate: Plate
    snr_db: float
    gain: PlateGain
    """Over the S-matrix plate, or where there is none of this size, over a plate with a flat spectrum."""
    one_piece_cost_db: float

    @property
    def facts(self) -> dict[str, str]:
        gain, loose, cost = self.gain, loose_pieces(self.plate), max(self.one_piece_cost_db, 0)
        expected = f"{gain.psnr_db:+.1f} dB in the image over an S-matrix plate"
        if gain.psnr_db >= _WORTH_CUTTING_DB:
            expected += f", or the same image in 1/{gain.dwell:.1f} of the dwell"
        else:
            expected += ", so at this SNR a designed plate is not worth cutting"
        metal = f"{loose} islands need a substrate; in one piece it would lose" if loose else "one piece, which costs"
        return {
            "Designed for": f"scenes that give an S-matrix plate an SNR of {self.snr_db:.0f} dB",
            "Expected gain": expected,
            "Metal": f"{metal} {cost:.1f} dB",
        }

    def dry_run(self, rig: Rig, plate_file: Path) -> Rig:
        """The rig on emulators with this plate, which is written to `plate_file`, and with the rig's own noise."""
        save_plate(self.plate, plate_file, rig.plate.pitch_mm)
        dry = dry_run_of(rig).with_settings(plate={"file": str(plate_file)}, calibration={"levels": None})
        if rig.simulated or rig.mask_snr_db is None:
            return dry
        assert dry.simulation
        system_k = dry.simulation.radiometer.system_k * 10 ** ((_SIMULATED_SNR_DB - rig.mask_snr_db) / 20)
        return dry.with_settings(simulation={"radiometer": {"system_k": system_k}})


def offer_plate(rows: int, snr_db: float, one_piece: bool = False) -> PlateOffer:
    """Design a plate, and predict its gain. The parameters and errors are those of `recon.design_plate`."""
    plates = [design_plate(rows, snr_db, one_piece=joined) for joined in (False, True)]
    usual = make_plate(rows) if rows in plate_sizes() else design_plate(rows, HIGHEST_SNR_DB)
    gains = plate_gains(plates, usual, snr_db)
    return PlateOffer(plates[one_piece], snr_db, gains[one_piece], gains[0].psnr_db - gains[1].psnr_db)
