"""Files, arrays and streams through a model. The bundled Wideline models need no torch."""

from lit_bwe.inference.enhancer import Enhancer
from lit_bwe.inference.loading import from_model, load, upsampler
from lit_bwe.inference.offline import enhance
from lit_bwe.inference.stream import Stream, process_many

__all__ = ["Enhancer", "Stream", "enhance", "from_model", "load", "process_many", "upsampler"]
