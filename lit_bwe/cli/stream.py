"""Enhance headerless mono audio from standard input, writing 16-bit little-endian audio as it comes.

The rates default to the model's: for the bundled ones, 8 kHz in and 16 kHz out.
"""

import logging
import os
import sys

from lit_bwe.cli.parser import add_model_arguments, command_parser, load_model
from lit_bwe.errors import UserError

HEADERS = (b"RIFF", b"#!AMR", b"OggS", b"fLaC", b"ID3\x03", b"ID3\x04")

logger = logging.getLogger(__name__)


def main(arguments: list[str]) -> int:
    parser = command_parser("stream", __doc__)
    add_model_arguments(parser)
    parser.add_argument("--encoding", default="s16le", help="of the input: s16le (the default), ulaw or alaw")
    parser.add_argument("--input-rate", type=int, metavar="HZ", help="at which the narrowband speech arrives")
    parser.add_argument("--rate", type=int, metavar="HZ", help="of the output")
    options = parser.parse_args(arguments)
    if sys.stdin.isatty() or sys.stdout.isatty():
        raise UserError("`stream` reads and writes raw audio, so give it pipes or files; `enhance` takes file names")

    import numpy as np

    from lit_bwe.audio import NARROW_TO_WIDE
    from lit_bwe.inference import Stream
    from lit_bwe.inference.packets import encode

    def send(wide: np.ndarray) -> None:
        sys.stdout.buffer.write(encode(wide))
        sys.stdout.buffer.flush()

    model = load_model(options, threads=1)
    stream = Stream(model, encoding=options.encoding, input_rate=options.input_rate, rate=options.rate)
    rate = stream.rates.input
    if model.rates != NARROW_TO_WIDE:  # raw audio cannot state its rate
        logger.info("reading %d Hz and writing %d Hz", *stream.rates)
    first = True
    try:
        while packet := sys.stdin.buffer.read1(1 << 16):  # type: ignore[union-attr]
            if first and packet.startswith(HEADERS):
                raise UserError(f"the input has a file header; use `enhance`, or `ffmpeg -f s16le -ar {rate} -ac 1`")
            first = False
            send(stream.process(packet))
        if stream.decoder.partial:
            logger.warning("the input ended in the middle of a sample; is --encoding right?")
        send(stream.flush())
    except BrokenPipeError:  # the listener hung up
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python reports it again on leaving
    return 0
