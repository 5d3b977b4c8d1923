"""The configs that ship with the package."""

from pathlib import Path

from lit_bwe.errors import UserError, unknown

PRESETS = Path(__file__).parents[1] / "configs"


def find_config(name_or_file: str) -> Path:
    """A file of that name wins over a preset."""
    path = Path(name_or_file).expanduser()
    presets = {preset.stem: preset for preset in sorted(PRESETS.glob("*.yaml"))}
    if path.is_file():
        return path
    if name_or_file in presets:
        return presets[name_or_file]
    if path.suffix in (".yaml", ".yml", ".json") or len(path.parts) > 1:
        raise UserError(f"there is no config file {path}; the presets are {', '.join(presets)}")
    raise unknown("preset", name_or_file, presets)
