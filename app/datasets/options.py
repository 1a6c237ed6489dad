"""What a file may leave open, and the options that settle it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PositiveInt

from maskraster.app.common.formatting import listed, one_line
from maskraster.config.errors import UserError
from maskraster.config.model import Model

_MOST_LISTED = 8


def _sides(typed: Any) -> Any:
    if isinstance(typed, str) and len(typed := re.split(r"\s*[x×*,]\s*", typed.strip().lower())) != 2:
        raise ValueError("it should be rows and columns, such as 32x64")
    return typed


def _lower(typed: Any) -> Any:
    return typed.strip().lower().replace("µ", "u").replace("μ", "u") if isinstance(typed, str) else typed


Word = BeforeValidator(_lower)
Name = Annotated[str, BeforeValidator(str)]


class FileOptions(Model):
    """How to read another program's file. Each is needed only where the file itself does not tell."""

    mode: Annotated[Literal["raster", "mask"], Word] | None = None
    """Whether the positions in a table are those of a focused spot or of a plate."""
    columns: Annotated[tuple[str, ...], BeforeValidator(lambda v: v.split(",") if isinstance(v, str) else v)] | None = (
        None
    )
    """Headings for all columns in their order, in the place of the file's own."""
    channel: Name | None = None
    """The column, array or trace that holds the readings, by its name or its number from 1."""
    position_unit: Annotated[Literal["mm", "um", "cm", "m", "in"], Word] | None = None
    """Of positions that have none."""
    patterns: Name | None = None
    """A file of patterns, the name of their array, or hadamard, walsh or walsh-2d."""
    shape: Annotated[tuple[PositiveInt, PositiveInt], BeforeValidator(_sides)] | None = None
    """The image's rows and columns."""
    coding: Annotated[Literal["signed", "on-off", "pairs", "halves"], Word] | None = None
    """How the patterns were shown."""
    sheet: Name | None = None
    """Of a workbook."""
    measurement: Name | None = None
    """Of a dotTHz file. `all` lays them side by side."""
    reference_trace: Name | None = None
    """Which trace of a dotTHz measurement is the reference."""
    time_axis: Annotated[Literal["start", "span"], Word] | None = None
    """Which delays belong to traces that have fewer samples than their time axis."""


@dataclass(frozen=True)
class OpenChoice:
    """A choice that only the user can make. As text it names the option that makes it."""

    option: str
    question: str
    answers: Mapping[str, str]
    """Each value with its meaning, which may be empty."""
    other: str = ""
    """What else may be typed, such as "ROWSxCOLS"."""
    hint: str = ""
    """A further sentence for the command line."""
    instead: OpenChoice | None = None
    """Another choice that would settle the matter too."""

    @classmethod
    def among(cls, option: str, question: str, names: Iterable[str]) -> OpenChoice:
        """Names that are not all different go by their numbers."""
        names = [one_line(name, 80) for name in names]
        if len({name.casefold() for name in names} - {""}) == len(names):
            return cls(option, question, dict.fromkeys(names, ""))
        return cls(option, question, {str(number): name for number, name in enumerate(names, 1)})

    def __str__(self) -> str:
        def typed(value: str, meaning: str) -> str:
            value = value if re.fullmatch(r"[\w.:/-]+", value) else f'"{value}"'
            return f"{value} ({meaning})" if meaning else value

        ways = [typed(*answer) for answer in self.answers.items()]
        if len(ways) > _MOST_LISTED:
            ways[_MOST_LISTED - 1 :] = [f"one of {len(ways) - _MOST_LISTED + 1} more"]
        ways += [f"another {self.other}" if ways else self.other] * bool(self.other)
        return f"{self.question} Give --{self.option.replace('_', '-')} {listed(ways, 'or')}. {self.hint}".strip()


class AmbiguityError(UserError):
    """The work cannot go on until `choice` is made."""

    def __init__(self, choice: OpenChoice, path: Path | None = None) -> None:
        super().__init__(f"{path}: {choice}" if path else str(choice))
        self.choice = choice


def number_among(names: list[str], wanted: str, option: str) -> int:
    """Where the name that an option gives stands, from 0. It may also give the number, from 1."""
    for spelt in (str, lambda name: one_line(name, 80).casefold()):
        if len(found := [index for index, name in enumerate(names) if spelt(name) == spelt(wanted)]) == 1:
            return found[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    question = f"There is no {option.replace('_', ' ')} named {one_line(wanted, 80)!r}."
    raise AmbiguityError(OpenChoice.among(option, question, names))
