"""One record for each solver. Other modules ask a record what it can do, and never compare its name.

A solver is imported when it is first used, so that naming it costs nothing.
"""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from maskraster.recon.arrays import Shape
    from maskraster.recon.problem import Estimate, Problem


@dataclass(frozen=True, eq=False)
class Solver:
    """A way to make an image. Only the first three fields have no default."""

    name: str
    hint: str
    """A few words for the operator who chooses a method."""
    entry: str
    """"module:function" within `maskraster.recon`. The function is `(problem, *, live) -> Estimate`."""
    error: Literal["held-out", "own", "distance", "measured"] = "held-out"
    """How its error is judged: on held-out readings, by its own `std`, by its distance from the `wiener` image, or as
    the noise of measured values."""
    has_prior: bool = True
    two_level: bool = False
    """Whether it takes the image to have only two levels."""
    knows_edges: bool = False
    """Whether it can partly tell fine detail from noise, where no reading is repeated."""
    usual_ratio: float = 1.0
    """Its squared error against that of `wiener` on ordinary scenes, for when the readings cannot tell."""
    own_error: float | None = None
    """If its `std` has the right size: the true squared error against its mean square."""
    handicap: float | None = None
    """Set for a member of `auto`'s blend: the nats of evidence that it needs to have the whole image."""
    version: str = ""
    """"module:function" that gives the version of its trained weights."""
    chooses: bool = False
    """Whether it only chooses among the others."""

    def solve(self, problem: Problem, *, live: bool = False) -> Estimate:
        """The image of a problem, or with `live` a quicker one. Raises `DivergedError` if it finds none."""
        return resolve_name(f"maskraster.recon.{self.entry}")(problem, live=live)

    def weights_version(self) -> str | None:
        return resolve_name(f"maskraster.recon.{self.version}")() if self.version else None


AUTO = Solver("auto", "best for these readings", "", chooses=True)
# It is trained to place a quantile, and hedges where it is unsure, so its variance is a little too large.
LEARNED = Solver(
    "learned",
    "fewest readings",
    "learned.solver:solve",
    knows_edges=True,
    usual_ratio=0.5,
    own_error=0.8,
    handicap=0,
    version="learned.solver:weights_version",
)
BAYES = Solver("bayes", "smooth areas and edges", "solvers.bayes:solve", knows_edges=True, usual_ratio=0.7, handicap=12)
# Two-level recovery sets in so abruptly that a few readings less would misjudge it.
BINARY = Solver("binary", "two levels, QR codes", "two_level.binary:solve", "own", two_level=True)
WIENER = Solver("wiener", "fine texture", "solvers.wiener:solve", handicap=8)
MEASURED = Solver("measured", "what `auto` gives for a complete raster", "", "measured", has_prior=False)
INTERPOLATED = Solver("interpolated", "the preview of a large raster with gaps", "", has_prior=False)
SOLVERS = (
    AUTO,
    LEARNED,
    BAYES,
    BINARY,
    Solver("tv", "total variation", "solvers.tv:solve"),
    WIENER,
    Solver("direct", "full scans", "solvers.direct:solve", "distance", has_prior=False),
    Solver("gamp-vb", "two levels, Fu et al.", "two_level.gamp_vb:solve", two_level=True),
    *(
        Solver(f"map{n}", "a baseline of Fu et al.", f"two_level.preset_map:solve_map{n}", two_level=True)
        for n in "123"
    ),
)
"""The methods that a user can choose, in the order of the console's list."""
METHODS = tuple(solver.name for solver in SOLVERS)


def solver_named(method: str) -> Solver:
    """The record of one of `METHODS`. Raises `InputError` for any other name."""
    from maskraster.recon.arrays import InputError  # loads NumPy, which the command's help does without

    if method not in METHODS:
        raise InputError(f"There is no method named {method!r}. Choose one of {', '.join(METHODS)}.")
    return SOLVERS[METHODS.index(method)]


def require_suited(solver: Solver, shape: Shape) -> None:
    """A large raster is solved in tiles, and a two-level method would invent a second level in one that has none."""
    from maskraster.recon.arrays import InputError
    from maskraster.recon.limits import MAX_PIXELS, is_large

    if solver.two_level and is_large(shape):
        others = ", ".join(each.name for each in SOLVERS if not each.two_level)
        raise InputError(f"The method {solver.name} takes up to {MAX_PIXELS:,} pixels. Choose one of {others}.")
