"""Settings as people type them: text, times, names and lists of numbers."""

import re
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, NonNegativeFloat, PositiveFloat

MAX_LISTED = 10_000
_NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,3})?"

Text = Annotated[str, AfterValidator(lambda typed: typed.encode(errors="replace").decode())]
"""A terminal that is not set to UTF-8 hands over bytes that no file format can hold as text. They become "?"."""


def _seconds(typed: Any) -> Any:
    if not isinstance(typed, str):
        return typed
    if not (parts := re.fullmatch(r"(\d+(?:[.,]\d+)?)(s|min|m|h|)", typed.replace(" ", "").lower())):
        raise ValueError("it should be a time such as 90s, 20min or 2h")
    return float(parts[1].replace(",", ".")) * {"min": 60, "m": 60, "h": 3600}.get(parts[2], 1)


Seconds = Annotated[PositiveFloat, BeforeValidator(_seconds)]
Wait = Annotated[NonNegativeFloat, BeforeValidator(_seconds)]


def _name(typed: Any) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name := str(typed).strip().lower()):
        raise ValueError("a name should begin with a letter, and have only the letters a to z, digits and _")
    return name


Name = Annotated[str, BeforeValidator(_name)]
"""It can head a column, and name a field of a NeXus file."""


def number_or_text(typed: Any) -> Any:
    """A number with either decimal mark as a float, and anything else as it is. 007 is a label, and stays text."""
    text = typed.strip().lower().replace("−", "-") if isinstance(typed, str) else ""
    return float(text.replace(",", ".")) if re.fullmatch(rf"(?!0\d){_NUMBER}", text) else typed


Number = Annotated[float, BeforeValidator(number_or_text)]


def _numbers(typed: Any) -> Any:
    """From "90 95 100", "90, 95, 100" or "0,5; 1,5", in which FROM:TO:STEP stands for several."""
    if not isinstance(typed, str):
        return typed.tolist() if hasattr(typed, "tolist") else typed
    text = re.sub(r"\s*:\s*", ":", typed.strip().lower().replace("−", "-"))
    if re.fullmatch(r"[-+]?\d+,\d+", text):
        raise ValueError("that could be one number or two; write a decimal point, or a space between two numbers")
    commas_separate = "." in text or not re.search(r"[\s;:]", text)
    words = re.split(r"[\s;,]+" if commas_separate else r",?[\s;]+", text.rstrip(",;"))
    numbers: list[float] = []
    for word in filter(None, words):
        if not re.fullmatch(rf"{_NUMBER}(:{_NUMBER}:{_NUMBER})?", word):
            raise ValueError(f"{word!r} should be a number without a unit, or FROM:TO:STEP")
        first, *rest = (Decimal(part.replace(",", ".")) for part in word.split(":"))
        last, step = rest or (first, Decimal(1))
        if not step or len(numbers) + abs((last - first) / step) >= MAX_LISTED:
            raise ValueError(f"it should have at most {MAX_LISTED:,} values, so choose a larger step")
        step = abs(step).copy_sign(last - first)
        numbers += [float(first + step * index) for index in range(int((last - first) / step) + 1)]
    return numbers


Numbers = Annotated[tuple[float, ...], BeforeValidator(_numbers)]


def _pairs(typed: Any) -> Any:
    """From "humidity=40; operator=AB", or a list of such parts."""
    if not isinstance(typed, str | list):
        return typed
    pairs: dict[str, str] = {}
    for part in filter(str.strip, re.split(r"[;\n]", typed) if isinstance(typed, str) else typed):
        name, equals, value = (piece.strip() for piece in part.partition("="))
        if not equals or not value:
            raise ValueError(f"{part.strip()!r} should have the form NAME=VALUE")
        if name.lower() in pairs:
            raise ValueError(f"it gives {name} twice")
        pairs[name.lower()] = value
    return pairs


Pairs = BeforeValidator(_pairs)


def _moment(typed: Any) -> str:
    text = typed.isoformat() if isinstance(typed, datetime | time) else str(typed).strip()
    try:
        if of_a_day := re.fullmatch(r"(\d{1,2})[:.](\d\d)(?::(\d\d))?", text):
            hour, minute, second = map(int, of_a_day.groups("0"))
            return time(hour, minute, second).isoformat().removesuffix(":00")
        return datetime.fromisoformat(re.sub(r" (\d:)", r" 0\1", text)).astimezone().isoformat(timespec="seconds")
    except ValueError, OverflowError, OSError:
        raise ValueError("it should be a time of day such as 22:00, or a date and a time: 2027-03-14 06:30") from None


Moment = Annotated[str, BeforeValidator(_moment)]
"""A time of day, or a date and time in ISO 8601 with its time zone."""


def moment_of(moment: str, now: datetime) -> datetime:
    """A time of day means the next time that the computer's clock shows it."""
    if "T" in moment:
        return datetime.fromisoformat(moment)
    today = datetime.combine(now.astimezone().date(), time.fromisoformat(moment))
    return (today if today.astimezone() > now else today + timedelta(days=1)).astimezone()
