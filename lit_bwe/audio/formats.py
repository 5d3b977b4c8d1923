"""The table of what we read: what each extension means, and which of FFmpeg's demuxers and decoders it takes."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event

from lit_bwe.audio.samples import NARROW_RATE, WIDE_RATE
from lit_bwe.errors import UserError


@dataclass(frozen=True)
class Encoding:
    """Mono audio without a header. Where FFmpeg has no demuxer, "u8" hands the bytes to `decoder`."""

    demuxer: str
    rate: int = NARROW_RATE
    options: dict[str, str] = field(default_factory=dict)
    decoder: str | None = None
    samples_per_byte: int = 1  # roughly, to tell the duration


LINEAR = "s8 u8 s16le s16be u16le s24le u24le s32le u32le f32le f64le".split()
ENCODINGS = {
    **{name: Encoding(name) for name in ("mulaw", "alaw", *LINEAR, "gsm", "g729")},
    "ulaw": Encoding("mulaw"),
    "g722": Encoding("g722", WIDE_RATE),
    "g723": Encoding("g723_1"),
    **{f"g726-{8 * bits}": Encoding("g726le", options={"code_size": str(bits)}) for bits in (2, 3, 4, 5)},
    "vox": Encoding("u8", decoder="adpcm_ima_oki", samples_per_byte=2),
}
# Asterisk puts a delay and a size before each G.723.1 frame; other programs write the frames alone.
ASTERISK_G723 = Encoding("u8", decoder="g723_1", samples_per_byte=8)
ASTERISK_G723_START = re.compile(rb"\0\0..\0[\x18\x14\x04]", re.DOTALL)

# As Asterisk, FreeSWITCH, SoX and Dialogic define them.
HEADERLESS = {
    **dict.fromkeys((".ulaw", ".ul", ".ulw", ".mu", ".mulaw", ".pcmu"), ENCODINGS["mulaw"]),
    **dict.fromkeys((".alaw", ".al", ".alw", ".pcma"), ENCODINGS["alaw"]),
    **dict.fromkeys((".sln", ".slin", ".sw", ".s16", ".r8"), ENCODINGS["s16le"]),
    **{f".sln{rate // 1000}": Encoding("s16le", rate) for rate in (12000, 16000, 24000, 32000, 44100, 48000, 96000)},
    ".sln192": Encoding("s16le", 192000),
    ".r16": Encoding("s16le", 16000),
    ".r24": Encoding("s24le", 24000),
    ".r32": Encoding("s32le", 32000),
    ".sb": ENCODINGS["s8"],
    ".ub": ENCODINGS["u8"],
    ".uw": ENCODINGS["u16le"],
    **{f".{name}": ENCODINGS[name] for name in ("s8", "u8", "gsm", "g722", "g723", "g729", "vox")},
    **{f".{name}": ENCODINGS[f"{name}le"] for name in ("u16", "s24", "u24", "s32", "u32", "f32", "f64")},
    **{f".g726-{kbits}": ENCODINGS[f"g726-{kbits}"] for kbits in (16, 24, 32, 40)},
    ".g723sf": ENCODINGS["g723"],
}
AMBIGUOUS = {".raw", ".pcm", ".l16", ".g711", ".g726"}  # makers disagree: .pcm is µ-law to Asterisk, 16-bit to most
UNREADABLE = {".siren7", ".siren14", ".g719"}  # Asterisk's; known, so that a folder run names them

# Playlists and concat lists are left out, since they make FFmpeg open other files and URLs.
CONTAINERS = {
    "aac": ".aac",
    "ac3": ".ac3",
    "aiff": ".aif .aifc .aiff",
    "amr": ".amr .awb",
    "ape": ".ape",
    "asf": ".asf .wma .wmv",
    "au": ".au .snd",
    "avi": ".avi",
    "caf": ".caf",
    "dss": ".dss",
    "flac": ".flac",
    "flv": ".flv",
    "ilbc": ".ilbc .lbc",
    "matroska": ".mka .mkv .weba .webm",
    "mov": ".3g2 .3ga .3gp .3gpp .m4a .m4b .m4v .mov .mp4",
    "mp3": ".mp2 .mp3 .mpga",
    "mpeg": ".mpeg .mpg",
    "mpegts": ".m2ts .mts",
    "nistsphere": ".nist .sph",
    "ogg": ".oga .ogg .ogv .opus .spx",
    "qcp": ".qcp",
    "voc": ".voc",
    "w64": ".w64",
    "wav": ".bwf .rf64 .wav .wav16 .wav49 .wave",
    "wv": ".wv",
}
CONTAINER_SUFFIXES = set(" ".join(CONTAINERS.values()).split())
ALWAYS_HEADED = CONTAINER_SUFFIXES - {".wav", ".snd"}  # those two often lack their header
SUFFIXES = {*CONTAINER_SUFFIXES, *HEADERLESS}
AUDIO_SUFFIXES = SUFFIXES | AMBIGUOUS | UNREADABLE

HEADER = re.compile(
    rb"(RIF[FX]|RF64|BW64)....(WAVE|AVI )|#!AMR|#!iLBC|OggS\0|fLaC|ID3[\2-\4]\0|FORM....AIF|\.snd\0|NIST_1A|caff\0"
    rb"|riff\x2e\x91|\x1a\x45\xdf\xa3|\x30\x26\xb2\x75\x8e|....ftyp(3g|M4|mp4|iso|qt)"
    rb"|G@[\0\x11].{185}(G.{187}){4}",  # a transport stream, whose .ts is TypeScript's extension too
    re.DOTALL,
)
HEADER_BYTES = 1024
PIPE = Path("-")  # standard input or output


@dataclass(frozen=True)
class Source:
    """A file, and what its user says of it in case it has no header. A pipe's bytes wait in `copy`."""

    path: Path
    encoding: str | None = None
    rate: int | None = None
    copy: Path | None = None
    stopping: Event | None = None  # once it is set, reading ends with CancelledError

    @property
    def file(self) -> Path:
        return self.copy or self.path

    def __str__(self) -> str:
        return "standard input" if self.path == PIPE else str(self.path)


def headerless_encoding(source: Source, start: bytes) -> Encoding | None:
    """None for a container. A header counts for more than the user's word, and that for more than the extension."""
    suffix = source.path.suffix.lower()
    if HEADER.match(start) or suffix in ALWAYS_HEADED:
        return None
    encoding = ENCODINGS[source.encoding] if source.encoding else HEADERLESS.get(suffix)
    if encoding is None and suffix in AMBIGUOUS:
        raise UserError("it has no header, so its encoding and rate are unknown; give --encoding and --input-rate")
    if encoding == ENCODINGS["g723"] and ASTERISK_G723_START.match(start):
        return ASTERISK_G723
    return encoding and replace(encoding, rate=source.rate or encoding.rate)
