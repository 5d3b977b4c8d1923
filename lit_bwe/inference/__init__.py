"""Files, arrays and streams through a model. The bundled models need no torch."""

from lit_bwe.inference.enhancer import Enhancer
from lit_bwe.inference.loading import from_model, load

__all__ = ["Enhancer", "from_model", "load"]
