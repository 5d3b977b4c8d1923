"""Score models, or finished files, against wideband references. Means come with 95% intervals."""

import argparse
import math
from pathlib import Path
from typing import Any

from lit_bwe.cli.parser import command_parser
from lit_bwe.errors import UserError, require_positive, unknown


class Once(argparse.Action):
    """Refuses a repeat, which argparse would drop in silence."""

    def __call__(self, parser: argparse.ArgumentParser, options: Any, value: Any, name: str | None = None) -> None:
        if getattr(options, self.dest) is not None:
            parser.error(f"{name} can be given only once")
        setattr(options, self.dest, value)


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = command_parser("evaluate", __doc__)

    def repeatable(name: str, metavar: str, help: str) -> None:
        parser.add_argument(name, action="append", default=[], metavar=metavar, help=f"{help}; repeatable")

    folder: dict[str, Any] = {"action": Once, "type": Path, "metavar": "DIR"}
    parser.add_argument("--data", "--reference", required=True, help="a folder of wideband speech", **folder)
    repeatable("--channel", "LABEL", "a simulated line, where amr means all eight rates")
    parser.add_argument("--inputs", help="telephone recordings of the references, in place of --channel", **folder)
    repeatable("--model", "[NAME=]MODEL", "a bundled model, a checkpoint or an ONNX file")
    repeatable("--estimate", "[NAME=]DIR", "a folder of finished files, named like the references")
    repeatable("--speaker", "NAME", "score only this speaker")
    repeatable("--metric", "NAME", "score only this, such as pesq_nb or lsd")
    repeatable("--also", "NAME", "add visqol or wer, which are slow")
    parser.add_argument("--baseline", action=Once, metavar="NAME", help="add paired differences from this row")
    parser.add_argument(
        "--rates", action=Once, type=int, nargs=2, metavar=("IN", "OUT"), help="the sample rates, in Hz"
    )
    parser.add_argument("-o", "--output", help="a folder for CSV, Markdown and LaTeX tables and audio", **folder)
    parser.add_argument("--overwrite", action="store_true", help="replace the results in that folder")
    parser.add_argument("--workers", type=int, help="the most processes (default: one for each core)")
    options = parser.parse_args(arguments)
    if options.channel and options.inputs:
        parser.error("--inputs have been through a line already, so leave out --channel")
    if not (options.channel or options.inputs) and (options.model or not options.estimate):
        parser.error("name a --channel, such as amr-4.75, or amr for all eight rates; or give recordings as --inputs")
    require_positive(workers=options.workers)
    return options


def main(arguments: list[str]) -> int:
    options = parse(arguments)

    from lit_bwe import channels
    from lit_bwe.evaluation.comparison import evaluate
    from lit_bwe.evaluation.metrics import METRICS, STANDARD
    from lit_bwe.evaluation.table import table
    from lit_bwe.models.rates import checked_rates
    from lit_bwe.runs.evaluation import save_evaluation

    metrics = list(dict.fromkeys([*(options.metric or STANDARD), *options.also]))
    for name in metrics:
        if name not in METRICS:
            raise unknown("metric", name, METRICS)
    if options.output and options.output.exists() and any(options.output.iterdir()) and not options.overwrite:
        raise UserError(f"{options.output} is not empty; choose another folder or pass --overwrite")

    evaluation = evaluate(
        options.data,
        channels.expand(options.channel),
        options.model,
        options.estimate,
        inputs=options.inputs,
        speakers=options.speaker,
        metrics=metrics,
        rates=options.rates and checked_rates(*options.rates),
        baseline=options.baseline,
        workers=options.workers,
    )
    print(table(evaluation))
    if options.output:
        save_evaluation(evaluation, options.output)
    scored = {score.model for score in evaluation.scores if not all(map(math.isnan, score.values.values()))}
    if unscored := [label for label in evaluation.models if label not in scored]:
        raise UserError(f"no file in {options.data} could be scored" + f" for {', '.join(unscored)}" * bool(scored))
    return 0
