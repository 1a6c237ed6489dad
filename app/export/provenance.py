"""Where readings and images came from, gathered once for reports, file metadata, the command line and the console."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from math import inf, isfinite
from typing import Any

import numpy as np

from maskraster.app.common.formatting import duration, pairs_in_words, printable, quantity
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.files.scan import Flag, Scan
from maskraster.app.imaging.picture import Picture
from maskraster.recon.plates import Plate
from maskraster.recon.reconstruction import ERROR_TERMS

SIMULATED = "Simulated data"


@dataclass(frozen=True)
class Fact:
    """One row of a two-column table. Show `text` as plain text: it may hold anything that a user typed."""

    label: str
    text: str
    fields: dict[str, Any] = field(default_factory=dict)
    """The same for programs, under keys that no other fact uses."""


def scan_facts(scan: Scan, name: str = "") -> list[Fact]:
    """What was measured and how. It needs no reconstruction, and takes a scan with no readings."""
    facts = [*_origin(scan.recipe.sample or name, scan.rig.simulated), *_scan(scan), *_notes(scan)]
    return [fact for fact in facts if fact.text]


def picture_facts(picture: Picture) -> list[Fact]:
    """What was measured, and how it became this image."""
    dataset, scan = picture.dataset, picture.dataset.scan
    facts = [
        *_origin(dataset.name, dataset.simulated, imported=scan is None),
        *(_scan(scan) if scan else _imported(dataset)),
        *_method(picture),
        *(_notes(scan) if scan else ()),
    ]
    return [fact for fact in facts if fact.text]


def as_fields(facts: Iterable[Fact]) -> dict[str, Any]:
    """A flat dictionary that is valid as JSON."""
    fields = {key: value for fact in facts for key, value in fact.fields.items()}
    return {key: None if isinstance(value, float) and not isfinite(value) else value for key, value in fields.items()}


def as_text(facts: Iterable[Fact]) -> str:
    return printable("\n".join(f"{fact.label}: {fact.text}" for fact in facts))


def software() -> str:
    return f"maskraster {version('maskraster')}"


def _origin(name: str, simulated: bool, imported: bool = False) -> Iterator[Fact]:
    yield Fact("Sample", name, {"sample": name})
    real = "Imported readings" if imported else "Measured"
    yield Fact("Data", f"{SIMULATED}, not a measurement" if simulated else real, {"simulated": simulated})


def _scan(scan: Scan) -> Iterator[Fact]:
    recipe, outcome = scan.recipe, scan.outcome
    table = scan.readings.table
    times, planned = table["time_s"], table[["flags", "rest_s"]][table["step"] >= 0]
    bench_s = float(times.max(initial=0))
    breaks = len(np.unique(table["segment"])) - 1
    interruptions = f", in {breaks + 1} stretches" if breaks > 0 else ""
    yield Fact(
        "Scan",
        f"Started {scan.started.replace('T', ' ')}; {outcome} after {duration(bench_s)}{interruptions}",
        {"started": scan.started, "outcome": outcome, "bench_time_s": bench_s},
    )
    yield _optics(scan.plate, scan.shape, scan.geometry.pitch_mm)
    flagged = Counter(map(Flag, planned["flags"][planned["flags"] > 0].tolist()))
    reasons = ", ".join(f"{count} {_reason(flags)}" for flags, count in flagged.most_common())
    yield _readings(len(planned), flagged.total(), scan.shape, reasons)
    motion = f"read on the move at {recipe.sweep_mm_s:.2g} mm/s" if recipe.sweep_mm_s else "read on the move"
    motion = motion if np.any(planned["rest_s"] == 0) else "stopping at each position"
    yield Fact("Order", f"{recipe.order}, {motion}", {"order": recipe.order, "motion": recipe.motion})
    rests_s = planned["rest_s"][(planned["rest_s"] > 0) & (planned["rest_s"] < inf)].tolist()
    yield _dwell(times, scan.instruments.get("detector", {}) | {"rest_s": float(np.median(rests_s or 0))})
    yield from _conditions(scan)
    yield Fact("Rig", scan.rig.name, {"rig": scan.rig.name})
    for role, instrument in (("stage", scan.rig.stage), ("detector", scan.rig.detector)):
        identity = scan.instruments.get(role, {}).get("identity", "not identified")
        yield Fact(role.title(), f"{identity} (driver {instrument.driver})", {role: identity})
    yield Fact("Recorded by", f"maskraster {scan.software}", {"recorded_by": scan.software})


def _conditions(scan: Scan) -> Iterator[Fact]:
    def in_words(name: str, value: float, read_back: float | None, unit: str, **more: object) -> str:
        checked = "" if read_back is None else f" (read back {read_back:.7g})"
        return f"{name} {value:.7g} {unit}".strip() + (" (set earlier)" if more.get("set_earlier") else checked)

    if settings := scan.conditions.get("settings"):
        yield Fact(
            "Settings", "; ".join(in_words(name, **each) for name, each in settings.items()), {"settings": settings}
        )
    if turn := scan.conditions.get("series"):
        text = f"Scan {turn['number']} of {turn['count']}, {duration(round(turn['time_s']))} after the first began"
        yield Fact("Series", text, {"series": turn})
    if values := scan.recipe.named_values:
        yield Fact("Named values", pairs_in_words(values), {"named_values": values})


def _imported(dataset: Dataset) -> Iterator[Fact]:
    measurements, rig = dataset.measurements, dataset.rig
    sensing = measurements.sensing
    if sensing.is_scanned:
        yield _optics(sensing.plate, sensing.shape, rig.plate.pitch_mm if rig and sensing.plate else None)
    else:
        rows, cols = sensing.shape
        yield Fact("Patterns", f"Given one by one, {rows} × {cols} pixels", {"shape": [rows, cols]})
    yield _readings(len(measurements) + dataset.excluded, dataset.excluded, sensing.shape, "")
    yield _dwell(np.zeros(0) if measurements.times_s is None else measurements.times_s, {})
    if rig:
        yield Fact("Rig", rig.name, {"rig": rig.name})
    remarks = [*dataset.remarks, *(choice.question.rstrip(".") for choice in dataset.assumed)]
    yield Fact("File", ". ".join(remarks), {"file_remarks": remarks})


def _optics(plate: Plate | None, shape: tuple[int, int], pitch_mm: float | None) -> Fact:
    fields = {"shape": list(shape), "pitch_mm": pitch_mm}
    pixels, pitch = f"{shape[0]} × {shape[1]} pixels", f" of {pitch_mm:g} mm" if pitch_mm else ""
    if plate is None:
        return Fact("Raster", f"A focused spot over {pixels}{pitch}", fields)
    (rows, cols), s_matrix = plate.cells.shape, plate.is_s_matrix()
    kind = f"a cyclic S-matrix, {plate.folding()} folding" if s_matrix else "not an S-matrix"
    return Fact("Plate", f"{rows} × {cols} cells{pitch} for {pixels}; {kind}", fields | {"s_matrix": s_matrix})


def _readings(taken: int, flagged: int, shape: tuple[int, int], reasons: str) -> Fact:
    usable = taken - flagged
    text = f"{usable}, or {100 * usable / (shape[0] * shape[1]):.1f} % of the pixel count"
    if flagged:
        text += f"; {flagged} more flagged and left out" + (f" ({reasons})" if reasons else "")
    return Fact("Readings", text, {"readings": taken, "readings_flagged": flagged})


def _reason(flags: Flag) -> str:
    return str(flags.name).lower().replace("_", " ").replace("|", " and ")


def _dwell(times_s: np.ndarray, detector: dict[str, Any]) -> Fact:
    interval_s = float(np.median(np.diff(times_s))) if len(times_s) > 1 else None
    parts = [f"{quantity(interval_s, 's')} from one reading to the next (median)"] if interval_s else []
    names = {
        "rest_s": "at rest before reading",
        "time_constant_s": "time constant",
        "settling_s": "full settling",
        "reading_s": "read-out",
    }
    parts += [f"{name} {quantity(detector[key], 's')}" for key, name in names.items() if detector.get(key)]
    if detector.get("poles"):
        parts.append(f"filter {6 * detector['poles']} dB/octave")
    fields = {"interval_s": interval_s} | {key: detector[key] for key in names if detector.get(key)}
    return Fact("Dwell", "; ".join(parts) or "Not recorded", fields)


def _method(picture: Picture) -> Iterator[Fact]:
    result, unit = picture.reconstruction, picture.dataset.unit
    weights = f", weights {result.weights_version}" if result.weights_version else ""
    fields = {"method": result.method, "weights_version": result.weights_version, "software": software()}
    yield Fact("Solver", f"{result.method}{weights} ({software()})", fields)
    sides = " × ".join(dict.fromkeys(f"{step:g}" for step in picture.grid.step))
    pixel = f"pixels of {sides} mm at the {picture.plane}" if picture.pixel_mm else "pixel size unknown"
    yield Fact(
        "Image",
        f"{picture.label} in {picture.unit or 'the unit of the readings'}, {pixel}",
        {"quantity": picture.label, "unit": picture.unit, "pixel_mm": picture.pixel_mm, "plane": picture.plane},
    )
    yield from (Fact(*fact) for fact in picture.facts())
    yield Fact("Calibration", picture.withheld or "", {"calibration_withheld": picture.withheld})
    yield Fact("Orientation", picture.unverified or "", {"orientation_unverified": picture.unverified})
    corrections = list(_corrections(picture))
    yield Fact("Corrections", ". ".join(corrections) or "None", {"corrections": corrections})
    spikes = (np.flatnonzero(result.rejected) + 1).tolist()
    listed = ", ".join(map(str, spikes[:12])) + (" and more" if len(spikes) > 12 else "")
    rejected = f"{len(spikes)} of the readings, as {'too weak or ' * picture.dataset.has_traces}spikes: no. {listed}"
    yield Fact("Rejected", rejected if spikes else "None", {"rejected": len(spikes)})
    measured = bool(result.noise_measured)
    basis = "measured from repeated positions" if measured else "assumed by the model: nothing was repeated"
    yield Fact(
        "Noise",
        f"{quantity(result.noise_std, unit)} rms a reading, SNR {result.snr_db:.1f} dB; {basis}",
        {"noise_std": float(result.noise_std), "snr_db": float(result.snr_db), "noise_measured": measured},
    )
    caveat = "it rests on repeats" if measured else "without repeats it rests on the model alone"
    yield Fact(
        "Error",
        f"Estimated at {quantity(picture.error_rms, picture.unit)} rms a pixel, PSNR {result.psnr_db:.1f} dB; {caveat}",
        {"error_rms": picture.error_rms, "psnr_db": float(result.psnr_db)},
    )
    budget = picture.error_budget
    yield Fact(
        "Error budget",
        "; ".join(f"{ERROR_TERMS[name]}: {_term(rms, picture)}" for name, rms in budget.items()),
        {f"error_{name}": rms for name, rms in budget.items()},
    )
    findings = [finding.message for finding in result.findings]
    yield Fact("Findings", " ".join(findings) or "None", {"findings": findings})
    yield Fact("Decoded", result.text or "", {"decoded": result.text})


def _term(rms: float, picture: Picture) -> str:
    share = (rms / (picture.error_rms or 1)) ** 2
    return f"{quantity(rms, picture.unit)} ({100 * share:.0f} %)" if share >= 0.005 else "negligible"


def _corrections(picture: Picture) -> Iterator[str]:
    dataset = picture.dataset
    if drift := float(np.ptp(picture.reconstruction.drift)):
        yield f"Drift of {quantity(drift, dataset.unit)} peak to peak taken off"
    if dataset.scan and np.any(dataset.scan.readings.table["rest_s"] < inf):
        yield "Detector's memory of earlier positions modelled"
    if dataset.scan and dataset.has_traces:
        yield "Each trace's gain and delay taken out" if dataset.scan.plate else "Traces aligned on the surface's echo"
    if dataset.delay_s is not None:
        yield f"Detector delay of {quantity(dataset.delay_s, 's')} allowed for"
    if picture.reconstruction.misplacement:
        yield "Plate's offset, pitch and turn fitted to the readings"
    if dataset.phase_deg:
        yield f"Phase turned by {dataset.phase_deg:g}°"
    yield from dataset.corrections
    yield from picture.corrections


def _notes(scan: Scan) -> Iterator[Fact]:
    yield Fact("Notes", scan.recipe.notes, {"notes": scan.recipe.notes})
