"""The solvers by name. Each is imported when it is first used, so that naming them costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING

from maskraster.recon.arrays import InputError

if TYPE_CHECKING:
    from maskraster.recon.problem import Estimate, Problem

_SOLVERS = {
    "learned": "learned.solver:solve",
    "bayes": "bayes:solve",
    "binary": "two_level.binary:solve",
    "tv": "tv:solve",
    "wiener": "wiener:solve",
    "direct": "direct:solve",
    "gamp-vb": "two_level.gamp_vb:solve",
    "map1": "two_level.preset_map:solve_map1",
    "map2": "two_level.preset_map:solve_map2",
    "map3": "two_level.preset_map:solve_map3",
}
METHODS = ("auto", *_SOLVERS)


def check_method(method: str) -> None:
    if method not in METHODS:
        raise InputError(f"There is no method named {method!r}. Choose one of {', '.join(METHODS)}.")


def solve(method: str, problem: "Problem", *, live: bool = False) -> "Estimate":
    module, function = _SOLVERS[method].split(":")
    return getattr(import_module(f"maskraster.recon.{module}"), function)(problem, live=live)
