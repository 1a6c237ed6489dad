"""The commands about plates and their positions."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from maskraster.app.cli.scanning import Order
from maskraster.config.errors import UserError


def mask(
    rows: Annotated[int, typer.Argument(help="The image has ROWS x (ROWS + 2) pixels: 41, 59, 31, 63, 101 ...")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="PLATE.csv|.png|.svg|.dxf")],
    folding: Annotated[Literal["diagonal", "helical"], typer.Option(help="How the sequence is laid out.")] = "diagonal",
    snr: Annotated[
        float | None,
        typer.Option(metavar="DB", help="Design it, in any size, for scenes that give an S-matrix this SNR."),
    ] = None,
    one_piece: Annotated[bool, typer.Option("--one-piece", help="With --snr: join all metal to the frame.")] = False,
    pitch: Annotated[float, typer.Option(metavar="MM", help="The size of one cell.")] = 1.24,
) -> None:
    """Write a plate, as a table or as a drawing to have it made."""
    from maskraster.app.export.plates import save_plate
    from maskraster.recon.plates import make_plate

    if snr is None and one_piece:
        raise UserError("An S-matrix plate cannot be made in one piece. Give --snr, to design one that can.")
    if snr is None:
        save_plate(plate := make_plate(rows, folding), output, pitch)
    else:
        from maskraster.app.calibration.plate_offer import offer_plate

        if folding != "diagonal":
            raise UserError("A designed plate repeats a tile, and has no helical folding. Leave --folding out.")
        offer = offer_plate(rows, snr, one_piece)
        save_plate(plate := offer.plate, output, pitch)
        typer.echo("\n".join(f"{name}: {text}." for name, text in offer.facts.items()), err=True)
    height_mm, width_mm = (cells * pitch for cells in plate.cells.shape)
    down_mm, across_mm = ((cells - 1) * pitch for cells in plate.shape)
    typer.echo(
        f"Wrote {output}: {width_mm:.1f} x {height_mm:.1f} mm, needing {across_mm:.1f} x {down_mm:.1f} mm of travel.",
        err=True,
    )


def plan(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="POSITIONS.csv")],
    plate: Annotated[Path | None, typer.Option(metavar="PLATE.csv", help="Default: the rig's, or 41 x 43.")] = None,
    readings: Annotated[str, typer.Option(metavar="353|20%|3x", help="A count, a share or full passes.")] = "20%",
    order: Order = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Of the random order.")] = 0,
    rig: Annotated[str | None, typer.Option(metavar="FILE|PRESET", help="Add this rig's stage positions.")] = None,
) -> None:
    """Write the positions of a scan, for other software to visit."""
    from maskraster.app.acquisition.positions import positions_for
    from maskraster.app.common.access import refuse_to_overwrite
    from maskraster.app.export.tables import save_positions
    from maskraster.app.files.rigs import load_rig

    refuse_to_overwrite(output, plate)
    loaded = load_rig(rig) if rig else None
    positions = positions_for(readings, plate, loaded, order or "progressive", seed)
    save_positions(positions, output, loaded)
    typer.echo(f"Wrote {len(positions)} positions to {output}.", err=True)
