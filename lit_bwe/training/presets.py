"""The configs that ship with the package."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

from lit_bwe.errors import UserError, unknown
from lit_bwe.files import read_yaml

PRESETS = Path(__file__).parents[1] / "configs"


def find_config(name_or_file: str, folder: Path = PRESETS, kind: str = "preset") -> Path:
    """A file of that name wins over one that ships in `folder`."""
    path, shipped = Path(name_or_file).expanduser(), presets(folder)
    if path.is_file():
        return path
    if name_or_file in shipped:
        return shipped[name_or_file]
    if path.suffix in (".yaml", ".yml", ".json") or len(path.parts) > 1:
        raise UserError(f"there is no config file {path}; the {kind}s are {', '.join(shipped)}")
    raise unknown(kind, name_or_file, shipped)


def config_layers(*names_or_files: str) -> list[dict[str, Any]]:
    """The content of each config, after that of the preset which it names under `extends`."""
    layers: list[dict[str, Any]] = []
    for path in map(find_config, names_or_files):
        config = read_yaml(path)
        if not isinstance(config, dict):
            raise UserError(f"{path} is not a config: it needs sections such as `model:` and `data:`")
        if "extends" in config:
            base = str(config.pop("extends"))
            if base not in presets():
                raise unknown("preset", base, presets())
            layers += config_layers(str(presets()[base]))
        _drop_empty_sections(config, yaml.compose(path.read_bytes(), yaml.SafeLoader), layers, top=True)
        layers.append(config)
    return layers


def _drop_empty_sections(config: dict, node: Any, earlier: list[dict], top: bool = False) -> None:
    """YAML reads a heading with nothing under it as null, which would wipe the section. `null` itself still does."""
    nodes = {key.value: value for key, value in node.value}
    for key in [key for key in config if key in nodes]:
        sections = [layer[key] for layer in earlier if isinstance(layer.get(key), dict | list)]
        if isinstance(config[key], dict):
            _drop_empty_sections(config[key], nodes[key], [each for each in sections if isinstance(each, dict)])
        blank = config[key] is None and not nodes[key].value
        if (blank and sections) or ((top or key == "init_args") and config[key] in (None, {})):
            del config[key]


@cache
def presets(folder: Path = PRESETS) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}
