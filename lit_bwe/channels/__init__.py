"""What a telephone line does to speech. Each channel has a label, such as `amr-4.75`."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points

from lit_bwe.channels.amr import AMR, BITRATES
from lit_bwe.channels.base import Channel
from lit_bwe.channels.codecs import Codec
from lit_bwe.channels.stages import with_stages
from lit_bwe.channels.telephone import Telephone
from lit_bwe.errors import UserError, unknown

__all__ = ["AMR", "Channel", "expand", "parse"]

RATES = {f"amr-{bitrate / 1000:g}": bitrate for bitrate in BITRATES}
GROUPS = {"amr": list(RATES), "amr-dtx": [f"{label}-dtx" for label in RATES]}


@cache
def registered() -> dict[str, Channel]:
    """Ours, and the `Channel` objects that installed packages offer through the entry point group."""
    rates: dict[str, int | None] = {**RATES, "amr-adaptive": None}
    channels = [
        *(entry.load() for entry in entry_points(group="lit_bwe.channels")),
        *(AMR(label, bitrate) for label, bitrate in rates.items()),
        Channel("clean"),
        Telephone("telephone"),
        Codec("g711-ulaw", "WAV", "ULAW"),
        Codec("g711-alaw", "WAV", "ALAW"),
        Codec("gsm", "WAV", "GSM610"),
        Codec("g721", "WAV", "G721_32"),
        Codec("mp3", "MP3", "MPEG_LAYER_III", 0.8),
        Codec("opus", "OGG", "OPUS", 0.98),
        *(AMR(f"{label}-dtx", bitrate, dtx=True) for label, bitrate in rates.items()),
    ]
    return {channel.label: channel for channel in channels}


def parse(label: str) -> Channel:
    """A registered label, with any stages after it, as in `amr-12.2+loss3+hiss45`."""
    label, *stages = label.split("+")
    if label in GROUPS:
        raise UserError(f"{label!r} stands for eight channels; name one, such as {GROUPS[label][0]!r}")
    if label not in registered():
        raise unknown("channel", label, [*registered(), *GROUPS])
    return with_stages(registered()[label], stages) if stages else registered()[label]


def expand(labels: Iterable[str]) -> list[Channel]:
    """Each channel once, where `amr` and `amr-dtx` stand for all eight rates."""
    parts = (label.partition("+") for label in labels)
    return list(
        dict.fromkeys(parse(each + plus + rest) for base, plus, rest in parts for each in GROUPS.get(base, [base]))
    )
