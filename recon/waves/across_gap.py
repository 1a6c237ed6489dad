"""The sample behind a plate and a gap, with the gap inside the forward model."""

from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from maskraster.recon.diagnosis import Diagnosis, diagnose
from maskraster.recon.measurements import Measurements
from maskraster.recon.pipeline import final_outcome, stated
from maskraster.recon.preprocessing.placement import squared_slopes
from maskraster.recon.preview import Memory
from maskraster.recon.solvers import LEARNED, Solver
from maskraster.recon.validation.folds import CrossValidation, Fold
from maskraster.recon.waves.field import Field, Focus, Waves
from maskraster.recon.waves.focusing import Focusing
from maskraster.recon.waves.model import Model, Setting
from maskraster.recon.waves.parts import Parts
from maskraster.recon.waves.phase import turned
from maskraster.recon.waves.refocus import refocused

_READINGS_TO_FOCUS = 24
_HANDICAP = 1.1
"""On a sample of one phase. Wrongly taken for one, a sample loses far more than it does the other way round."""
_GROWTH = 1.5
"""Previews look for the gap and the phase again once the scan has grown by this factor."""


def can_be_surveyed(measurements: Measurements) -> bool:
    """Whether the readings are enough, and not all the same."""
    return len(measurements) >= _READINGS_TO_FOCUS and bool(np.any(measurements.values != measurements.values[0]))


@dataclass(frozen=True)
class Survey:
    """What the readings say of everything but the sample."""

    setting: Setting
    focus: Focus | None
    turn: float
    """The phase of the mean reading. Turned back by it, a drift of the gain lies in X and one of the phase in Y."""
    fringes: np.ndarray
    """They would pass for detail of the sample, or for a plate out of alignment."""

    @classmethod
    def of(cls, measurements: Measurements, waves: Waves, searches: bool) -> Survey:
        """With `searches`, the gap is looked for even if it is given."""
        turn = float(np.angle(measurements.values.mean()))
        readings, focus = turned(measurements, turn), None
        parts, gap_mm = Parts.of(readings), waves.gap_mm
        focusing = Focusing(parts, waves)
        if max(each.signal_log_odds for each in parts.prepared) < 0:
            focus = Focus(0.0, waves.widest_gap_mm(parts.scan.shape), waves.sense)
            gap_mm = gap_mm or 0.0
        elif searches or gap_mm is None:
            rough = focusing.setting(focusing.rough_gap_mm())
            focus = focusing.sharpest(Parts.of(readings, rough.fringes(parts), parts), rough.gap_mm)
            gap_mm = focus.gap_mm if gap_mm is None else gap_mm
        setting = focusing.setting(gap_mm)
        return cls(setting, focus, turn, setting.fringes(parts))

    def parts(self, measurements: Measurements, earlier: Parts | None = None) -> Parts:
        return Parts.of(turned(measurements, self.turn), self.fringes, earlier)


def final_field(measurements: Measurements, waves: Waves, solver: Solver) -> Field:
    """Held-out readings choose between the two kinds of sample, and say whether the misfit counts as noise."""
    survey = Survey.of(measurements, waves, searches=True)
    parts = survey.parts(measurements)
    diagnosis = diagnose(parts.stronger, Fold(parts.stronger.problem))
    if diagnosis.realignment:
        measurements = diagnosis.realignment.applied(measurements)
        survey = Survey.of(measurements, waves, searches=True)
        parts = survey.parts(measurements)
    setting, judge = survey.setting, solver if solver.knows_edges else LEARNED
    noise = float(np.mean(parts.noise_variance / parts.scan.gains) / parts.spectrum.mean())
    kinds = product((True,) if solver.two_level else (True, False), (0.0, *[setting.misfit] * (setting.misfit > noise)))
    model = min(
        (Model(parts, setting, *kind) for kind in kinds),
        key=lambda each: CrossValidation(each.problem).mean_square(judge) * (_HANDICAP if each.one_phase else 1),
    )
    now = Fold(model.problem)
    solved = stated(final_outcome(now, solver), model.prepared(), Diagnosis(diagnosis.findings), now, 1.0)
    solved = replace(solved, misplacement=diagnosis.realignment.misplacement if diagnosis.realignment else None)
    return _finished(model.field(solved), survey, waves, measurements, float(np.mean(np.square(diagnosis.harm))))


@dataclass
class _Earlier:
    """What one preview leaves for the next."""

    waves: Waves
    values: np.ndarray
    surveyed_at: int
    survey: Survey
    parts: Parts | None = None
    memory: Memory = field(default_factory=Memory)

    def holds_for(self, waves: Waves, values: np.ndarray) -> bool:
        grown = len(values) < _GROWTH * self.surveyed_at and np.array_equal(values[: len(self.values)], self.values)
        return grown and waves == self.waves


def preview_field(measurements: Measurements, waves: Waves, solver: Solver, memory: Memory) -> Field:
    """It takes the sample to have any phase, which costs one of a single phase little."""
    earlier, values = memory.of_waves, measurements.values
    if not (earlier and earlier.holds_for(waves, values)):
        earlier = memory.of_waves = _Earlier(waves, values, len(values), Survey.of(measurements, waves, searches=False))
    earlier.values, earlier.parts = values, earlier.survey.parts(measurements, earlier.parts)
    model = Model(earlier.parts, earlier.survey.setting, one_phase=solver.two_level)
    prepared, now = model.prepared(), Fold(model.problem)
    earlier.memory.keep_up(prepared.measurements, solver)
    solved = stated(earlier.memory.preview(prepared, now), prepared, Diagnosis(), *earlier.memory.recent(now))
    return _finished(model.field(solved), earlier.survey, waves, measurements)


def _finished(solved: Field, survey: Survey, waves: Waves, measurements: Measurements, harm: float = 0.0) -> Field:
    """With the lock-in's own phase restored, and with the errors that no held-out reading can show."""
    setting, focus, image = survey.setting, survey.focus, solved.image
    doubt = np.full(image.shape, harm)
    if measurements.sensing.is_scanned:
        doubt += measurements.placement_cells**2 * (squared_slopes(image.real) + squared_slopes(image.imag))
    findings = focus.findings(waves.gap_mm, waves.depth_of_focus_mm) if focus else ()
    if focus and (findings or waves.gap_mm is None):
        off_mm = focus.error_mm if waves.gap_mm is None else focus.gap_mm - setting.gap_mm
        doubt += np.abs(refocused(image, waves, off_mm) - image) ** 2
    turn = np.exp(1j * setting.sense * survey.turn)
    used = replace(waves, gap_mm=setting.gap_mm, sense=setting.sense)
    solved = replace(solved, image=image * turn, axis=solved.axis * turn, waves=used, focus=focus)
    return solved.with_doubt(doubt, findings)
