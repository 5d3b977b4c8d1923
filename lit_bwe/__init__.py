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

# Idle threads spin by default. On a busy machine they then hold up the thread that they wait for, and a run of many
# small steps takes a hundred times as long. The libraries read these as they load, and workers inherit them.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # its least

_HOMES = {
    "enhance": "inference",
    "load": "inference",
    "Stream": "inference",
    "process_many": "inference",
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
