"""Enhance live calls over WebSocket, Twilio Media Streams and Asterisk's AudioSocket.

Clients must show the token in the environment variable LIT_BWE_TOKEN, if it is set.
"""

import os
import tempfile
from ipaddress import ip_network
from pathlib import Path

from lit_bwe.cli.parser import Parser, add_model_arguments, command_parser, load_model
from lit_bwe.errors import UserError, require_positive


def port(text: str) -> int:
    if not 0 <= int(text) < 1 << 16:
        raise ValueError(text)
    return int(text)


def make_parser() -> Parser:
    parser = command_parser("serve", __doc__)
    add_model_arguments(parser)
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="any but loopback needs a token or --no-auth (default: %(default)s)")
    add("--port", type=port, default=8765, help="of WebSocket, /health and /metrics (default: %(default)s)")
    add("--record", type=Path, metavar="DIR", help="keep every enhanced call in this folder")
    add("--forward", metavar="URL", help="send every enhanced call on to this ws:// or wss:// address")
    add("--max-calls", type=int, default=16, metavar="N", help="at one time (default: %(default)s)")
    add("--idle-seconds", type=float, default=60, metavar="S", help="end a call that sends nothing (default: 60)")
    add("--allow-origin", action="append", default=[], metavar="ORIGIN", help="of web pages that may call; repeatable")
    add("--no-auth", action="store_true", help="listen beyond loopback without a token")
    add("--twilio-url", default="", metavar="URL", help="admit what Twilio signed for it with TWILIO_AUTH_TOKEN")
    add("--audiosocket-port", type=port, metavar="PORT", help="listen for Asterisk too")
    add(
        "--audiosocket-from",
        type=ip_network,
        action="append",
        default=[],
        metavar="ADDRESS",
        help="an address or network beyond loopback from which Asterisk calls; repeatable",
    )
    add(
        "--audiosocket-answer",
        choices=("wide", "narrow", "none"),
        default="wide",
        help="what Asterisk gets back; older releases take only narrow, which is 8 kHz (default: wide)",
    )
    return parser


def main(arguments: list[str]) -> int:
    options = make_parser().parse_args(arguments)
    require_positive(**{"--max-calls": options.max_calls, "--idle-seconds": options.idle_seconds})
    if options.audiosocket_answer == "none" and not (options.record or options.forward):
        raise UserError("--audiosocket-answer none needs --record or --forward")

    import asyncio

    from lit_bwe.serving.access import Access
    from lit_bwe.serving.outputs import check_url
    from lit_bwe.serving.running import run
    from lit_bwe.serving.server import Server

    tokens = [os.environ.get(name, "").strip() for name in ("LIT_BWE_TOKEN", "TWILIO_AUTH_TOKEN")]
    origins = [origin.rstrip("/").lower() for origin in options.allow_origin]
    access = Access(tokens[0], tokens[1], options.twilio_url, origins, options.audiosocket_from, options.no_auth)
    access.check_listening(options.host, options.audiosocket_port is not None)
    for option, url in (("--forward", options.forward), ("--twilio-url", options.twilio_url)):
        if url:
            check_url(option, url)
    model = load_model(options, threads=1)
    server = Server(model, access, options.max_calls, options.idle_seconds, options.record, options.forward)
    if options.record:
        options.record.mkdir(0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=options.record).close()  # fails now, and not in the first call
    asyncio.run(run(server, options.host, options.port, options.audiosocket_port, options.audiosocket_answer))
    return 0
