"""What a telephone line does to speech. Each channel has a label, such as `amr-4.75` or `handset8,amr-7.4,gsm`."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import product

from lit_bwe import plugins
from lit_bwe.audio import WIDE_RATE
from lit_bwe.channels.amr import AMR, BITRATES
from lit_bwe.channels.base import Channel
from lit_bwe.channels.chain import Chain, Step
from lit_bwe.channels.codecs import Codec
from lit_bwe.channels.ffmpeg import FFmpegCodec
from lit_bwe.channels.stages import packet_loss
from lit_bwe.channels.system_codecs import AMR_WB_KBPS, AMRWB, G729
from lit_bwe.channels.telephone import Telephone
from lit_bwe.errors import UserError, unknown

__all__ = ["AMR", "Channel", "expand", "parse"]

RATES = {f"amr-{bitrate / 1000:g}": bitrate for bitrate in BITRATES}
GROUPS = {"amr": list(RATES), "amr-dtx": [f"{label}-dtx" for label in RATES]}
JOINT = re.compile("([+,])")
STAGE = re.compile(r"(hiss|hum|dither|babble|handset|clip)(\d\d?)?|(loss|burst|gaps|level)(\d\d?)|(8bit|resample)()")
EXAMPLES = "hiss45 hum50 dither60 babble15 handset8 clip3 loss3 burst5 gaps5 level56 8bit resample".split()
CLEAN = Channel("clean")


def registered() -> dict[str, Channel]:
    channels = {channel.label: channel for channel in _built_in()}
    for channel in plugins.channels():
        if channels.setdefault(channel.label, channel) != channel:
            raise UserError(f"rename the plugin's channel {channel.label!r}: that label is built in")
    return channels


@cache
def _built_in() -> list[Channel]:
    rates: dict[str, int | None] = {**RATES, "amr-adaptive": None}
    return [
        *(AMR(label, bitrate) for label, bitrate in rates.items()),
        CLEAN,
        Telephone("telephone"),
        Codec("g711-ulaw", "WAV", "ULAW"),
        Codec("g711-alaw", "WAV", "ALAW"),
        Codec("gsm", "WAV", "GSM610"),
        Codec("g721", "WAV", "G721_32"),
        Codec("mp3", "MP3", "MPEG_LAYER_III", 0.8),
        Codec("opus", "OGG", "OPUS", 0.98),
        FFmpegCodec("g722", "g722", "g722", 64000, delay=22, rate=WIDE_RATE),
        FFmpegCodec("g723.1", "g723_1", "g723_1", 6300, delay=60),
        *(FFmpegCodec(f"g726-{kbps}", "g726", "g726", 1000 * kbps) for kbps in (16, 24, 32, 40)),
        *(FFmpegCodec(f"mp3-{kbps}", "libmp3lame", "mp3float", 1000 * kbps, delay=1105) for kbps in (8, 16, 24, 32)),
        *(FFmpegCodec(f"opus-{kbps}", "libopus", "libopus", 1000 * kbps, delay=53) for kbps in (6, 8, 10, 12, 16)),
        FFmpegCodec("opus-24", "libopus", "libopus", 24000, delay=52),
        G729("g729"),
        *(AMRWB(f"amr-wb-{kbps}", mode, rate=WIDE_RATE) for mode, kbps in enumerate(AMR_WB_KBPS)),
        *(AMR(f"{label}-dtx", bitrate, dtx=True) for label, bitrate in rates.items()),
    ]


def parse(label: str) -> Channel:
    """A registered label, or several of them and stages in the order that speech meets them, joined by + or a comma."""
    if label in registered():
        return registered()[label]
    steps: list[Channel | Step] = []
    level = None
    for step in map(_step, JOINT.split(label)[::2]):
        if isinstance(step, Channel):
            steps += [] if step == CLEAN else [step]
        elif step.stage == "level":
            level = step.number
        elif step.stage in ("loss", "burst") and steps and isinstance(steps[-1], AMR):  # its decoder conceals
            steps[-1] = replace(steps[-1], loss=packet_loss(*step))
        else:
            steps.append(step)
    if len(steps) == 1 and isinstance(steps[0], AMR) and level is None:
        return replace(steps[0], label=label)
    codecs = [step for step in steps if isinstance(step, Channel)] or [CLEAN]
    for codec in codecs[1:]:
        if codec.sets_level or type(codec).downsample is not Channel.downsample:
            raise UserError(f"{codec.label} takes the talker's own speech, so it must come first in {label!r}")
    return Chain(label, codecs[0], tuple(steps), level, rate=codecs[-1].rate)


def expand(labels: Iterable[str]) -> list[Channel]:
    """Each channel once, where `amr` and `amr-dtx` stand for all eight rates."""
    choices = ([GROUPS.get(part, [part]) for part in JOINT.split(label)] for label in labels)
    return list(dict.fromkeys(parse("".join(parts)) for each in choices for parts in product(*each)))


def _step(name: str) -> Channel | Step:
    if name in registered():
        return registered()[name]
    if name in GROUPS:
        raise UserError(f"{name!r} stands for eight channels; name one, such as {GROUPS[name][0]!r}")
    if not (match := STAGE.fullmatch(name)):
        raise unknown("channel", name, [*registered(), *GROUPS, *EXAMPLES])
    stage, *number = filter(None, match.groups())
    return Step(stage, int(number[0]) if number else None)
