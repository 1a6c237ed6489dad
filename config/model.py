"""The base of every settings model, and validation with messages an operator can act on."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from maskraster.config.errors import UserError


class Model(BaseModel):
    """Frozen, and strict about unknown keys so that a misspelt setting is never ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


def validated[M: BaseModel](model: type[M], settings: Mapping[str, Any], where: str) -> M:
    """The model for these settings, or a `UserError` that names each wrong one. `where` starts the message."""
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        # A setting of several types has one fault for each of them.
        told: dict[str, list[str]] = {}
        for fault in error.errors():
            name = ".".join(str(part) for part in fault["loc"] if not re.search(r"^constrained-|\[", str(part)))
            told[name] = [*told[name], _reason(fault)] if name in told else [_explain(model, name, fault)]
        raise UserError(f"{where}: " + "; ".join(" or ".join(ways) for ways in told.values()) + ".") from None


def changed[M: BaseModel](settings: M, where: str = "Settings", /, **changes: Any) -> M:
    """A validated copy with some fields replaced."""
    return validated(type(settings), dict(settings) | changes, where)


def _explain(model: type[BaseModel], name: str, fault: Mapping[str, Any]) -> str:
    if fault["type"] == "missing":
        return f"{name} is missing"
    if fault["type"] == "extra_forbidden":
        similar = get_close_matches(str(fault["loc"][-1]).lower(), _setting_names(model), n=1)
        return f"{name} is not a setting" + (f" (did you mean {similar[0]}?)" if similar else "")
    reason = _reason(fault)
    if isinstance(fault["input"], Mapping):
        return f"{name}: {reason}" if name else reason
    return f"{name} is {fault['input']!r}, but {reason}"


def _reason(fault: Mapping[str, Any]) -> str:
    return fault["msg"].removeprefix("Value error, ").replace("Input should", "it should").split(", unable to")[0]


def _setting_names(model: type[BaseModel]) -> list[str]:
    schema = model.model_json_schema()
    return [name for part in (schema, *schema.get("$defs", {}).values()) for name in part.get("properties", ())]
