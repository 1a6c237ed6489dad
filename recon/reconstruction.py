"""The outcome of a reconstruction, in the units of the readings' equation."""

from dataclasses import dataclass, field

from maskraster.recon.arrays import Bools, Floats
from maskraster.recon.sensing.misplacement import Misplacement

ERROR_TERMS = {
    "noise": "Noise",
    "unread": "Positions not read",
    "drift": "Drift that cannot be separated",
    "placement": "Placement",
}
"""The causes of an image's error, each with its name for the operator."""
CAUTION_DB = 3.0
"""The PSNR is more hopeful than this in about one input of ten (`benchmarks/honesty.py`)."""


@dataclass(frozen=True)
class Finding:
    """Why the readings do not fit, and what to do about it."""

    kind: str
    message: str
    correctable: bool = False
    """Whether `diagnosis.corrected` can mend the readings."""


@dataclass(frozen=True, repr=False)
class Reconstruction:
    """An image in the units of the readings' equation, with its error and all that was found on the way."""

    image: Floats
    method: str
    """What made the image; `auto` names what it chose."""
    std: Floats | None
    noise_std: float
    """Of one reading."""
    snr_db: float
    """The readings' spread against their noise."""
    error_rms: float
    """The estimated error of the image."""
    psnr_db: float
    """The same error against the image's range."""
    noise_measured: bool
    """False where no position was repeated, so that noise and error rest on the model alone."""
    drift: Floats
    """What was taken off each reading."""
    rejected: Bools
    """The readings left out as spikes."""
    probability: Floats | None = None
    text: str | None = None
    findings: tuple[Finding, ...] = ()
    weights_version: str | None = None
    """Set where a learned prior took part."""
    error_shares: dict[str, float] = field(default_factory=dict)
    """The share of the squared error that each of `ERROR_TERMS` causes."""
    misplacement: Misplacement | None = None
    """Where the plate really was, if the readings showed the rig to be out of alignment."""

    def __repr__(self) -> str:
        findings = "".join(f", {finding.kind}" for finding in self.findings)
        return f"<Reconstruction: {self.image.shape} by {self.method}, PSNR {self.psnr_db:.1f} dB{findings}>"
