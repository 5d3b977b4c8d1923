"""Reading, writing and resampling audio."""

from lit_bwe.audio.folders import find_audio
from lit_bwe.audio.formats import Source
from lit_bwe.audio.rates import NARROW_TO_WIDE, Rates
from lit_bwe.audio.reader import Reader, read, read_mono
from lit_bwe.audio.samples import NARROW_RATE, WIDE_RATE, fit_length, from_pcm16, resample, to_pcm16
from lit_bwe.audio.writer import Writer, write

__all__ = [
    "NARROW_RATE",
    "NARROW_TO_WIDE",
    "WIDE_RATE",
    "Rates",
    "Reader",
    "Source",
    "Writer",
    "find_audio",
    "fit_length",
    "from_pcm16",
    "read",
    "read_mono",
    "resample",
    "to_pcm16",
    "write",
]
