"""Cutting a file into the stretches that FFmpeg reads rightly, which it does not for joined or mislabelled files."""

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import BinaryIO

from lit_bwe.audio.formats import ENCODINGS, HEADER_BYTES, Encoding, Source, headerless_encoding
from lit_bwe.audio.packets import amr_frame_bytes
from lit_bwe.audio.samples import NARROW_RATE, WIDE_RATE
from lit_bwe.errors import UserError

AMR = re.compile(rb"#!AMR(-WB)?(?:\n|_MC1\.0\n(....))", re.DOTALL)  # RFC 4867, section 5
WAV = re.compile(rb"R(?:IFF|F64)....WAVE", re.DOTALL)
OTHER_JOINABLE = (
    rb"RIFX....WAVE",
    rb"FORM....AIF[FC]",
    rb"NIST_1A\n",
    rb"\.snd\0\0\0",
)
SHORTENED_MU_LAW = re.compile(rb"NIST_1A.*(ulaw|mu-law|alaw),embedded-shorten", re.DOTALL)
CHUNK_NAME = re.compile(rb"[\w ]{4}")
KNOWN_METADATA = re.compile(rb"LIST....(?:INFO|adtl)|(?:id3|ID3|cue) |bext|iXML|ID3[\2-\4]\0|APETAGEX", re.DOTALL)
UNKNOWN_SIZES = range(0x7FFF0000, 1 << 32)  # what writers put into a WAV header when they cannot seek back
GSM, G722_OR_G726, G722 = 0x31, 0x64, 0x65  # format tags
GSM_BLOCK = 65
LONGEST_METADATA = 1 << 16  # after samples whose size the header does not give
SEARCH_BYTES = 1 << 16


@dataclass(frozen=True)
class Part:
    """A range of bytes, or the whole file. Without an encoding, it starts with a header."""

    span: tuple[int, int] | None = None
    encoding: Encoding | None = None
    amr_channels: int = 1
    cut_short: bool = False
    big_endian: bool = False  # a WAV file whose samples FFmpeg takes for little-endian


def find_parts(source: Source) -> list[Part]:
    with source.file.open("rb") as file:
        start, size = file.read(HEADER_BYTES), os.fstat(file.fileno()).st_size
        if not start:
            raise UserError("it is empty")
        if SHORTENED_MU_LAW.match(start):
            raise UserError("it is G.711 SPHERE packed with shorten; unpack it with the LDC's `sph2pipe -f wav IN OUT`")
        if AMR.match(start):
            return list(_amr_parts(file, size))
        if WAV.match(start):
            return _wav_parts(file, size) or [Part()]
        whole = Part(encoding=headerless_encoding(source, start), big_endian=start.startswith(b"RIFX"))
        for header in (re.compile(pattern, re.DOTALL) for pattern in OTHER_JOINABLE):
            if header.match(start) and len(spans := _spans(file, header, size)) > 1:
                return [replace(whole, span=span) for span in spans]
        return [whole]


def _spans(file: BinaryIO, header: re.Pattern[bytes], size: int) -> list[tuple[int, int]]:
    """From each header to the next."""
    starts = [0]
    while starts[-1] < size:
        starts.append(_find(file, header, starts[-1] + 1, size))
    return list(pairwise(starts))


