"""The commands that rename, annotate and put away scans."""

from pathlib import Path
from typing import Annotated

import typer

from maskraster.config.errors import UserError


def edit(
    file: Annotated[Path, typer.Argument(metavar="RUN.scan")],
    sample: Annotated[str | None, typer.Option(metavar="TEXT", help="The sample's new name.")] = None,
    notes: Annotated[str | None, typer.Option(metavar="TEXT", help="Replaces the notes.")] = None,
) -> None:
    """Rename a scan's sample, or replace its notes."""
    from maskraster.app.files.housekeeping import edit_scan

    if sample is None and notes is None:
        raise UserError("Say what to change, with --sample or --notes.")
    typer.echo(f"Wrote {edit_scan(file, sample=sample, notes=notes)}.", err=True)


def bin(
    files: Annotated[list[Path], typer.Argument(metavar="RUN.scan...")],
    restore: Annotated[bool, typer.Option("--restore", help="Take them out of the bin again.")] = False,
) -> None:
    """Move scans into the folder binned-scans beside them."""
    from maskraster.app.files.housekeeping import bin_scan, restore_scan

    for file in files:
        typer.echo(f"Moved {file} to {(restore_scan if restore else bin_scan)(file)}.", err=True)
