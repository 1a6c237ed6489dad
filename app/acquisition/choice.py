"""Settles what a recipe leaves open: the order, whether to step or to sweep, the speed and the detector's filter."""

from bisect import bisect_right
from dataclasses import replace
from math import log

import numpy as np

from maskraster.app.acquisition.planning import Planner
from maskraster.app.acquisition.positions import count_readings
from maskraster.app.common.formatting import quantity
from maskraster.config.model import changed
from maskraster.drivers.detector import OutputFilter
from maskraster.recon.limits import check_size, most_readings
from maskraster.recon.orders import full_scan_length
from maskraster.recon.orders.spots import largest_gap
from maskraster.recon.orders.sweeps import DENSEST_NET
from maskraster.recon.sensing.detector_response import DetectorResponse

STEPPED_SNR_DB = {"mask": 22.0, "raster": 40.0}
"""What a reading at rest aims for. Behind a mask, the positions not read then cause more error than the noise does."""
_SWEPT_SHORTFALL_DB = 5.5
"""A sweep reads more positions than a stepped scan, and reaches its image with so much less averaging in all."""
_AMPLE_SNR_DB = 48.0
"""Past this, averaging on the move only smears a reading along its path."""
_LONGEST_AVERAGING_S = 12.0
"""Beyond it, more readings do better than longer ones, since they also average the drift."""
_MOST_OVERLAP = 1.35
"""A filter may average for so many times the time between readings. Their noise is then correlated by 0.2 at most."""
_STEPPED_SHARE, _SPARSEST_NET = 0.2, 0.26
"""Of all positions. Lines through 26 % come within about 1 dB of a lattice of 20 % (`benchmarks/time_to_image.py`)."""
_MOST_PASSES = 2
"""Full scans that a time is filled with. If more would fit, the sweeps slow down."""
_FEWEST_TO_ADAPT, _MOST_SHARE_TO_ADAPT = 60, 0.6


def chosen(asked: Planner) -> Planner:
    """Choose whatever the recipe and the rig leave open.

    Parameters
    ----------
    asked
        With the recipe as the operator gave it, and the instruments as they were found.

    Returns
    -------
    A planner whose recipe says all that a scan needs, and whose detector has the filter that is to be set.
    """
    check_size(asked.shape, raster=True)
    recipe = asked.recipe
    motion = recipe.motion
    if motion == "auto":
        motion = "continuous" if recipe.sweep_mm_s or _should_sweep(asked) else "step"
    usual_order = "adaptive" if recipe.largest_gap_mm else "progressive"
    planner = _with(asked, motion=motion, order=usual_order if recipe.order == "auto" else recipe.order)
    if planner.timing.sweeps:
        return _sweeping(planner)
    planner = _filtered(planner, _filter_at_rest(planner))
    adapts = recipe.order == "auto" and motion == "step" and _adapting_pays(planner)
    return _with(planner, order="adaptive") if adapts else planner


def in_words(planner: Planner, positions: np.ndarray) -> str:
    """How a scan with these planned positions is taken, for the operator."""
    timing, detector = planner.timing, planner.detector
    if timing.sweeps:
        speed = timing.sweep.speed
        words = f"Sweeps at {speed * timing.pitch_mm:.2g} mm/s, with a reading every {quantity(1 / speed, 's')}."
    else:
        words = f"Stops at each position for {quantity(timing.rest_s + detector.reading_s, 's')}."
        if planner.recipe.motion == "continuous":
            words = f"{timing.why_not_sweep}, so the scan stops at each position."
    if detector.poles:
        words += f" Time constant {quantity(detector.time_constant_s, 's')}, {6 * detector.poles} dB per octave."
    if planner.geometry.region:
        visited = np.zeros(planner.shape, bool)
        visited[tuple(positions.T)] = True
        words += " Later passes follow the image." * planner.adaptive
        if not visited.all() and (planner.recipe.largest_gap_mm or not planner.recipe.has_goal):
            words += f" No gap is wider than {np.ceil(10 * largest_gap(visited) * timing.pitch_mm) / 10:g} mm."
    return words


def _should_sweep(asked: Planner) -> bool:
    """A count, an order, a largest gap and full settling all ask for readings at rest."""
    recipe, detector = asked.recipe, asked.detector
    # A detector that needs time to settle but describes no filter would smear a sweep in a way that is not known.
    if asked.timing.why_not_sweep or (detector.settling_s > detector.reading_s and not detector.poles):
        return False
    if recipe.readings or recipe.order != "auto" or recipe.largest_gap_mm or recipe.settling == "full":
        return False
    quickest = _with(
        _filtered(asked, min(asked.detector.free_filters, key=_averaging_s, default=None)), duration_s=None
    )
    quickest = _with(
        quickest, order="progressive", stop_at_psnr_db=None, stop_when_steady=False, stop_when_decoded=False
    )
    swept, stepped = (1, 1) if recipe.region else (_SPARSEST_NET, _STEPPED_SHARE)
    sweeping_s = _with(quickest, motion="continuous").estimate_s(_count(asked, swept))
    return sweeping_s < _with(quickest, motion="step").estimate_s(_count(asked, stepped))


