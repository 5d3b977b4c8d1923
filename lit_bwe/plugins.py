"""Models and channels from a user's own files. Only the user names those files, never a checkpoint."""

import json
import os
import shlex
import sys
import traceback
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from lit_bwe.errors import UserError

if TYPE_CHECKING:
    from lit_bwe.channels.base import Channel

VARIABLE = "LIT_BWE_PLUGINS"  # a JSON list of what was loaded, which every child process inherits


def load(source: str | Path) -> ModuleType:
    """Imports a .py file, a package's folder or a module by name, for this process and those that it starts."""
    path = Path(source).expanduser()
    if path.suffix != ".py" and not path.is_absolute() and all(map(str.isidentifier, str(source).split("."))):
        name = str(source)
    elif (path.suffix == ".py" and path.is_file()) or (path / "__init__.py").is_file():
        name = os.path.abspath(path)  # noqa: PTH100 (a link keeps its own name)
    else:
        raise UserError(f"there is no plugin {source}; give a .py file or the name of a module")
    module = _import(name)
    os.environ[VARIABLE] = json.dumps(list(dict.fromkeys([*sources(), name])))
    return module


def sources() -> list[str]:
    """What this process or a parent of it has loaded, as `--plugin` takes it."""
    return json.loads(os.environ.get(VARIABLE, "[]"))


def command(*words: str | Path) -> str:
    """A command line for the user to copy, with the plugins that it needs."""
    return shlex.join([*map(str, words), *(f"--plugin={source}" for source in sources())])


def modules() -> list[ModuleType]:
    return [sys.modules.get(_module_name(source)) or _import(source) for source in sources()]


def channels() -> list["Channel"]:
    """Those that installed packages offer, and those that loaded modules hold in a variable or a list."""
    from lit_bwe.channels.base import Channel

    values = [value for module in modules() for value in vars(module).values()]
    values += [item for value in values if isinstance(value, list | tuple) for item in value]
    found: dict[str, Channel] = {}
    for channel in [*_installed_channels(tuple(sys.path)), *values]:
        if isinstance(channel, Channel) and found.setdefault(channel.label, channel) != channel:
            raise UserError(f"two plugin channels have the label {channel.label!r}; rename one")
    return list(found.values())


@cache
def _installed_channels(search_path: tuple[str, ...]) -> list["Channel"]:
    """Reading every package's metadata is slow, and the answer changes only with the search path."""
    return [entry.load() for entry in entry_points(group="lit_bwe.channels")]


def _module_name(source: str) -> str:
    return Path(source).stem if Path(source).is_absolute() else source


def _import(source: str) -> ModuleType:
    path, name = Path(source), _module_name(source)
    folder = path.parent if path.is_absolute() else Path.cwd()
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that the files beside a plugin hide no installed package
    invalidate_caches()
    if path.is_absolute():
        spec = None if "." in name else find_spec(name)
        file = path / "__init__.py" if path.is_dir() else path
        if not (spec and spec.has_location and file.samefile(str(spec.origin))):
            raise UserError(f"rename the plugin {path}: its name is taken by another module, or has a dot in it")
    try:
        return import_module(name)
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        place = "".join(f" ({Path(frame.filename).name}, line {frame.lineno})" for frame in frames[:1])
        raise UserError(f"cannot import the plugin {source}: {type(error).__name__}: {error}{place}") from error
