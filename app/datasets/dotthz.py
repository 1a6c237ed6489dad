"""Traces from a dotTHz file: an image, one measurement for each position, or a sample with its reference."""

import logging
import re
import zlib
from dataclasses import dataclass, field, replace
from math import prod
from typing import BinaryIO, Literal

import numpy as np

from maskraster.app.common.formatting import listed
from maskraster.app.common.pixel_grid import PixelGrid
from maskraster.app.datasets.array_files import damage_explained
from maskraster.app.datasets.columns import MILLIMETRES
from maskraster.app.datasets.dataset import Dataset, TraceSetup
from maskraster.app.datasets.dotthz_groups import Group, GroupArray, Length, groups_of
from maskraster.app.datasets.dotthz_readings import SLAB_VALUES, with_stored_readings
from maskraster.app.datasets.options import AmbiguityError, FileOptions, OpenChoice, number_among
from maskraster.app.datasets.raster_grid import NO_UNIT, find_grid
from maskraster.recon import Measurements, SpotSensing
from maskraster.recon.arrays import Floats, InputError, Shape
from maskraster.recon.limits import MAX_RASTER_PIXELS, check_size
from maskraster.recon.stored_traces import Spool
from maskraster.recon.tds.traces import MAX_CUBE_VALUES, MIN_SAMPLES, resampled, shifted, step_of

_REFERENCE = re.compile(r"(?<![a-z])(ref(erence)?|mirror)(?![a-z])", re.IGNORECASE)
_OPEN_BEAM = re.compile(r"(?<![a-z])(baseline|air|empty|background)(?![a-z])", re.IGNORECASE)
_TIME = re.compile(r"(time|delay|t)(?![a-z])", re.IGNORECASE)
_MOST_IMAGE_VALUES = 4000 * MAX_RASTER_PIXELS
_SECONDS = 1e-6
"""No step in picoseconds is this small."""
_UNEVEN = 0.01
"""Of a step."""
ARRANGEMENTS = {"transmission": "", "reflection": ""}
_log = logging.getLogger(__name__)


def read_dotthz(file: BinaryIO, name: str, options: FileOptions) -> Dataset:
    """Where the file contradicts itself, a warning says how, and so do the dataset's remarks."""
    import h5py

    with damage_explained(), h5py.File(file) as root:
        reader = _Reader(name, options)
        dataset = reader.dataset(groups_of(root))
    remarks = tuple(dict.fromkeys(reader.contradictions))
    if remarks:
        _log.warning(f"{name}: {'. '.join(remarks)}.")
    return replace(dataset, remarks=(*reader.remarks, *remarks), assumed=tuple(reader.assumed.values()))


