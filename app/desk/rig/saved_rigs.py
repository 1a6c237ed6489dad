"""The rigs to choose from: the presets, and those that the operator has saved."""

from pathlib import Path

from maskraster.app.common.atomic import replacing
from maskraster.app.common.file_names import file_stem, made_folder
from maskraster.app.common.home import home_folder
from maskraster.app.files.rigs import preset_names, rig_path, save_rig
from maskraster.config.rig import Rig


def rig_choices() -> dict[str, str]:
    """A caption for each name or path that `load_rig` takes."""
    saved = {str(path): path.stem for path in sorted((home_folder() / "rigs").glob("*.toml"))}
    return saved | {name: f"Preset: {name}" for name in preset_names()}


def store_rig(rig: Rig, source: str, as_copy: bool = False) -> Path:
    """Write over `source`, unless it is a preset or a copy is wanted. A copy keeps the comments of its source."""
    path = rig_path(source)
    if as_copy or source in preset_names():
        folder, stem = made_folder(home_folder() / "rigs"), file_stem(rig.name) or "rig"
        names = (f"{stem}-{number}.toml" if number > 1 else f"{stem}.toml" for number in range(1, 10**6))
        original, path = path, next(folder / name for name in names if not (folder / name).exists())
        with replacing(path) as partial:
            partial.write_bytes(original.read_bytes())
    save_rig(rig, path)
    return path
