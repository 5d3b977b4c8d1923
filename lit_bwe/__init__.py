"""Turn narrowband telephone speech into wideband speech.

Names are imported on first use, so that enhancing never pays for torch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "enhance": "inference",
    "load": "inference",
    "Stream": "inference",
    "AMRConvNet": "training.modules.amrconvnet",
    "CQTABE": "training.modules.cqt_abe",
    "Wideline": "training.modules.wideline",
    "Model": "models.base",
    "Channel": "channels.base",
    "GradientModule": "training.modules.gradient",
    "Pretrained": "training.modules.base",
    "SpeechDataModule": "training.data.module",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
