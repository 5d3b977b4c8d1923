"""Search a preset's settings with Optuna. The same command resumes the study. Other options go to every `fit`."""

import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lit_bwe import plugins
from lit_bwe.cli.parser import command_parser
from lit_bwe.errors import UserError
from lit_bwe.runs.study import BEST_CONFIG, LOGS, TABLE, Study

TABLE_ROWS = 20


def main(arguments: list[str]) -> int:
    parser = command_parser("sweep", __doc__)
    parser.add_argument("sweep", help="a YAML file, or a shipped sweep such as demo, amrconvnet, cqt-abe or wideline")
    parser.add_argument("--trials", type=int, metavar="N", help="the study's total, counting those it already has")
    parser.add_argument("--workers", type=int, default=1, metavar="N", help="trials at a time here (default: 1)")
    parser.add_argument("--storage", metavar="URL", help="postgresql://USER@HOST/DATABASE (default: SQLite in DIR)")
    parser.add_argument("--name", help="of the study and its W&B group (default: the file's name)")
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="the study's folder (default: studies/NAME)")
    refuse_stray_passwords(arguments)
    options, rest = parser.parse_known_args(arguments)
    if options.workers < 1:
        parser.error("--workers must be at least 1")
    for word in rest:
        if re.fullmatch(r"--(?!model\b|seed_everything\b)[\w-]+(=.*)?", word):  # the other keys of `fit` have a dot
            parser.error(f"unrecognized arguments: {word}")

    from lit_bwe.files import safe_name
    from lit_bwe.search.definition import load_sweep
    from lit_bwe.search.search import run_sweep

    sweep = load_sweep(options.sweep, list(fit_overrides(rest)), name=options.name, trials=options.trials)
    folder = options.output or Path("studies", safe_name(sweep.name))
    study = run_sweep(sweep, folder, options.storage, options.workers)
    print_summary(study)
    if not study.best:
        raise UserError(f"no trial finished within the constraints, so there is no {BEST_CONFIG}; see {folder / LOGS}")
    print("\nTrain the best again: ", plugins.command("lightning", "fit", "--config", folder / BEST_CONFIG))
    print(f"Compare the trials:    lit-bwe report {shlex.quote(str(folder))} -o report.html")
    return 0


def print_summary(study: Study) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    header, *rows = study.table()
    numbers = (Column(Text(title), justify="right", no_wrap=True) for title in header[:-2])
    table = Table(*numbers, *(Column(title, overflow="fold") for title in header[-2:]), box=None, pad_edge=False)
    for row in rows[:TABLE_ROWS]:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 240).print(table)
    if len(rows) > TABLE_ROWS:
        print(f"and {len(rows) - TABLE_ROWS} more in {TABLE}")


def refuse_stray_passwords(arguments: list[str]) -> None:
    """Under a misspelt --storage, a URL would be passed to `fit`, which logs what it does not understand."""
    for before, argument in zip(["", *arguments], arguments, strict=False):
        if re.search(r"://.*(@|password=)", argument) and "--storage" not in (before, argument.partition("=")[0]):
            raise UserError("a database URL belongs after --storage")


def fit_overrides(arguments: list[str]) -> Iterator[tuple[str, Any]]:
    """`--key value` and `--key=value`, with values as the sweep file would give them."""
    import yaml

    words = iter(arguments)
    for word in words:
        key, equals, value = word.partition("=")
        text = value if equals else next(words, None)
        if not key.startswith("--") or text is None:
            raise UserError(f"cannot read {word!r}: name the sweep first, then give settings as --key value")
        try:
            parsed = yaml.safe_load(text)
        except yaml.YAMLError:
            parsed = text
        # A folder called 007 or `no` must stay as it was typed.
        plain = isinstance(parsed, list | dict) or str(parsed).lower() == text.lower()
        yield key.removeprefix("--"), parsed if plain else text
