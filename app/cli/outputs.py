"""Keeps a command's output from replacing its input."""

from pathlib import Path

from maskraster.config.errors import UserError


def refuse_to_overwrite(output: Path, *inputs: Path | None) -> None:
    if output.exists() and any(source and source.exists() and output.samefile(source) for source in inputs):
        raise UserError(f"{output} is an input of this command. Choose another name for the output.")