def _sweeping(planner: Planner) -> Planner:
    """As many positions as the time allows at top speed. What time is left, or what the noise needs, slows it down."""
    recipe, filters = planner.recipe, planner.detector.free_filters
    cell_s = 1 / _filtered(planner, min(filters, key=_averaging_s, default=None)).timing.sweep.speed
    if recipe.sweep_mm_s:
        return _at_pace(planner, cell_s)
    if recipe.duration_s:
        return _filling_the_time(planner, cell_s, recipe.duration_s)
    each_s = min(_averaging_for(planner, _stepped_snr_db(planner) - _SWEPT_SHORTFALL_DB), _LONGEST_AVERAGING_S)
    share = 1 if recipe.region else float(np.clip(_STEPPED_SHARE * each_s / cell_s, _SPARSEST_NET, DENSEST_NET))
    if filters:
        cell_s = max(cell_s, each_s if recipe.region else _STEPPED_SHARE * each_s / share)
    if not recipe.readings and not recipe.has_goal:
        planner = _with(planner, readings="100%" if recipe.region else planner.closed_path(_count(planner, share)))
    return _at_pace(planner, cell_s)


def _filling_the_time(planner: Planner, shortest_s: float, duration_s: float) -> Planner:
    """The most readings that fit, at the lowest speed at which they still do and still gain from it."""
    most = min(_MOST_PASSES * full_scan_length(planner.shape, "raster"), most_readings(planner.shape))
    count = _at_pace(_with(planner, readings=planner.recipe.readings or most), shortest_s).plan().count
    planner, useful_s = _with(planner, readings=count), min(_averaging_for(planner, _AMPLE_SNR_DB), duration_s / count)
    paces_s = np.geomspace(shortest_s, max(useful_s, shortest_s), 256 if planner.detector.free_filters else 1).tolist()
    fitting = bisect_right(paces_s, duration_s, key=lambda cell_s: _at_pace(planner, cell_s).plan_of(count).duration_s)
    return _at_pace(planner, paces_s[max(fitting - 1, 0)])


def _at_pace(planner: Planner, cell_s: float) -> Planner:
    """With a reading every so often, and the longest filter that fits between two and is of use."""
    filters, ample_s = sorted(planner.detector.free_filters, key=_averaging_s), _averaging_for(planner, _AMPLE_SNR_DB)
    fitting = [each for each in filters if _averaging_s(each) <= _MOST_OVERLAP * cell_s] or filters[:1]
    best = next((each for each in fitting if _averaging_s(each) >= ample_s), fitting[-1] if fitting else None)
    return _with(_filtered(planner, best), sweep_mm_s=planner.geometry.pitch_mm / cell_s)


def _filter_at_rest(planner: Planner) -> OutputFilter | None:
    """The gentlest slope settles soonest for its noise. Averaging while the stage still rings costs no time."""
    filters, recipe = planner.detector.free_filters, planner.recipe
    wanted_s = min(_averaging_for(planner, _stepped_snr_db(planner)), _LONGEST_AVERAGING_S)
    if recipe.duration_s:  # half of the time is kept for the moves
        count = count_readings(recipe.readings or planner.geometry.usual_readings, planner.shape, recipe.order)
        wanted_s = min(wanted_s, recipe.duration_s / count / 2)
    elif planner.snr_db is None:
        return None
    wanted_s = max(wanted_s, planner.rig.stage_settling_s, 1e-6)
    gentlest = [each for each in filters if each.poles == min(each.poles for each in filters)]
    return min(gentlest, key=lambda each: abs(log(_averaging_s(each) / wanted_s)), default=None)


def _adapting_pays(planner: Planner) -> bool:
    most = _count(planner, _MOST_SHARE_TO_ADAPT)
    return planner.geometry.region is not None and _FEWEST_TO_ADAPT <= planner.plan().count <= most


def _averaging_for(planner: Planner, snr_db: float) -> float:
    """If the rig does not state its SNR, the filter that the lab has set is taken to suit a stepped scan."""
    if planner.snr_db is not None:
        return float(10 ** ((snr_db - planner.snr_db) / 10))
    set_s = planner.timing.response.averaging_s or planner.detector.reading_s
    return set_s * float(10 ** ((snr_db - _stepped_snr_db(planner)) / 10))


def _stepped_snr_db(planner: Planner) -> float:
    return STEPPED_SNR_DB["raster" if planner.geometry.region else "mask"]


def _averaging_s(output_filter: OutputFilter) -> float:
    return DetectorResponse(output_filter.time_constant_s, output_filter.poles).averaging_s


def _count(planner: Planner, share: float) -> int:
    return max(round(share * planner.shape[0] * planner.shape[1]), 1)


def _filtered(planner: Planner, output_filter: OutputFilter | None) -> Planner:
    return replace(planner, detector=replace(planner.detector, **output_filter._asdict())) if output_filter else planner


def _with(planner: Planner, **settings: object) -> Planner:
    return replace(planner, recipe=changed(planner.recipe, **settings))
