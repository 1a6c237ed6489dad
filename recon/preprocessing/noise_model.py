"""Fitting raw readings as level + stationary Gaussian image + drift + rim + noise + spikes."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from scipy.linalg import block_diag

from maskraster.recon.arrays import Bools, Floats, Ints
from maskraster.recon.measurements import Measurements
from maskraster.recon.preprocessing.drift import READINGS_TO_FIT_DRIFT, drift_shapes
from maskraster.recon.preprocessing.evidence import Block, Fit, Model
from maskraster.recon.preprocessing.placement import is_swept_behind_a_plate, local_change
from maskraster.recon.preprocessing.rim import SOUND_OVERHANG_CELLS, USUAL_LOSS, likely_contrast
from maskraster.recon.preprocessing.spikes import may_be_spikes, without_spikes
from maskraster.recon.sensing import Sensing
from maskraster.recon.sensing.revisits import is_revisit, revisit_changes
from maskraster.recon.spectrum import CENTRES, LOG_FREQUENCY, PARTS, RINGS, USUAL_POWERS, edge_lines, tilts
from maskraster.recon.threads import in_parallel

RIM = "rim"
"""Is fitted as one more kind of drift, though it follows the position and not the time."""
TILT = "tilt"
"""Is fitted likewise, but belongs to the image: what its opposite sides differ by. See `spectrum.tilts`."""
SEAM = "seam"
"""Also belongs to the image: the lines that stray light draws along its edges. A sweep along the plate's rim would
take them for drift."""
_SEAM_PRIOR = 0.0, 0.3
"""Mean and spread of their log variance against the usual one. Stronger lines could not be told from lost light."""
_POINT_SIZES = 10
"""Standard deviations over which the size of a single outstanding pixel is spread beforehand."""
_WILD = 1e4
"""So many times the usual spread, a reading is a spike before any fit, which it would only upset."""
_KERNEL_ELEMENTS = 2_400_000
"""Of one part over all blocks. A longer scan has its spectrum fitted on those with most repeats."""


@dataclass(frozen=True)
class Start:
    """Where an earlier fit of the same scan ended."""

    theta: Floats
    """Log variances of the image's parts and noise, in the readings' own units."""
    drifts: dict[str, float]
    rejected: Bools


class NoiseModel:
    """The fit works on (values - constants · guess) / unit, which is of order one whatever the detector's scale."""

    def __init__(self, measurements: Measurements, *, with_rim: bool = True, least_noise: float = 0.0) -> None:
        self._sensing = measurements.sensing
        self._labels = labels = self._sensing.place_labels()
        self._count = len(measurements)
        self.constants = _constants(self._sensing)
        values = measurements.values
        distance = np.abs(values - np.median(values))
        usual = distance <= np.quantile(distance, 0.95, method="higher")
        self.guess = np.linalg.lstsq(self.constants[usual], values[usual])[0]
        varying = values - self.constants @ self.guess
        distance, least = np.abs(varying - np.median(varying)), 1e-10 * np.abs(values[usual]).max() or 1e-100
        spread = max(np.median(distance) / 0.6745, np.quantile(distance, 0.95) / 30)
        self.unit = float(max(spread if spread > least else varying.std(), least))
        self._values = varying / self.unit * (np.ptp(varying) > least)
        self._least_noise = least_noise / self.unit**2
        self.repeats = is_revisit(labels)
        """The readings whose pattern was read before."""
        self._drift_shapes = drift_shapes(measurements, self.repeats)
        rim = self._sensing.rim_curves()
        self.rim_size = float(np.sqrt(np.sum(rim**2) / self._count))
        """By which the rim's curves are divided, to give them unit variance as a drift has."""
        if with_rim and self.rim_size > 1e-6 and self._count >= READINGS_TO_FIT_DRIFT:
            self._drift_shapes[RIM] = rim / self.rim_size
        self._images: dict[str, Floats] = {}
        if rim.size and self._count >= READINGS_TO_FIT_DRIFT:
            ramps = tilts(self._sensing.shape)
            self._images[TILT] = ramps / (np.linalg.norm(self._sensing.forward(ramps)) / np.sqrt(self._count) or 1)
            if with_rim and self._sensing.sweeps:
                self._images[SEAM] = USUAL_LOSS * self.contrast * edge_lines(self._sensing.shape)
        self._drift_shapes |= {kind: self._sensing.forward(images).T for kind, images in self._images.items()}
        self._groups = sorted(_groups(self._sensing, labels), key=lambda group: -self.repeats[group].sum())
        # Without its curves the rim is being examined, and its losses must not be dropped as spikes.
        self._is_inside = ~rim.any(axis=1)
        self._suspects = may_be_spikes(self._sensing, labels) & (with_rim | self._is_inside)
        self._noise_shapes = _noise_shapes(self._sensing, np.clip(self._values, -_WILD, _WILD))

    def fitted(self, start: Start | None) -> tuple[Fit, Start]:
        """The most probable variances, with drift where the readings show it and without the spikes."""
        sampled = max(_KERNEL_ELEMENTS // len(self._groups[0]) ** 2, 1)
        blocks = in_parallel(self._block, self._groups[:sampled])
        usual = USUAL_POWERS @ np.median(np.diagonal(blocks[0].kernels, axis1=1, axis2=2), axis=1)
        expected = np.log(USUAL_POWERS / (usual or 1))
        theta, shift = np.append(expected, [self._first_noise()] * len(self._noise_shapes)), 2 * np.log(self.unit)
        drifts: dict[str, float] = {}
        rejected = self._suspects.all() & (np.abs(self._values) > _WILD)
        if start and len(start.theta) == len(theta) and len(start.rejected) <= self._count:
            theta = start.theta - shift
            drifts = {kind: size - shift for kind, size in start.drifts.items() if kind in self._drift_shapes}
            rejected[: len(start.rejected)] |= start.rejected

        if TILT in self._drift_shapes:
            drifts.setdefault(TILT, -3.0)
        if SEAM in self._drift_shapes:
            drifts.setdefault(SEAM, 0.0)
        fit = self._settle(blocks, expected, _spectrum_covariance(), theta, drifts, rejected)
        theta = fit.theta[: len(theta)].copy()
        if len(blocks) < len(self._groups):
            blocks = [_as_one_part(block, fit.powers) for block in blocks]
            blocks += in_parallel(lambda group: _as_one_part(self._block(group), fit.powers), self._groups[sampled:])
            fit = self._settle(blocks, np.zeros(1), np.eye(1), np.append(0, theta[PARTS:]), drifts, rejected)
            theta = np.append(theta[:PARTS] + fit.theta[0], fit.theta[1 : 1 + len(self._noise_shapes)])
        return fit, Start(theta + shift, {kind: size + shift for kind, size in drifts.items()}, fit.rejected)

    def image_of(self, kinds: np.ndarray, amounts: Floats) -> Floats:
        """What these amounts of curves of these kinds add to the image, in the readings' own units."""
        parts = (np.tensordot(amounts[kinds == kind], images, 1) for kind, images in self._images.items())
        return self.unit * sum(parts, np.zeros(self._sensing.shape))

    def evidence_of_signal(self, fit: Fit) -> float:
        """How much more probable the readings are with an image in them than as noise and drift alone, in nats.

        The image may be a stationary field, or a single pixel that stands out.
        """
        pieces = np.array_split(np.arange(self._count), ceil(self._count / 48))
        # A detector's filter carries noise from one reading to the next, where it would pass for a smooth image.
        lingering = [Block(piece, 0.5 ** np.abs(piece - piece[:, None])[None]) for piece in pieces]
        noises = np.s_[len(fit.powers) : len(fit.powers) + len(self._noise_shapes)]
        theta = np.r_[-3, fit.theta[noises]]
        mean, precision = np.r_[-3, fit.model.prior_mean[noises]], np.diag([0.25, *[3.5**-2] * (len(theta) - 1)])
        steady = replace(fit.model, blocks=lingering, drifts=[], prior_mean=mean, prior_precision=precision)
        blank = Fit(steady, theta, fit.values, fit.rejected).best()
        # Drift too weak to be believed beside an image can still be all that there is.
        if shapes := [curves for kind, curves in self._drift_shapes.items() if kind != TILT]:
            mean, diagonal = np.r_[mean, [-4.0] * len(shapes)], np.r_[precision.diagonal(), [3.5**-2] * len(shapes)]
            drifting = replace(steady, drifts=shapes, prior_mean=mean, prior_precision=np.diag(diagonal))
            rival = Fit(drifting, np.r_[blank.theta, [-3.0] * len(shapes)], fit.values, fit.rejected).best()
            blank = max(blank, rival, key=lambda each: each.log_posterior)
        return max(fit.log_posterior - blank.log_posterior, self._evidence_of_a_point(blank))

    def _evidence_of_a_point(self, blank: Fit) -> float:
        coverage = self._sensing.coverage
        read = coverage >= 0.3 * np.quantile(coverage[coverage > 0], 0.9)
        seen = self._sensing.adjoint(blank.weights)[read] / np.sqrt(coverage[read])
        seen -= np.median(seen)
        scores = seen / (np.median(np.abs(seen)) / 0.6745 or seen.std() or 1)
        return float(np.max(scores**2) / 2 - np.log(len(scores) * _POINT_SIZES))

    def _block(self, readings: Ints) -> Block:
        return Block(readings, self._sensing.take(readings).part_grams())

    @property
    def contrast(self) -> float:
        """The likely one of the image against closed cells."""
        sensing = self._sensing
        level = self.guess[0] / self.unit / sensing.uniform.mean()
        return likely_contrast(level, float(np.median(sensing.gains)) ** -0.5)

    def _first_noise(self) -> float:
        changes = revisit_changes(self._values, self._labels)
        return float(np.log(np.clip(np.median(changes**2), 1e-7, 1))) if changes.size else np.log(0.01)

    def _settle(
        self, blocks: list[Block], mean: Floats, covariance: Floats, theta: Floats, drifts: dict, rejected: Bools
    ) -> Fit:
        """Fit, then add drift and drop spikes until neither is left. `drifts` and `rejected` are brought up to date."""
        used = np.sort(np.concatenate([block.readings for block in blocks]))
        blocks = [Block(np.searchsorted(used, block.readings), block.kernels) for block in blocks]
        image_parts, steady_parts = len(mean), len(theta)

        def fit_at(theta: Floats, drifts: dict[str, float], values: Floats, rejected: Bools) -> Fit:
            noise_priors = [(np.log(0.01), 3.5)] * len(self._noise_shapes)
            others, spreads = np.transpose(
                noise_priors + [_SEAM_PRIOR if kind == SEAM else (-4, 3.5) for kind in drifts]
            )
            prior_mean, precision = np.r_[mean, others], block_diag(np.linalg.inv(covariance), np.diag(spreads**-2))
            curves = [self._drift_shapes[kind][used] for kind in drifts]
            noises, constants = self._noise_shapes[:, used], self.constants[used]
            model = Model(blocks, noises, constants, curves, prior_mean, precision, self._least_noise)
            return Fit(model, np.append(theta, list(drifts.values())), values, rejected)

        values = np.where(rejected, np.median(self._values), self._values)
        fit = fit_at(theta, drifts, values[used], rejected[used]).best()
        # Light lost at the rim would pass for spikes, so those readings are judged last.
        inner, suspects = (self._suspects & self._is_inside)[used], self._suspects[used]
        for _ in range(10):
            drifts.update(zip(drifts, fit.theta[steady_parts:], strict=True))
            if cleaner := without_spikes(fit, inner):
                fit = cleaner.best()
                continue
            gains = {
                kind: fit.gain_from(curves[used]) for kind, curves in self._drift_shapes.items() if kind not in drifts
            }
            # A larger loss is misalignment, or a line along the sample's edge that belongs in the image.
            is_aligned = RIM in gains and self._drift_shapes[RIM].shape[1] > 1  # a misplaced plate has one curve
            if is_aligned and np.exp(gains[RIM][1] / 2) > SOUND_OVERHANG_CELLS * self.contrast * self.rim_size:
                del gains[RIM]
            if promising := {kind: size - 1 for kind, (gain, size) in gains.items() if gain > 1.2}:
                theta = fit.theta[:steady_parts].copy()
                theta[image_parts:] -= 2  # drift that was not modelled had passed for noise
                drifting = fit_at(theta, drifts | promising, fit.values, fit.rejected).best()
                if drifting.log_posterior > fit.log_posterior:
                    # Drift had made revisits look like spikes, and they are the readings that show it best.
                    is_same = np.array_equal(drifting.rejected, rejected[used])
                    fit = drifting if is_same else Fit(drifting.model, drifting.theta, values[used], rejected[used])
                    drifts.update(zip(drifts | promising, fit.theta[steady_parts:], strict=True))
                    continue
            if not (cleaner := without_spikes(fit, suspects)):
                break
            fit = cleaner.best()
        else:
            fit = without_spikes(fit, suspects) or fit
        rejected[used] = fit.rejected
        return fit


def _as_one_part(block: Block, powers: Floats) -> Block:
    return Block(block.readings, np.tensordot(powers, block.kernels, 1)[None])


def _spectrum_covariance() -> Floats:
    """How log spectra vary about the usual one: in overall power, in slope, by blur, and smoothly from ring to ring."""
    slope, blur = LOG_FREQUENCY - LOG_FREQUENCY[3], CENTRES**2
    apart = np.subtract.outer(np.arange(RINGS), np.arange(RINGS))
    covariance = 2.5**2 * np.eye(PARTS)
    covariance[:RINGS, :RINGS] = 0.25 * np.outer(slope, slope) + 25 * np.outer(blur, blur) + 0.7 * 0.6 ** np.abs(apart)
    return covariance + 4.0**2


def _constants(sensing: Sensing) -> Floats:
    """Columns for the image's level and, where the patterns can tell the two apart, for the detector's offset."""
    uniform, ones = sensing.uniform, np.ones(sensing.count)
    if not uniform.any():
        return np.column_stack([0 * ones, ones])
    level = uniform / np.sqrt(np.mean(uniform**2))
    return np.column_stack([level, ones if len(ones) >= 10 and level.std() > 1e-6 else 0 * ones])


def _noise_shapes(sensing: Sensing, values: Floats) -> Floats:
    """Noise that is the same for all readings; then errors on the move, or noise that grows with a pattern's size."""
    shapes = np.ones((1, sensing.count))
    if sensing.is_scanned:
        return np.vstack([shapes, local_change(sensing, values)]) if is_swept_behind_a_plate(sensing) else shapes
    size = sensing.gains / np.median(sensing.gains)
    return np.vstack([shapes, size]) if size.max() > 3 else shapes


def _groups(sensing: Sensing, labels: Ints) -> list[Ints]:
    """Readings that say most about one another: neighbours on the stage, or patterns with their own repeats."""
    size = int(np.clip(2e7 / sensing.count, 100, 450 if sensing.is_scanned else 1024))
    readings, parts = np.arange(sensing.count), ceil(sensing.count / size)
    if sensing.is_scanned:
        return _patches(sensing.positions, readings, parts)
    return np.array_split(np.lexsort([labels, labels % parts]), parts)


def _patches(positions: Floats, readings: Ints, parts: int) -> list[Ints]:
    if parts == 1:
        return [np.sort(readings)]
    places = positions[readings].T
    along = readings[np.lexsort(places[np.argsort(np.ptp(places, axis=1))])]
    cut = len(readings) * (parts // 2) // parts
    return _patches(positions, along[:cut], parts // 2) + _patches(positions, along[cut:], parts - parts // 2)
