"""Finds the command, imports only that one, and turns mistakes into one line."""

import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from lit_bwe.cli.parser import plugin_parser
from lit_bwe.errors import UserError, one_line, unknown

COMMANDS = {
    "enhance": "turn telephone recordings into wideband speech",
    "stream": "enhance live audio from standard input to standard output",
    "serve": "enhance live calls over WebSocket, Twilio Media Streams and AudioSocket",
    "degrade": "pass wideband speech through a telephone channel",
    "evaluate": "score models, or any files, against wideband references",
    "fit": "train a model from a preset or a config file",
    "validate": "score a checkpoint on the validation split",
    "test": "score a checkpoint on the test split",
    "predict": "write a checkpoint's output for the test split",
    "export": "write a checkpoint as one ONNX file",
    "sweep": "search hyperparameters with Optuna",
    "report": "compare runs, studies and evaluations on one page",
    "listen": "build or score a blind listening test",
}
TRAINER_COMMANDS = ("fit", "validate", "test", "predict")
TRAIN_EXTRA = {
    *"jinja2 jsonargparse librosa lightning matplotlib onnx optuna pesq pooch pystoi scipy".split(),
    *"psycopg pydantic requests sqlalchemy sklearn threadpoolctl torch wandb wandb_workspaces yaml".split(),
}
EXTRAS = {
    "train": TRAIN_EXTRA,
    "judges": {"jiwer", "transformers", "visqol"},
    "serve": {"prometheus_client", "websockets"},
}

logger = logging.getLogger("lit_bwe")


class Notices(logging.Handler):
    """Looks up standard error each time, since a progress bar replaces it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        kind = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        sys.stderr.write(f"lit-bwe: {kind}{record.getMessage()}\n")


class Terminated(KeyboardInterrupt):
    """SIGTERM, which cleans up as Ctrl-C does."""


@contextmanager
def terminable() -> Iterator[None]:
    def terminate(*_: object) -> None:
        raise Terminated

    if threading.current_thread() is not threading.main_thread():  # only that one may handle signals
        yield
        return
    previous = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def main(arguments: list[str] | None = None) -> int:
    """Runs a command line and returns its exit status."""
    notices = Notices()
    logger.addHandler(notices)
    logger.setLevel(logging.INFO)
    try:
        return dispatch(sys.argv[1:] if arguments is None else arguments)
    except (UserError, OSError) as error:
        logger.error("%s", one_line(error))
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        extra = next((name for name, packages in EXTRAS.items() if package in packages), None)
        if not extra:
            raise
        logger.error('this needs %s; run: pip install "lit-bwe[%s]"', package, extra)
    except Terminated:
        logger.error("terminated")
        return 143
    except KeyboardInterrupt:
        logger.error("interrupted")
        return 130
    finally:
        logger.removeHandler(notices)
    return 1


def dispatch(arguments: list[str]) -> int:
    common, arguments = plugin_parser().parse_known_args(arguments)
    command = arguments[0] if arguments else "--help"
    if command in ("-h", "--help"):
        print("usage: lit-bwe COMMAND [--help] ...\n\nTurn narrowband telephone speech into wideband speech.\n")
        print(*(f"  {name:10}{summary}" for name, summary in COMMANDS.items()), sep="\n")
        return 0
    if command == "--version":
        print("lit-bwe", import_module("importlib.metadata").version("lit-bwe"))
        return 0
    if command not in COMMANDS:
        raise unknown("command", command, COMMANDS)
    for name in common.plugin:
        import_module("lit_bwe.plugins").load(name)
    if command in TRAINER_COMMANDS:  # Lightning answers SIGTERM itself, once the step is done
        return import_module("lit_bwe.cli.trainer").main(arguments)
    with terminable():
        return import_module(f"lit_bwe.cli.{command}").main(arguments[1:])
