"""The settings of any model as the fields of a form, so that a new driver needs no dialog of its own."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel

from maskraster.app.common.formatting import quantity
from maskraster.drivers.lockin import CHOSEN_BY_SCANS

_UNITS = {
    "mm_s2": "mm/s²",
    "mm_s": "mm/s",
    "mm": "mm",
    "s": "s",
    "v": "V",
    "hz": "Hz",
    "db": "dB",
    "deg": "°",
    "ps": "ps",
}
_SPELLINGS = {"rs232": "RS-232", "visa": "VISA", "nplc": "NPLC", "x": "X", "y": "Y"}


@dataclass(frozen=True)
class Field:
    name: str
    caption: str
    tip: str
    kind: Literal["choice", "number", "pair", "text", "json"]
    options: dict[Any, str]
    default: Any
    required: bool

    @property
    def if_left_out(self) -> str:
        return "Automatic" if self.name in CHOSEN_BY_SCANS else "As it is"

    def text(self, value: Any) -> str:
        if value is None:
            return ""
        if self.kind == "json":
            return json.dumps(value)
        return f"{value:.10g}" if isinstance(value, float) else self.options.get(value, str(value))

    def parsed(self, text: str) -> Any:
        """Text that is not what the field takes is passed on as it is, for the model to refuse."""
        if self.kind == "text" or not text.strip():
            return text.strip() or None
        try:
            return json.loads(text) if self.kind == "json" else number_in(text)
        except ValueError:
            return text


def number_in(text: str) -> int | float | str | None:
    """Text that is no number is passed on as it is, for the model to refuse."""
    number = text.replace(",", ".").replace("−", "-").strip()
    try:
        return int(number) if number.lstrip("-").isdigit() else float(number)
    except ValueError:
        return text.strip() or None


@cache
def fields_of(model: type[BaseModel]) -> list[Field]:
    schema, fields = model.model_json_schema(), []
    steps = getattr(model, "CHOICES", {})
    for name, part in schema["properties"].items():
        kinds = [kind for kind in part.get("anyOf", [part]) if kind.get("type") != "null"]
        form = schema["$defs"][kinds[0]["$ref"].split("/")[-1]] if "$ref" in kinds[0] else kinds[0]
        options = (
            {True: "Yes", False: "No"} if form.get("type") == "boolean" else {x: str(x) for x in form.get("enum", ())}
        )
        caption, unit = _words_and_unit(name)
        if name in steps and not options:
            options = {step: quantity(step, unit) for step in steps[name][1]}
        elif unit:
            caption = f"{caption} ({unit})"
        kind: Any = {"number": "number", "integer": "number", "string": "text"}.get(form.get("type", ""), "json")
        pair = len(form.get("prefixItems", ())) == 2
        kind = "choice" if options else "pair" if pair else kind
        required = name in schema.get("required", ())
        fields.append(Field(name, caption, part.get("description", ""), kind, options, part.get("default"), required))
    return fields


def in_words(name: str, value: Any) -> str:
    """A setting with its value, such as "Time constant 3 ms"."""
    words, unit = _words_and_unit(name)
    if value is None:
        return f"{words} not set"
    if unit in ("s", "V") and isinstance(value, float):
        return f"{words} {quantity(value, unit)}"
    return f"{words} {value} {unit}".strip()


def _words_and_unit(name: str) -> tuple[str, str]:
    ending = next((ending for ending in _UNITS if name.endswith(f"_{ending}")), None)
    words = " ".join(_SPELLINGS.get(word, word) for word in name.removesuffix(f"_{ending}").split("_"))
    return words[0].upper() + words[1:], _UNITS[ending] if ending else ""
