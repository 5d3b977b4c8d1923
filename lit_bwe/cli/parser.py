"""Argument parsing that all commands share."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from lit_bwe.errors import UserError, require_positive, unknown

if TYPE_CHECKING:
    from lit_bwe.audio.jobs import Plan
    from lit_bwe.inference import Enhancer


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if found := re.match(r"unrecognized arguments: (--[\w.-]+)", message):
            raise unknown("option", found[1], self._option_string_actions)
        raise UserError(f"{message} (see `{self.prog} --help`)")


def plugin_parser() -> Parser:
    """Runs before a command's own parser, which lists the option only in its help."""
    parser = Parser(prog="lit-bwe", add_help=False, allow_abbrev=False)
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="FILE_OR_MODULE",
        help="Python code with your own models, channels or losses; repeatable",
    )
    return parser


def command_parser(name: str, description: str | None) -> Parser:
    return Parser(prog=f"lit-bwe {name}", description=description, allow_abbrev=False, parents=[plugin_parser()])


def add_model_arguments(parser: Parser) -> None:
    parser.add_argument(
        "--model", default="wideline", help="wideline (the default), wideline-live, a checkpoint or an ONNX file"
    )
    parser.add_argument("--strength", type=float, help="from 0, which is plain upsampling, to 1 (the default)")
    parser.add_argument("--keep-noise", action="store_true", help="leave the background as loud as it was")


def load_model(options: argparse.Namespace, threads: int) -> "Enhancer":
    from lit_bwe.inference import load

    return load(options.model, threads, options.strength, options.keep_noise)


def add_file_arguments(parser: Parser) -> None:
    """What `plan_files` and `audio.batch.convert_all` need."""
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="audio files or folders, or - for a pipe")
    parser.add_argument(
        "-o", "--output", required=True, type=Path, help="a file, a folder that mirrors the inputs, or - for a pipe"
    )
    parser.add_argument(
        "--format",
        type=lambda text: f".{text.lstrip('.')}",
        default="wav",
        help="extension of the files in an output folder, or format of a pipe (default: wav)",
    )
    parser.add_argument("--encoding", help="of input without a header: s16le, ulaw, alaw, u8, gsm, g722, vox and more")
    parser.add_argument("--input-rate", type=int, metavar="HZ", help="of input without a header (default: 8000)")
    parser.add_argument("--threads", type=int, help="the most cores to use (default: all that this process may)")
    existing = parser.add_mutually_exclusive_group()
    existing.add_argument("--overwrite", action="store_true", help="replace outputs that exist")
    existing.add_argument("--skip-existing", action="store_true", help="leave out inputs whose output exists")


def plan_files(options: argparse.Namespace, comment: str) -> "Plan":
    from lit_bwe.audio.jobs import plan

    require_positive(threads=options.threads)
    existing = options.overwrite, options.skip_existing
    return plan(
        options.inputs, options.output, options.format, *existing, options.encoding, options.input_rate, comment
    )