@dataclass
class _Reader:
    name: str
    options: FileOptions
    contradictions: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    assumed: dict[str, OpenChoice] = field(default_factory=dict)

    def dataset(self, groups: list[Group]) -> Dataset:
        if not groups:
            raise InputError("It holds no measurement with traces. For other HDF5 files, use the ending .h5.")
        aside = [group for group in groups if _is_reference(group.name) and len(_trace_arrays(group)) == 1]
        chosen = self._chosen(groups, [group for group in groups if group not in aside] or groups)
        first = chosen[0]
        if missing := first.missing_datasets():
            self.contradictions.append(f"It describes {listed(missing)}, but holds no such data")
        samples = [self._sample(group) for group in chosen]
        # An image is read in parts. Single traces are not, and each may bring its own time axis.
        most, doubled = (MAX_CUBE_VALUES, 2) if len(samples) > 1 else (_MOST_IMAGE_VALUES, 1)
        if sum(prod(array.shape) for array in samples) > doubled * most:
            raise InputError(f"Its traces are past the limit of {most:,} values. Save a part of them.")
        dataset = self._traces(chosen, samples)
        references = [self._reference(group, array) for group, array in zip(chosen, samples, strict=True)]
        spare = [group for group in aside if group not in chosen][:1]
        holders, arrays = (chosen, references) if all(references) else (spare, [_trace_arrays(g)[0] for g in spare])
        reference = None
        if holders:
            names = holders[0].name if holders is spare else arrays[0].name  # type: ignore[union-attr]
            self.remarks.append(f"The reference is its trace {names!r}")
            reference = replace(self._traces(holders, arrays), name=names)  # type: ignore[arg-type]
        angle = first.length("(angleof)?incidence(angle)?")
        setup = replace(
            dataset.setup,
            arrangement=self._arrangement(first, reference is not None),
            incidence_deg=angle[0] if angle and 0 <= angle[0] < 85 else 0.0,
            thickness_mm=self._thickness_mm(first),
            reference=reference,
            started=" ".join(filter(None, (first.text("date"), first.text("time")))),
            instrument=first.text("instrument"),
        )
        self.remarks += [f"{key.title()}: {text}" for key in ("description", "instrument") if (text := first.text(key))]
        simulated = first.text("data") == "simulated"
        name = f"{self.name}, {first.name}" if len(chosen) == 1 < len(groups) - len(aside) else self.name
        return replace(dataset, name=name, simulated=simulated, unit=first.text("unit")[:20], file_setup=setup)

    def _chosen(self, groups: list[Group], samples: list[Group]) -> list[Group]:
        wanted, names = self.options.measurement, [group.name for group in groups]
        if wanted and (wanted.lower() != "all" or wanted in names):
            return [groups[number_among(names, wanted, "measurement")]]
        are_traces = all(len(array.shape) < 3 for group in samples for array in group.datasets)
        if are_traces and (wanted or len({group.place() for group in samples}) > 1):
            return samples
        if len(samples) > 1:
            doubt = f"It holds {len(samples)} measurements, of which the first is used."
            choice = OpenChoice.among("measurement", doubt, [group.name for group in samples])
            self._assume(replace(choice, answers={**choice.answers, **({"all": "side by side"} if are_traces else {})}))
        return samples[:1]

    def _sample(self, group: Group) -> GroupArray:
        if not (arrays := _trace_arrays(group)):
            raise InputError(f"Its measurement {group.name!r} holds no traces.")
        if self.options.channel:
            return arrays[number_among([array.name for array in arrays], self.options.channel, "channel")]
        arrays = [array for array in arrays if len(array.shape) == 3] or arrays
        arrays = [array for array in arrays if not _is_reference(array.name)] or arrays[:1]
        named = [array for array in arrays if array.name.lower().startswith(("sam", "dataset"))]
        first, *others = named or arrays
        if others:
            doubt = f"It holds several traces, of which {first.name!r} is used as the sample."
            self._assume(OpenChoice.among("channel", doubt, [array.name for array in (first, *others)]))
        return first

    def _reference(self, group: Group, sample: GroupArray) -> GroupArray | None:
        """Where the reference is a pellet or a cuvette, the format calls the open beam the baseline."""
        others = [array for array in _trace_arrays(group) if array is not sample]
        others = [array for array in others if len(sample.shape) < 3 or _is_reference(array.name)]
        names = [array.name for array in others]
        if self.options.reference_trace:
            return others[number_among(names, self.options.reference_trace, "reference_trace")]
        open_beam = next((array for array in others if _OPEN_BEAM.search(array.name)), None)
        named = next((array for array in others if _REFERENCE.search(array.name) or array.name == "ds2"), None)
        slab = group.length("ref(erence)?thickness")
        if named and not (slab and slab[0] > 0):
            return named
        if others and not open_beam:
            doubt = "The reference trace went through a slab of its own" if named else "No trace is named as reference"
            self._assume(OpenChoice.among("reference_trace", f"{doubt}, so none is used.", names))
        return open_beam

    def _traces(self, groups: list[Group], arrays: list[GroupArray]) -> Dataset:
        if len(groups) == 1 and (len(arrays[0].shape) == 3 or min(arrays[0].shape[:2]) > 2 <= len(arrays[0].shape)):
            return self._image(groups[0], arrays[0])
        traces = [self._trace(group, array) for group, array in zip(groups, arrays, strict=True)]
        delays_ps = traces[0][0]
        if not all(np.array_equal(own, delays_ps) for own, _ in traces):
            slack = step_of(delays_ps) / 2
            start, end = max(own[0] for own, _ in traces) - slack, min(own[-1] for own, _ in traces) + slack
            if len(delays_ps := delays_ps[(start < delays_ps) & (delays_ps < end)]) < MIN_SAMPLES:
                raise InputError("Its measurements have no time window in common. Choose one with --measurement.")
            self.remarks.append(f"Its time axes differ, and share {delays_ps[0]:g} to {delays_ps[-1]:g} ps")
            traces = [(delays_ps, resampled(values, own, delays_ps)) for own, values in traces]
        x, y, per_unit = self._places(groups)
        grid = find_grid(x, y, self.options.shape)
        measurements = Measurements(grid.sensing, np.array([values for _, values in traces]))
        in_mm = grid.in_mm(per_unit) if per_unit else None
        return Dataset(self.name, measurements, file_grid=in_mm, file_setup=TraceSetup(delays_ps))

    def _places(self, groups: list[Group]) -> tuple[Floats, Floats, float | None]:
        """x, y and the millimetres in their unit. Measurements without positions stand side by side."""
        places = [group.place() for group in groups]
        if len(set(places)) == 1:
            return np.arange(float(len(groups))), np.zeros(len(groups)), None
        if unplaced := [group.name for group, place in zip(groups, places, strict=True) if not any(place)]:
            raise InputError(
                f"Its measurement {unplaced[0]!r} has no position, whereas others have. Choose one with --measurement."
            )
        units = [[self._unit(length) for length in place if length] for place in places]
        has_units = all(map(all, units))
        if not has_units:
            self._assume(NO_UNIT)
        x, y = np.array([[each[0] * (self._unit(each) or 1) if each else 0.0 for each in place] for place in places]).T
        # A straight line at an angle is measured along itself.
        if np.ptp(x) and np.ptp(y) and len(x) > 2 and abs(np.corrcoef(x, y)[0, 1]) > 0.9999:
            x, y = np.hypot(x - x.min(), y - y[x.argmin()]), 0 * y
        return x, y, 1.0 if has_units else None

    def _trace(self, group: Group, array: GroupArray) -> tuple[Floats, Floats]:
        values = np.squeeze(array.read(MAX_CUBE_VALUES)).astype(float)
        if values.ndim == 1:
            delays_ps = self._fitting_axis(group, len(values))
        elif 2 in values.shape and values.ndim == 2:
            delays_ps, values = values.T if values.shape[1] == 2 else values
            if not _is_monotonic(delays_ps) and _is_monotonic(values):
                self.contradictions.append("Its traces have the field before the time, and were read so")
                delays_ps, values = values, delays_ps
        else:
            raise InputError(f"{array.name} of {group.name!r} is {array.size}, but a trace has a time and a field.")
        if not np.isfinite(values).all():
            raise InputError(f"{array.name} of {group.name!r} holds NaN. Remove those samples, or that measurement.")
        return self._evenly(delays_ps, values)

    def _image(self, group: Group, array: GroupArray) -> Dataset:
        sides, axis = (array.shape[0], 1, array.shape[1]) if len(array.shape) == 2 else array.shape, 2
        if (times := _time_array(group)) and sides[2] != prod(times.shape) == sides[0]:
            axis = 0
        width, height = np.delete(sides, axis).tolist()
        stated = tuple(int(length[0]) if (length := group.length(name)) else 0 for name in ("width", "height"))
        turned = stated == (height, width) != (width, height)
        if turned:
            self.contradictions.append("Its cube is stored as height x width, unlike the format's, and was read so")
        elif all(stated) and stated != (width, height):
            self.contradictions.append(
                "Its metadata gives {} x {} pixels, but its cube has {} x {}".format(*stated, width, height)
            )
        shape = (width, height) if turned else (height, width)
        check_size(shape, raster=True)
        # This program writes a raster's traces aligned, beside the delay that it took off each.
        removed = [each.read() for each in group.datasets if each.name == "delay" and each.shape == sides[:2]]
        delays, spool, finite, checksum = self._fitting_axis(group, sides[axis]), Spool(sides[axis]), [], 0
        for start in range(0, width, thickness := SLAB_VALUES // (height * sides[axis]) + 1):
            part = slice(start, start + thickness)
            slab = array.node[part] if axis == 2 else array.node[:, part] if len(array.shape) == 3 else array.read()
            if np.iscomplexobj(slab):
                raise InputError(f"{array.name} is complex. Save its real part on its own.")
            checksum = zlib.crc32(slab.data, checksum)
            traces = (slab.reshape(-1, sides[2]) if axis == 2 else slab.reshape(sides[0], -1).T).astype(np.float32)
            finite.append(np.isfinite(traces).all(axis=1))
            traces[~finite[-1]] = 0
            delays_ps, traces = self._evenly(delays, traces)
            spool.append(shifted(traces, removed[0][part].ravel() / step_of(delays_ps)) if removed else traces)
        in_file = np.arange(width * height).reshape(width, height)
        in_file = (in_file if turned else in_file.T).ravel()
        if not (read := np.flatnonzero(np.concatenate(finite)[in_file])).size:
            raise InputError(f"Every trace of {array.name} holds NaN.")
        if lost := len(in_file) - len(read):
            self.contradictions.append(f"{lost} of its traces hold NaN, and are left out")
        grid, mirrored = self._grid(group, shape)
        positions = np.column_stack(np.divmod(read, shape[1]))
        sensing = SpotSensing.settled(shape, np.where(mirrored, np.subtract(shape, 1) - positions, positions))
        measurements = Measurements(sensing, spool.traces.take(in_file[read]).held_if_few())
        dataset = Dataset(self.name, measurements, excluded=lost, file_grid=grid, file_setup=TraceSetup(delays_ps))
        if restored := with_stored_readings(group.node, dataset, checksum):
            return restored
        if "mask scan" in group.text("type"):
            self.contradictions.append(
                "Its cube was reconstructed from a mask scan whose readings it does not hold, so the stated errors are "
                "too small. Open the scan for the true ones"
            )
        return dataset

    def _grid(self, group: Group, shape: Shape) -> tuple[PixelGrid | None, list[bool]]:
        """And whether the rows and the columns were scanned towards falling positions."""
        steps, starts = {}, {}
        for axis, count in zip("yx", shape, strict=True):
            step, low, high = (self._mm(group.length(name.format(axis))) for name in ("d{}", "{}min", "{}max"))
            if low is not None and high is not None and count > 1:
                # Writers differ on whether the last position is the maximum or one step before it.
                if step and not count - 1.01 < abs((high - low) / step) < count + 0.01:
                    self.contradictions.append(
                        f"Its {axis} runs from {low:g} to {high:g} mm, which is not {count} steps of {step:g} mm. "
                        "The step is used"
                    )
                step = step or (high - low) / (count - 1)
            steps[axis], starts[axis] = step or 0.0, low or 0.0
        mirrored = [steps[axis] < 0 for axis in "yx"]
        if not all(steps[axis] or count == 1 for axis, count in zip("yx", shape, strict=True)) or not any(
            steps.values()
        ):
            if group.length("d[xy]|[xy]max"):
                self._assume(NO_UNIT)
            return None, mirrored
        dx, dy = abs(steps["x"] or steps["y"]), abs(steps["y"] or steps["x"])
        y, x = (starts[axis] + min(steps[axis], 0) * (count - 1) for axis, count in zip("yx", shape, strict=True))
        plane: Literal["mask", "sample"] = "mask" if group.text("plane") == "mask" else "sample"
        return PixelGrid(shape, (x - dx / 2, y - dy / 2), (dx, dy), plane), mirrored

    def _fitting_axis(self, group: Group, samples: int) -> Floats:
        if not (array := _time_array(group)):
            raise InputError(f"Its measurement {group.name!r} has no time axis. Save one, as a dataset named time.")
        delays = array.read(MAX_CUBE_VALUES).astype(float).ravel()
        if len(delays) == samples:
            return delays
        clash = (
            f"Its time axis has {len(delays)} delays, from {delays[0]:g} to {delays[-1]:g} ps, but each trace has "
            f"{samples} samples"
        )
        ways = {"start": "the samples are its first delays", "span": "the samples are spread over all of it"}
        if not (way := self.options.time_axis):
            doubt = ". ".join(["The file contradicts itself", *self.contradictions, clash])
            raise AmbiguityError(OpenChoice("time_axis", f"{doubt}.", ways))
        self.contradictions.append(f"{clash}. As chosen, {ways[way]}")
        return np.linspace(
            delays[0], delays[-1] if way == "span" else delays[0] + step_of(delays) * (samples - 1), samples
        )

    def _evenly(self, delays: Floats, values: np.ndarray) -> tuple[Floats, np.ndarray]:
        """On a time axis in picoseconds that rises in even steps."""
        if len(delays) < MIN_SAMPLES or not _is_monotonic(delays):
            raise InputError(f"Its time axis must have {MIN_SAMPLES} or more delays, each beyond the one before.")
        if delays[0] > delays[-1]:
            delays, values = delays[::-1], values[..., ::-1]
        if step_of(delays) < _SECONDS:
            self.contradictions.append("Its time axis is in seconds instead of picoseconds, and was read so")
            delays = delays * 1e12
        even = np.linspace(delays[0], delays[-1], len(delays))
        if np.abs(even - delays).max() <= _UNEVEN * step_of(delays):
            return (delays if np.allclose(even, delays, rtol=0, atol=1e-9) else even), values
        self.contradictions.append("Its time axis has uneven steps, so the traces were interpolated")
        return even, resampled(values, delays, even)

    def _arrangement(self, group: Group, has_reference: bool) -> Literal["reflection", "transmission"] | None:
        mode = group.text("mode").lower()
        if "refl" in mode:
            return "reflection"
        if "trans" not in mode and has_reference:
            self._assume(
                OpenChoice("arrangement", "It names no mode. Unless one is set, it is transmission.", ARRANGEMENTS)
            )
        return "transmission" if "trans" in mode or has_reference else None

    def _thickness_mm(self, group: Group) -> float | None:
        length = group.length("(sample)?thickness")
        if length and not length[1]:
            self.contradictions.append(f"Its thickness, {length[0]:g}, has no unit and is not used")
        return length[0] * length[1] if length and length[1] and length[0] > 0 else None

    def _unit(self, length: Length) -> float | None:
        return length[1] or MILLIMETRES.get(self.options.position_unit or "")

    def _mm(self, length: Length | None) -> float | None:
        return length[0] * unit if length and (unit := self._unit(length)) else None

    def _assume(self, choice: OpenChoice) -> None:
        self.assumed.setdefault(choice.option, choice)


def _time_array(group: Group) -> GroupArray | None:
    vectors = [array for array in group.datasets if prod(array.shape) == max(array.shape)]
    named = next((array for array in vectors if _TIME.match(array.name)), None)
    return named or (vectors[0] if vectors and len(group.datasets) > 1 and _is_monotonic(vectors[0].read()) else None)


def _trace_arrays(group: Group) -> list[GroupArray]:
    times = _time_array(group)
    return [array for array in group.datasets if array is not times and len(array.shape) <= 3]


def _is_reference(name: str) -> bool:
    return bool(_REFERENCE.search(name) or _OPEN_BEAM.search(name)) or name == "ds2"


def _is_monotonic(values: np.ndarray) -> bool:
    steps = np.diff(values.ravel().astype(float))
    return bool(np.isfinite(values).all() and (np.all(steps > 0) or np.all(steps < 0)))
