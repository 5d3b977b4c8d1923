"""Enhance headerless mono audio from standard input, writing 16-bit little-endian audio as it comes.

The rates are the model's: for the bundled ones, 8 kHz in and 16 kHz out.
"""

import logging
import os
import sys

from lit_bwe.cli.parser import add_model_arguments, command_parser, load_model
from lit_bwe.errors import UserError

ENCODINGS = {"s16le": ("PCM_16", 2), "ulaw": ("ULAW", 1), "mulaw": ("ULAW", 1), "alaw": ("ALAW", 1)}
HEADERS = (b"RIFF", b"#!AMR", b"OggS", b"fLaC", b"ID3\x03", b"ID3\x04")

logger = logging.getLogger(__name__)


def main(arguments: list[str]) -> int:
    parser = command_parser("stream", __doc__)
    add_model_arguments(parser)
    parser.add_argument("--encoding", choices=ENCODINGS, default="s16le", help="of the input (default: s16le)")
    options = parser.parse_args(arguments)
    if sys.stdin.isatty() or sys.stdout.isatty():
        raise UserError("`stream` reads and writes raw audio, so give it pipes or files; `enhance` takes file names")

    import numpy as np

    from lit_bwe.audio import NARROW_RATE, NARROW_TO_WIDE, to_pcm16
    from lit_bwe.audio.samples import decoding_table
    from lit_bwe.inference import Stream

    def send(wide: np.ndarray) -> None:
        sys.stdout.buffer.write(to_pcm16(wide).astype("<i2").tobytes())
        sys.stdout.buffer.flush()

    stream = Stream(load_model(options, threads=1))
    rate = stream.rates.input
    if options.encoding != "s16le" and rate != NARROW_RATE:
        raise UserError(f"{options.encoding} is at 8 kHz, but this model works from {stream.rates}; send it s16le")
    if stream.rates != NARROW_TO_WIDE:  # raw audio cannot state its rate
        logger.info("reading %d Hz and writing %d Hz", *stream.rates)
    subtype, width = ENCODINGS[options.encoding]
    table = decoding_table(subtype, width)
    waiting, first = b"", True
    try:
        while packet := sys.stdin.buffer.read1(1 << 16):  # type: ignore[union-attr]
            if first and packet.startswith(HEADERS):
                raise UserError(f"the input has a file header; use `enhance`, or `ffmpeg -f s16le -ar {rate} -ac 1`")
            waiting, first = waiting + packet, False
            count = len(waiting) // width
            send(stream.process(table[np.frombuffer(waiting, f"<u{width}", count)]))
            waiting = waiting[count * width :]
        send(stream.flush())
    except BrokenPipeError:  # the listener hung up
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python reports it again on leaving
        return 0
    if waiting:
        logger.warning("the input ended in the middle of a sample; is --encoding right?")
    return 0
