"""`maskraster simulate`."""

import time
from typing import Annotated

import typer


def simulate(
    rig: Annotated[str, typer.Option(metavar="FILE|PRESET", help="The rig whose instruments to play.")] = "simulated",
    scene: Annotated[str | None, typer.Option(metavar="NAME|PICTURE", help="The sample.")] = None,
    speed: Annotated[float, typer.Option(metavar="1", help="Bench seconds per real second.")] = 1.0,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Of the noise.")] = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65500, help="The first TCP port. 0 takes any that are free.")
    ] = 0,
) -> None:
    """Serve emulators of a rig's instruments to any program on this computer, until Ctrl-C."""
    import tomlkit

    from maskraster.app.files.rigs import dry_run_of, load_rig, plate_of, with_simulation
    from maskraster.drivers.catalogue import checked_settings
    from maskraster.simulators.rig import SimulatedRig
    from maskraster.simulators.scenes import load_scene

    played = with_simulation(dry_run_of(load_rig(rig)), scene=scene, speed=speed, seed=seed)
    assert played.simulation
    checked_settings("stage", played.stage)
    checked_settings("detector", played.detector)
    with SimulatedRig(played, plate_of(played).cells, load_scene(played.simulation.scene), first_port=port) as served:
        tables = served.rig.model_dump(mode="json", include={"stage", "detector", "settings"}, exclude_none=True)
        tables = {name: table for name, table in tables.items() if table}
        typer.echo(f"# These tables lead a rig file to the emulators.\n{tomlkit.dumps(tables)}")
        try:
            typer.echo("# Serving. Press Ctrl-C to stop.")
            while True:
                time.sleep(0.2)
        except KeyboardInterrupt:
            return
