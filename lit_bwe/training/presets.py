"""The configs that ship with the package."""

from functools import cache
from pathlib import Path
from typing import Any

from lit_bwe.errors import UserError, unknown
from lit_bwe.files import read_yaml

PRESETS = Path(__file__).parents[1] / "configs"


def find_config(name_or_file: str) -> Path:
    """A file of that name wins over a preset."""
    path = Path(name_or_file).expanduser()
    if path.is_file():
        return path
    if name_or_file in presets():
        return presets()[name_or_file]
    if path.suffix in (".yaml", ".yml", ".json") or len(path.parts) > 1:
        raise UserError(f"there is no config file {path}; the presets are {', '.join(presets())}")
    raise unknown("preset", name_or_file, presets())


def config_layers(name_or_file: str) -> list[dict[str, Any]]:
    """A config's content, after that of the preset which it names under `extends`."""
    path = find_config(name_or_file)
    config = read_yaml(path)
    if not isinstance(config, dict):
        raise UserError(f"{path} is not a config: it needs sections such as `model:` and `data:`")
    if "extends" not in config:
        return [config]
    base = str(config.pop("extends"))
    if base not in presets():
        raise unknown("preset", base, presets())
    return [*config_layers(str(presets()[base])), config]


@cache
def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PRESETS.glob("*.yaml"))}