def _amr_parts(file: BinaryIO, size: int) -> Iterator[Part]:
    for start, end in _spans(file, AMR, size):
        header = AMR.match(_read(file, start, 32))
        assert header
        codec, rate = ("amrwb", WIDE_RATE) if header[1] else ("amrnb", NARROW_RATE)
        frame_bytes = amr_frame_bytes(codec, int.from_bytes(_read(file, start + header.end(), 1)))
        encoding = Encoding("u8", rate, decoder=codec, samples_per_byte=rate // 50 // max(frame_bytes, 13))
        channels = (header[2][3] & 15 or header[2][0]) if header[2] else 1  # FFmpeg expects the number first
        if start + header.end() < end or end - start == size:
            yield Part((start + header.end(), end), encoding, channels)


def _wav_parts(file: BinaryIO, size: int) -> list[Part]:
    """Empty where the first header is broken, which is then for FFmpeg to judge."""
    parts: list[Part] = []
    start = 0
    while start < size:
        chunks, first = {}, start + 12
        while (name := _read(file, first, 4)) != b"data":
            if not CHUNK_NAME.match(name):
                return [*parts[:-1], *(replace(part, cut_short=True) for part in parts[-1:])]
            chunks[name] = _read(file, first + 8, 16).ljust(16, b"\0")
            first = _after_chunk(file, first)
        tag, channels, rate, _, block, bits = struct.unpack("<HHIIHH", chunks.get(b"fmt ", bytes(16)))
        stated = int.from_bytes(chunks[b"ds64"][8:] if b"ds64" in chunks else _read(file, first + 4, 4), "little")
        first = min(first + 8, size)
        end = first + stated
        if end > size or not stated or not _ends_samples(file, end, size):
            end = _last_sample(file, first, size, max(block, 1))
        cut_short = end < first + stated and stated not in UNKNOWN_SIZES
        if tag == GSM:  # whose writers count the padding as data
            end -= (end - first) % GSM_BLOCK
        if channels == 1 and (tag == G722 or (tag == G722_OR_G726 and (rate != NARROW_RATE or bits == 8))):
            parts.append(Part((first, end), ENCODINGS["g722"], cut_short=cut_short))
        elif end > first:
            parts.append(Part((start, end), cut_short=cut_short))
        start = _find(file, WAV, end, size)
    return parts


def _ends_samples(file: BinaryIO, position: int, size: int) -> bool:
    """Whether what follows is anything but sound: chunks, tags, text, padding or another WAV file."""
    following = _read(file, position, 256).removeprefix(b"\0")
    is_text = re.fullmatch(rb"[\t\r\n -~]*", following) and len(set(following)) > 12
    return bool(
        len(following) < 8
        or is_text
        or KNOWN_METADATA.match(following)
        or _only_chunks(file, position, size)
        or _only_chunks(file, position + 1, size)
        or _find(file, re.compile(rb"[^\0]"), position, size) == size
    )


def _only_chunks(file: BinaryIO, position: int, end: int) -> bool:
    while position < end:
        start = _read(file, position, 12)
        if WAV.match(start) or (start.startswith(b"TAG") and position + 128 == end):
            return True
        if not CHUNK_NAME.match(start):
            return False
        position = _after_chunk(file, position)
    return position <= end + 1


def _last_sample(file: BinaryIO, first: int, size: int, block: int) -> int:
    """Where the samples end when the header does not say: at the next WAV file, less any metadata before it."""
    end = _find(file, WAV, first, size)
    tail = max(first, end - LONGEST_METADATA)
    names = re.finditer(rb"(?=[\w ]{4}..\0\0|TAG)", _read(file, tail, end - tail), re.DOTALL)
    last = next((tail + name.start() for name in names if _only_chunks(file, tail + name.start(), end)), end)
    if block == 1 and _read(file, last - 1, 1) == b"\0":  # the padding after an odd size
        last -= 1
    return max(first, last - (last - first) % block)


def _after_chunk(file: BinaryIO, position: int) -> int:
    end = position + 8 + int.from_bytes(_read(file, position + 4, 4), "little")
    return end + (_read(file, end, 1) == b"\0")  # not every writer pads an odd size


def _find(file: BinaryIO, pattern: re.Pattern[bytes], start: int, size: int) -> int:
    """Where a short pattern next occurs, or `size`."""
    for position in range(start, size, SEARCH_BYTES):
        if found := pattern.search(_read(file, position, SEARCH_BYTES + 32)):
            return position + found.start()
    return size


def _read(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)
