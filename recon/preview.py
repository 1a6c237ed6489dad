"""Live images of a growing scan. Each preview's image is later scored on the readings that arrived after it."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from maskraster.recon.arrays import DivergedError, Floats
from maskraster.recon.diagnosis import READINGS_TO_DIAGNOSE, Diagnosis, diagnose
from maskraster.recon.measurements import Measurements
from maskraster.recon.preprocessing.preparation import Prepared, prepare
from maskraster.recon.problem import Estimate, Problem
from maskraster.recon.solvers import AUTO, BINARY, Solver
from maskraster.recon.validation.folds import ENOUGH, FLAT, READINGS_TO_VALIDATE, Fold, Scores
from maskraster.recon.validation.selection import BLENDED, Outcome, decoded

FOLD_GROWTH = 0.08
"""A fold is scored once the scan has grown by this share."""
SMALL_GROWTH = 0.02
"""Up to this growth a solver goes on from its last image, and no new search for a QR code is made."""
_SAME = 0.2
SURE = 3.0
"""Standard errors by which a challenger must lead before the preview changes its method."""


class Memory:
    """What one scan's previews pass on to the next. Give the same one to each call; other readings reset it."""

    def __init__(self) -> None:
        self.components: defaultdict[int, Memory] = defaultdict(Memory)
        """For traces: one for each set of numbers that is drawn from them."""
        self.of_waves: Any = None
        """Across a gap: what `waves.across_gap` keeps."""
        self._forget(AUTO)

    def _forget(self, solver: Solver) -> None:
        self._solver = solver
        self._values: Floats = np.empty(0)
        self._leader = BLENDED[0] if solver.chooses else solver
        self._prepared: Prepared | None = None
        self._fold: Fold | None = None
        self._fold_count, self._look_for_code_at = 0, 0.0
        self._last: Fold | None = None
        self._text: str | None = None
        self._scores: Scores | None = None
        self._diagnosis = Diagnosis()
        self._diagnose_at: float = READINGS_TO_DIAGNOSE

    def keep_up(self, measurements: Measurements, solver: Solver) -> None:
        """Note the readings so far. Unless they go on from the last ones, all else is forgotten."""
        # Numbers drawn from traces change a little with each new trace, and another scan's change altogether.
        earlier, known = self._values, measurements.values[: len(self._values)]
        grown = len(known) == len(earlier) and (not len(known) or np.std(known - earlier) <= _SAME * np.std(earlier))
        same_image = not self._prepared or self._prepared.problem.sensing.shape == measurements.sensing.shape
        if solver != self._solver or not (grown and same_image):
            self._forget(solver)
        self._values = measurements.values.copy()

    def advance(self, measurements: Measurements, solver: Solver) -> tuple[Prepared, Fold, Diagnosis]:
        """Take in the readings so far. They are diagnosed only now and then, and never for the first preview."""
        self.keep_up(measurements, solver)
        start, now = self._prepared.start if self._prepared else None, None
        if start and len(measurements) >= self._diagnose_at:
            self._prepared = prepare(measurements, None if self._diagnosis.realignment else start)
            self._diagnosis = diagnose(self._prepared, now := Fold(self._prepared.problem))
            self._diagnose_at = 1.5 * len(measurements)
        if (realignment := self._diagnosis.realignment) or not (now and self._prepared):
            self._prepared = prepare(realignment.applied(measurements) if realignment else measurements, start)
            now = Fold(self._prepared.problem)
        return self._prepared, now, self._diagnosis

    def preview(self, prepared: Prepared, now: Fold) -> Outcome:
        self._advance_fold(prepared)
        estimate = self._solve(now)
        now.estimates[self._leader], self._text = estimate, estimate.text
        self._last = now
        if self._fold is None and len(self._values) >= READINGS_TO_VALIDATE:
            self._fold, self._fold_count = now, len(self._values)
        return Outcome(estimate, {self._leader: 1.0}, self._scores if self._leader.error == "held-out" else None)

    def recent(self, now: Fold) -> tuple[Fold, float]:
        """A fold whose `wiener` error may stand in for the present one, to save a solve, and the factor on it."""
        share = self._fold_count / len(self._values)
        if self._fold and share > 1 - 2 * FOLD_GROWTH and self._leader.error == "held-out":
            return self._fold, np.sqrt(share) * self._fold.problem.scale / now.problem.scale
        return now, 1.0

    def _solve(self, now: Fold) -> Estimate:
        if self._solver.chooses and self._leader != BINARY and len(self._values) >= self._look_for_code_at:
            self._look_for_code_at = (1 + SMALL_GROWTH) * len(self._values)
            if code := decoded(now.problem, live=True):
                self._leader = BINARY
                return code
        try:
            return self._leader.solve(replace(now.problem, earlier=self._earlier(now.problem)), live=True)
        except DivergedError:
            if not self._solver.chooses or self._leader == BLENDED[0]:
                raise
            self._leader = BLENDED[0]
            return self._solve(now)

    def _earlier(self, problem: Problem) -> Estimate | None:
        """The last preview, if little has been read since. Each fold starts afresh, so that no error settles in."""
        if not (self._fold and self._last and (estimate := self._last.estimates.get(self._leader))):
            return None
        last = self._last.problem
        if not 0 < problem.sensing.count - last.sensing.count <= SMALL_GROWTH * last.sensing.count:
            return None
        return replace(estimate, image=last.image_in(problem, estimate.image))

    def _advance_fold(self, prepared: Prepared) -> None:
        """Score the running fold if enough new positions have been read. `wiener` takes part in every one."""
        if (fold := self._fold) is None:
            return
        held = np.setdiff1d(prepared.rows[self._fold_count :], np.append(prepared.rows[: self._fold_count], -1))
        if len(held) >= max(FOLD_GROWTH * fold.problem.sensing.count, 8):
            for challenger in (BINARY, BLENDED[0]) if self._solver.chooses else ():
                fold.enter(challenger)
            scores = fold.scores(prepared.problem, held)
            # Old scores would judge a poorer image than today's.
            kept = np.clip(fold.problem.sensing.count // 4, 2 * READINGS_TO_VALIDATE, ENOUGH) * min(scores.alike, 2)
            self._scores = (self._scores.then(scores) if self._scores else scores).newest(max(kept, len(scores)))
            self._fold = None
            if self._solver.chooses and self._text is None:
                self._leader = _clear_winner(self._scores, self._leader)


def _clear_winner(scores: Scores, leader: Solver) -> Solver:
    squares = {solver: residuals**2 for solver, residuals in scores.residuals.items() if solver != FLAT}
    best = min(squares, key=lambda solver: squares[solver].mean())
    lead = squares[leader] - squares[best]
    clear = scores.independent >= 2 * READINGS_TO_VALIDATE and lead.mean() > SURE * lead.std() / np.sqrt(
        scores.independent
    )
    return best if clear and lead.mean() > 0.15 * squares[leader].mean() else leader
