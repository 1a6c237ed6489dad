"""X and Y are each readings of a real image at the plate, so each is cleared of drift and spikes as any other is."""

from dataclasses import dataclass, replace

import numpy as np

from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.measurements import Measurements
from maskraster.recon.preprocessing.preparation import Prepared, prepare
from maskraster.recon.sensing import Sensing


@dataclass(frozen=True)
class Parts:
    """One X + iY for each different pattern, in the readings' own unit."""

    prepared: tuple[Prepared, Prepared]
    scan: Sensing
    values: np.ndarray
    noise_variance: Floats
    """Of X, and of Y."""
    drifts: np.ndarray
    """(count, K): complex curves whose N(0, 1) amounts may remain."""
    spectrum: Floats
    """The variance of each cosine of the field. A gap hardly changes it."""
    rows: Ints
    """For each reading, the row that holds it; -1 if it is a spike in X or in Y."""

    @classmethod
    def of(cls, measurements: Measurements, known: np.ndarray | None = None, earlier: Parts | None = None) -> Parts:
        """Prepare X and Y.

        Parameters
        ----------
        measurements
            Under a real forward model.
        known
            A part of the field at the plate that is to be no part of its spectrum.
        earlier
            From the same scan when it was shorter. It saves time.
        """
        known = np.zeros(measurements.sensing.shape) if known is None else known
        measurements = replace(measurements, values=measurements.values - measurements.sensing.forward(known))
        starts = [each.start for each in earlier.prepared] if earlier else [None, None]
        x, y = (prepare(part, start) for part, start in zip(apart(measurements), starts, strict=True))
        kept, rows = ~x.rejected & ~y.rejected, np.full(len(measurements), -1)
        _, first, rows[kept] = np.unique(x.rows[kept], return_index=True, return_inverse=True)
        # Complementary patterns add a row for their sum, which no single reading stands for.
        real, imaginary = (
            each.problem.take(np.r_[each.rows[kept][first], each.rows.max() + 1 : each.problem.sensing.count])
            for each in (x, y)
        )
        scan = real.sensing
        spectrum = real.scale**2 * np.asarray(real.spectrum) + imaginary.scale**2 * np.asarray(imaginary.spectrum)
        spectrum[0, 0] = 0
        return cls(
            (x, y),
            scan,
            scan.forward(known + complex(real.level, imaginary.level))
            + real.scale * real.values
            + 1j * imaginary.scale * imaginary.values,
            (real.scale**2 * real.noise_variance + imaginary.scale**2 * imaginary.noise_variance) / 2,
            np.hstack([real.scale * real.nuisance, 1j * imaginary.scale * imaginary.nuisance]),
            spectrum,
            rows,
        )

    @property
    def stronger(self) -> Prepared:
        """Whichever of X and Y holds more of the image."""
        return max(self.prepared, key=lambda each: each.problem.scale)

    def take(self, rows: Ints) -> Parts:
        chosen = {name: getattr(self, name)[rows] for name in ("values", "noise_variance", "drifts")}
        return replace(self, scan=self.scan.take(rows), **chosen)


def apart(measurements: Measurements) -> tuple[Measurements, Measurements]:
    """X alone, and Y alone."""
    return replace(measurements, values=measurements.values.real), replace(
        measurements, values=measurements.values.imag
    )
