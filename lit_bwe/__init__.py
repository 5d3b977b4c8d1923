"""Turn narrowband telephone speech into wideband speech.

Names are imported on first use, so that enhancing never pays for torch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "enhance": "inference",
    "load": "inference",
    "Stream": "inference",
    "AMRConvNet": "training.amrconvnet",
    "CQTABE": "training.cqt_abe",
    "Wideline": "training.wideline",
    "Model": "models.base",
    "Channel": "channels.base",
    "GradientModule": "training.gradient",
    "Pretrained": "training.module",
    "SpeechDataModule": "training.data.module",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
