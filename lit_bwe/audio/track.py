"""Decoding one sound track through FFmpeg."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path

import av
import numpy as np

from lit_bwe.audio.formats import ASTERISK_G723, CONTAINERS
from lit_bwe.audio.packets import AMR_FRAME_BYTES, amr_frames, asterisk_g723_frames
from lit_bwe.audio.parts import Part
from lit_bwe.audio.timeline import FREE_SILENCE, silence, with_gaps
from lit_bwe.audio.truncation import is_cut_short

BLOCK = 1 << 16
TIMED_FROM_ZERO = {"asf", "avi", "flv", "matroska", "mov", "ogg"}
TIMED = {*TIMED_FROM_ZERO, "mpeg", "mpegts"}  # in others, FFmpeg only counts the samples


def open_part(file: Path, part: Part) -> av.container.InputContainer:
    url, encoding = f"file:{file}", part.encoding
    options = {"format_whitelist": ",".join(CONTAINERS), "protocol_whitelist": "file,subfile"}
    options["max_size"] = "16384"  # WAV packets of 1 kB, the default at 8 kHz, take ten times as long to read
    if part.span:
        url = f"subfile,,start,{part.span[0]},end,{part.span[1]},,:{url}"
        options |= {"ignore_length": "1", "max_probe_packets": "1"}  # FFmpeg searches long for DTS in 16-bit PCM
    if encoding:
        options |= {"format_whitelist": encoding.demuxer, **encoding.options}
        options["sample_rate"] = str(encoding.rate // encoding.samples_per_byte)
    return av.open(
        url, format=encoding.demuxer if encoding else None, container_options=options, metadata_errors="ignore"
    )


@dataclass(frozen=True)
class Track:
    """One audio stream of a part, or one channel of multi-channel AMR."""

    file: Path
    part: Part
    index: int
    rate: int
    channels: int
    amr_channel: int
    warn: Callable[[str], None]

    def blocks(self, opened: av.container.InputContainer | None = None) -> Iterator[np.ndarray]:
        """Float32 arrays of (frames, channels), on the container's timeline."""
        with opened or open_part(self.file, self.part) as container:
            stream = container.streams.audio[self.index]
            layout = stream.layout  # which decoding can change
            frames, tick = self._frames(container, stream), 0.0
            if container.format.name.split(",")[0] in TIMED:
                tick = float(stream.time_base or 0)
                frames = with_gaps(frames, tick, _origin(container, (stream.start_time or 0) * tick), self.warn)
            seconds = latest = 0.0  # the two differ after a broken timestamp
            # Files that were joined end to end can change their rate or channels on the way.
            for _, alike in groupby(frames, lambda frame: (frame.rate, frame.layout.name, frame.format.name)):
                converter = av.AudioResampler("flt", layout, self.rate, BLOCK)
                for frame in chain(alike, [None]):
                    if frame is not None:
                        if tick and frame.pts:
                            latest = max(latest, frame.pts * tick + frame.samples / frame.rate)
                        frame.pts = None
                    for converted in converter.resample(frame):
                        seconds += converted.samples / self.rate
                        yield converted.to_ndarray().reshape(-1, self.channels)
            reached = max(seconds, latest)
            if self.part.cut_short or (not self.part.span and is_cut_short(self.file, container, stream, reached)):
                self.warn(f"is cut short; using the {seconds:.1f} s that it holds")

    def _frames(self, container: av.container.InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
        packets, decoder, encoding = container.demux(stream), stream.codec_context, self.part.encoding
        codec = encoding.decoder if encoding and encoding.decoder else decoder.name
        if codec in AMR_FRAME_BYTES:
            packets = amr_frames(packets, codec, self.amr_channel, self.part.amr_channels, self.warn)
            decoder = _decoder(f"libopencore_{codec}", self.rate)  # FFmpeg's own cannot read the silence of networks
        elif encoding and encoding.decoder:
            packets = asterisk_g723_frames(packets) if encoding == ASTERISK_G723 else packets
            decoder = _decoder(codec, self.rate)
        elif self.part.big_endian and codec.endswith("le"):
            decoder = _decoder(f"{codec[:-2]}be", self.rate, stream.layout.name)
        lost = 0  # packets since the last good one
        try:
            for packet in packets:
                try:
                    frames = decoder.decode(packet)
                except av.FFmpegError:
                    self.warn("is cut short or damaged; using the parts that can be decoded")
                    lost += 1
                    continue
                for frame in frames:
                    if lost:  # so that what follows keeps its place in time
                        yield from silence(frame, lost * frame.samples)
                        lost = 0
                    yield frame
        except av.FFmpegError as error:
            self.warn(f"is cut short or damaged ({error.strerror}); using what comes before that")


def _origin(container: av.container.InputContainer, track_start: float) -> float | None:
    """The time of the output's first sample. None for a punctual track, whose first frame is late only by its codec."""
    start = (container.start_time or 0) / av.time_base
    origin = 0 if container.format.name.split(",")[0] in TIMED_FROM_ZERO and start < FREE_SILENCE else start
    return origin if track_start > origin else None


def _decoder(name: str, rate: int, layout: str = "mono") -> av.AudioCodecContext:
    decoder = av.AudioCodecContext.create(name, "r")
    assert isinstance(decoder, av.AudioCodecContext)
    decoder.sample_rate, decoder.layout = rate, layout
    return decoder
