"""Score models, or finished files, against wideband references. Means come with 95% intervals."""

from pathlib import Path

from lit_bwe.cli.parser import command_parser
from lit_bwe.errors import UserError, unknown


def main(arguments: list[str]) -> int:
    parser = command_parser("evaluate", __doc__)
    parser.add_argument("--data", "--reference", required=True, type=Path, help="a folder of wideband speech")
    parser.add_argument("--model", action="append", default=[], help="a name, checkpoint or ONNX file; repeatable")
    parser.add_argument("--channel", action="append", default=[], help="repeatable; amr means all eight rates")
    parser.add_argument(
        "--estimate", action="append", default=[], help="a folder of finished files, named like the references"
    )
    parser.add_argument("--metric", action="append", help="score only this, such as pesq_nb or lsd; repeatable")
    parser.add_argument("--also", action="append", default=[], help="add visqol or wer, which are slow; repeatable")
    parser.add_argument("-o", "--output", type=Path, help="a folder for per-utterance CSV and audio examples")
    parser.add_argument("--overwrite", action="store_true", help="replace the results in that folder")
    parser.add_argument("--workers", type=int, help="processes (default: one for each core)")
    options = parser.parse_args(arguments)
    if not options.channel and (options.model or not options.estimate):
        parser.error("name a --channel, such as amr-4.75, or amr for all eight rates")
    if options.workers is not None and options.workers < 1:
        parser.error("--workers must be 1 or more")

    from lit_bwe import channels
    from lit_bwe.evaluation.comparison import evaluate
    from lit_bwe.evaluation.metrics import METRICS, STANDARD
    from lit_bwe.evaluation.table import table
    from lit_bwe.runs.evaluation import save_evaluation

    metrics = list(dict.fromkeys([*(options.metric or STANDARD), *options.also]))
    for name in metrics:
        if name not in METRICS:
            raise unknown("metric", name, METRICS)
    if options.output and options.output.exists() and any(options.output.iterdir()) and not options.overwrite:
        raise UserError(f"{options.output} is not empty; choose another folder or pass --overwrite")

    lines = channels.expand(options.channel)
    evaluation = evaluate(options.data, lines, options.model, options.estimate, metrics, options.workers)
    if options.output:
        save_evaluation(evaluation, options.output)
    print(table(evaluation))
    if not any(value == value for score in evaluation.scores for value in score.values.values()):
        raise UserError(f"no file in {options.data} could be scored")
    return 0
