"""The names by which checkpoints refer to models. A checkpoint can name nothing outside this list."""

from importlib.metadata import EntryPoint, entry_points

from lit_bwe.errors import UserError, unknown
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


def model_class(name: str) -> type[Model]:
    entries = registered()
    if name not in entries:
        raise UserError(f"{unknown('model', name, entries)} (a plugin's model needs that plugin installed)")
    return entries[name].load()


def model_name(model: Model) -> str | None:
    """None for a model that is not registered."""
    kind = type(model)
    names = (name for name, entry in registered().items() if entry.attr == kind.__name__ and entry.load() is kind)
    return next(names, None)


def model_label(model: Model) -> str:
    """What runs and tables call a model, registered or not."""
    return model_name(model) or type(model).__name__
