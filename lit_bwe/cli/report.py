"""Compare runs, studies and evaluations on one page that opens offline, or as a W&B report."""

import re
from pathlib import Path

from lit_bwe.cli.parser import command_parser
from lit_bwe.errors import unknown


def main(arguments: list[str]) -> int:
    parser = command_parser("report", __doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="of a run, a study or an evaluation")
    parser.add_argument("-o", "--output", type=Path, help="the page (default: report.html, or none with --wandb)")
    parser.add_argument("--wandb", metavar="ENTITY/PROJECT", help="create or update a W&B report of the same title")
    parser.add_argument("--title", help="(default: the folders' names)")
    parser.add_argument(
        "--metric", help="ranks the models (default: a study's objective, or else pesq_wb, or lsd above 16 kHz)"
    )
    parser.add_argument("--top", type=int, default=5, metavar="N", help="of each study's trials, as runs (default: 5)")
    parser.add_argument(
        "--examples",
        type=int,
        default=1,
        metavar="N",
        help="for each channel (default: 1); with 0 no speech is included",
    )
    options = parser.parse_intermixed_args(arguments)
    if min(options.top, options.examples) < 0:
        parser.error("--top and --examples must be 0 or more")
    if options.wandb is not None and not re.fullmatch("[^/]+/[^/]+", options.wandb):
        parser.error("--wandb takes ENTITY/PROJECT, such as my-team/lit-bwe")

    from lit_bwe.evaluation.metrics import METRICS
    from lit_bwe.reports.page import check_page_path
    from lit_bwe.reports.sources import read_sources

    if options.metric and options.metric not in METRICS:
        raise unknown("metric", options.metric, METRICS)
    output = options.output or (None if options.wandb else Path("report.html"))
    if output:
        check_page_path(output, "report")
    sources = read_sources(options.folders, options.top)
    metric = options.metric or (sources.studies[0][0].leading.partition("/")[0] if sources.studies else "")
    names = sorted({folder.resolve().name for folder in options.folders})
    title = options.title or ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
    if output:
        from lit_bwe.reports.html import write_report

        write_report(output, sources, title, metric, options.examples)
        print(output)
    if options.wandb:
        from lit_bwe.reports.wandb_report import publish

        print(publish(options.wandb, sources, title, metric))
    return 0
