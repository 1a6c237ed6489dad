"""A file that leaves a choice open, and the operator's answers so far."""

from dataclasses import dataclass
from pathlib import Path

from maskraster.app.datasets.options import FileOptions, OpenChoice
from maskraster.config.model import changed

Answer = tuple[str, str]
"""An option and its value."""


@dataclass(frozen=True)
class Opening:
    path: Path
    options: FileOptions
    choice: OpenChoice

    @property
    def answers(self) -> dict[Answer, str]:
        """Each with its caption."""
        return {
            (choice.option, value): f"{value}: {meaning}" if meaning else value
            for choice in self._choices
            for value, meaning in choice.answers.items()
        }

    @property
    def takes_a_file(self) -> bool:
        return any(choice.option == "patterns" and choice.other for choice in self._choices)

    def answered(self, answer: Answer | str) -> FileOptions:
        """For one of `answers`, or for typed text. Raises `UserError` if that is no such value."""
        option, value = answer if isinstance(answer, tuple) else (self.choice.option, answer)
        return changed(self.options, "The answer", **{option: value})

    @property
    def _choices(self) -> list[OpenChoice]:
        return [choice for choice in (self.choice, self.choice.instead) if choice]
