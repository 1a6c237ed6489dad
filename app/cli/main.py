"""The `maskraster` command. Each command imports what it needs when it runs, so that help comes at once."""

import io
import logging
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from maskraster.app.cli import (
    analysis,
    calibrate,
    check,
    hand,
    housekeeping,
    images,
    plates,
    scanning,
    series,
    simulate,
)

app = typer.Typer(
    help="Single-pixel millimetre-wave and terahertz imaging. With no command, or with a file, the console opens.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.command()
def console(
    file: Annotated[Path | None, typer.Argument(help="A scan, or another program's file, to open.")] = None,
) -> None:
    """Open the console."""
    from maskraster.app.gui.launch import run

    raise typer.Exit(run(file))


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"maskraster {version('maskraster')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


for command in (
    scanning.scan,
    scanning.resume,
    hand.hand,
    images.reconstruct,
    images.report,
    series.series,
    analysis.measure,
    analysis.material,
    images.export,
    images.info,
    housekeeping.edit,
    housekeeping.bin,
    plates.mask,
    plates.plan,
    check.check,
    simulate.simulate,
):
    app.command()(command)
app.add_typer(calibrate.calibrate, name="calibrate")


def main() -> None:
    # The matrices are small, so further BLAS threads only spin, and take the processor from the scan.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it takes only one code page's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings = logging.StreamHandler()
    warnings.setFormatter(logging.Formatter("Warning: %(message)s"))
    logging.getLogger("maskraster.app").addHandler(warnings)
    words = sys.argv[1:]
    if not words or (Path(words[0]).suffix and not words[0].startswith("-")):  # no command has a dot
        words.insert(0, "console")
    try:
        app(words, prog_name="maskraster")
    except Exception as error:
        from maskraster.app.mistakes import MISTAKES

        if not isinstance(error, MISTAKES):
            raise
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
