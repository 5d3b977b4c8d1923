"""Turn narrowband telephone speech into wideband speech.

Names are imported on first use, so that enhancing never pays for torch.
"""

import os
import sys
from importlib import import_module
from typing import Any

# Calls are private. Libraries read these as they load, and worker processes inherit them.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", WANDB_ERROR_REPORTING="false")
if _runtime := sys.modules.get("onnxruntime"):
    _runtime.disable_telemetry_events()
if _hub := sys.modules.get("huggingface_hub.constants"):
    vars(_hub)["HF_HUB_DISABLE_TELEMETRY"] = True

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
