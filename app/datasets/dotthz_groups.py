"""One measurement of a dotTHz file, however loosely it follows the format: its metadata and its named datasets."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from maskraster.app.common.formatting import printable
from maskraster.app.common.numerals import parse_numeral
from maskraster.app.datasets.array_files import StoredArray, own_members, stored_hdf5
from maskraster.app.datasets.columns import MILLIMETRES, column_of, name_and_unit

if TYPE_CHECKING:
    import h5py

_NUMBER = r"[-+]?\d+(?:\.\d+)?"
_PLACE_IN_NAME = re.compile(rf"(?<![a-z])([xy])\s*[=:_]?\s*({_NUMBER})\s*(mm|[uµμ]m)?", re.IGNORECASE)
Length = tuple[float, float | None]
"""A number, and the millimetres in its unit if it has one."""


@dataclass(frozen=True)
class GroupArray(StoredArray):
    node: h5py.Dataset
    """For reading a part."""


@dataclass(frozen=True)
class Group:
    name: str
    node: h5py.Group

    @cached_property
    def attributes(self) -> dict[str, str]:
        return {str(name): _text(value) for name, value in self.node.attrs.items()}

    @cached_property
    def metadata(self) -> dict[str, str]:
        """md1, md2 and so on under their described names, and every other attribute under its own."""
        names = self._described("md")
        described = {name: self.attributes.get(f"md{number}", "") for number, name in names.items()}
        return {name: text for name, text in (self.attributes | described).items() if text}

    @cached_property
    def datasets(self) -> list[GroupArray]:
        """Under their described names, in the order of their numbers. Empty ones are left out."""
        import h5py

        names, own = self._described("ds"), sorted(own_members(self.node), key=natural_order)
        found = []
        for key in own:
            if isinstance(node := self.node[key], h5py.Dataset):
                number = re.fullmatch(r"ds(\d+)", key, re.IGNORECASE)
                array = stored_hdf5(names.get(int(number[1]), key) if number else key, node)
                found.append(GroupArray(**vars(array), node=node))
        return [array for array in found if array.numeric and 0 not in array.shape and array.shape]

    def missing_datasets(self) -> list[str]:
        """Those that are described, but absent or empty."""
        return [name for name in self._described("ds").values() if name not in {each.name for each in self.datasets}]

    def text(self, name: str) -> str:
        return next((text for key, text in self.metadata.items() if name_and_unit(key)[-1][0] == name), "")

    def length(self, pattern: str) -> Length | None:
        """The first number whose name, in lower case and without spaces or unit, matches."""
        for key, text in self.metadata.items():
            for name, unit in name_and_unit(key):
                if re.fullmatch(pattern, name) and (found := _length(text, unit)):
                    return found
        return None

    def place(self) -> tuple[Length | None, Length | None]:
        """x and y: from the metadata, the coordinates or the group's name."""
        found: dict[str, Length | None] = {}
        for key, text in self.metadata.items():
            if (column := column_of(key)).role in ("x", "y"):
                found.setdefault(column.role, _length(text, column.unit))
        if not found and (along := self.length("(stage|scan)?(position|pos)|distance")):
            found["x"] = along
        if not found:
            numbers = re.findall(rf"{_NUMBER}(?:e[-+]?\d+)?", self.text("coordinates"))
            found = {axis: (float(number), None) for axis, number in zip("xy", numbers, strict=False)}
        if not found:
            found = {axis.lower(): _length(number, unit) for axis, number, unit in _PLACE_IN_NAME.findall(self.name)}
        return found.get("x"), found.get("y")

    def _described(self, kind: str) -> dict[int, str]:
        """Some writers put the number before the name, as in "ds2:Ref"."""
        entries = self.attributes.get(f"{kind}Description", "").split(",")
        names = (re.sub(rf"^\s*{kind}\d+\s*:", "", entry).strip() for entry in entries)
        return {number: name for number, name in enumerate(names, 1) if name}


def groups_of(root: h5py.File) -> list[Group]:
    """The measurements that hold data, with the numbers in their names rising."""
    import h5py

    names = sorted(own_members(root), key=natural_order)
    groups = (Group(printable(name), node) for name in names if isinstance(node := root[name], h5py.Group))
    return [group for group in groups if group.datasets]


def natural_order(name: str) -> list[Any]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,18})", name))]


def _text(value: Any) -> str:
    """Writers wrap strings and numbers in arrays of one, and store an empty attribute as one without a shape."""
    if getattr(value, "shape", ()) is None:
        return ""
    parts = (part.decode(errors="replace") if isinstance(part, bytes) else str(part) for part in np.ravel(value)[:100])
    return printable(", ".join(parts)).strip()


def _length(text: str, unit: str) -> Length | None:
    """The unit may also follow the number."""
    number, own_unit = re.fullmatch(r"(.*?)\s*([a-zµμ]*)", text.lower(), re.DOTALL).groups()  # type: ignore[union-attr]
    if not (number and (numeral := parse_numeral(number)) and np.isfinite(numeral.value)):
        return None
    return numeral.value, MILLIMETRES.get((own_unit or unit).lower().replace("µ", "μ"))
