"""The names by which checkpoints refer to models: those of installed models, and of classes that are imported."""

import sys
from collections.abc import Iterator
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from lit_bwe import plugins
from lit_bwe.errors import UserError
from lit_bwe.models.base import Model

GROUP = "lit_bwe.models"
BUILT_IN = {
    "amrconvnet": "lit_bwe.models.amrconvnet:AMRConvNetModel",
    "cqt-abe": "lit_bwe.models.cqt_abe:CQTABEModel",
    "wideline": "lit_bwe.models.wideline:WidelineModel",
}


def registered() -> dict[str, EntryPoint]:
    """Ours, then those that installed packages offer through the entry point group."""
    ours = {name: EntryPoint(name, value, GROUP) for name, value in BUILT_IN.items()}
    return ours | {entry.name: entry for entry in entry_points(group=GROUP) if entry.name not in ours}


def imported() -> dict[str, type[Model]]:
    """The models that plugins, a config or the calling program have defined, by class path."""
    plugins.modules()
    return {class_path(kind): kind for kind in _subclasses(Model) if not kind.__module__.startswith("lit_bwe.")}


def class_path(kind: type) -> str:
    """A script's classes go by the name that they have once the script is a plugin."""
    module = kind.__module__
    if module in ("__main__", "__mp_main__"):
        module = Path(getattr(sys.modules[module], "__file__", module)).stem
    return f"{module}.{kind.__name__}"


def model_class(name: str) -> type[Model]:
    for entry in registered().values():
        if name in (entry.name, f"{entry.module}.{entry.attr}"):
            return entry.load()
    classes = imported()
    if name in classes:
        return classes[name]
    alike = {kind for path, kind in classes.items() if _same_class(name, path)}
    if len(alike) == 1:
        return alike.pop()
    module = name.rpartition(".")[0]
    advice = f"where FILE is the module {module}" if module else "or install the package that offers it"
    raise UserError(f"unknown model {name!r}; pass --plugin FILE, {advice}")


def is_named(model: Model, name: str) -> bool:
    return name == model_name(model) or _same_class(name, class_path(type(model)))


def model_name(model: Model) -> str | None:
    """None for a model that is not registered."""
    kind = type(model)
    names = (name for name, entry in registered().items() if entry.attr == kind.__name__ and entry.load() is kind)
    return next(names, None)


def model_label(model: Model) -> str:
    """What runs and tables call a model, registered or not."""
    return model_name(model) or type(model).__name__


def _same_class(stored: str, path: str) -> bool:
    """A file may be imported alone or within its package, and a notebook's class may have moved to any file."""
    stored = stored.removeprefix("__main__.")
    return f".{stored}".endswith(f".{path}") or f".{path}".endswith(f".{stored}")


def _subclasses(kind: type[Model]) -> Iterator[type[Model]]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
