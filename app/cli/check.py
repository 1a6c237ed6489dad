"""`maskraster check`."""

from typing import Annotated

import typer

from maskraster.app.cli.scanning import Traffic

_COLOURS = {"ok": "green", "advice": "yellow", "problem": "red"}


def check(
    rig: Annotated[str | None, typer.Option(metavar="FILE|PRESET", help="Left out, only ports are listed.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check this rig against emulators.")] = False,
    traffic: Traffic = None,
) -> None:
    """List the ports, try a rig's instruments and say what to fix. Nothing moves."""
    from maskraster.app.common.formatting import printable
    from maskraster.app.files.rigs import dry_run_of, load_rig
    from maskraster.drivers.ports import list_ports
    from maskraster.drivers.traffic import logging_traffic

    loaded = load_rig(rig) if rig else None
    with logging_traffic(traffic):
        ports = list_ports()
        typer.echo("Ports on this computer:" if ports else "This computer has no serial ports or VISA resources.")
        for address, description in ports.items():
            typer.echo(printable(f"  {address:<24} {description}"))
        if loaded is None:
            typer.echo("Add --rig FILE to try a rig's instruments.")
            return
        from maskraster.app.acquisition.rig_check import check_rig

        typer.echo(f"\n{printable(loaded.name)}:")
        problems = 0
        for result in check_rig(dry_run_of(loaded) if dry_run else loaded):
            verdict = typer.style(f"{result.verdict:<8}", fg=_COLOURS[result.verdict])
            typer.echo(f"  {verdict} {result.subject:<9} {printable(result.text)}")
            problems += result.verdict == "problem"
    typer.echo(f"\n{problems} to fix before scanning." if problems else "\nReady to scan.")
    raise typer.Exit(1 if problems else 0)
