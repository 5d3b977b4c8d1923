"""Build a blind comparison test as one page. `lit-bwe listen score FILES...` scores the answers that it saves."""

import math
from pathlib import Path

from lit_bwe.cli.parser import command_parser
from lit_bwe.errors import UserError


def main(arguments: list[str]) -> int:
    return score(arguments[1:]) if arguments[:1] == ["score"] else build(arguments)


def build(arguments: list[str]) -> int:
    parser = command_parser("listen", __doc__)
    parser.add_argument("--data", required=True, type=Path, metavar="DIR", help="a folder of wideband speech")
    parser.add_argument(
        "--model",
        required=True,
        action="append",
        metavar="[NAME=]SOURCE",
        help="a bundled model, a checkpoint, an ONNX file, or a folder of ready output named as in --data; repeatable",
    )
    parser.add_argument(
        "--oracle-gain", action="store_true", help="add each CQT-ABE model with the true high-band gain"
    )
    parser.add_argument(
        "--against",
        action="append",
        metavar="NAME",
        help="what each model is compared with: narrowband, original (default: both) or a model; repeatable",
    )
    parser.add_argument("--channel", help="the line (default: amr-4.75, or clean for input above 8 kHz)")
    parser.add_argument("--rates", nargs=2, type=int, metavar=("IN", "OUT"), help="in Hz (default: the models')")
    parser.add_argument("--utterances", type=int, default=10, metavar="N", help="for each comparison (default: 10)")
    parser.add_argument("--seed", type=int, default=0, help="picks the utterances (default: 0)")
    parser.add_argument("-o", "--output", type=Path, default=Path("listening.html"), help="(default: listening.html)")
    options = parser.parse_args(arguments)
    if options.utterances < 1:
        parser.error("--utterances must be at least 1")

    from lit_bwe import channels
    from lit_bwe.audio import NARROW_RATE
    from lit_bwe.models.rates import checked_rates
    from lit_bwe.reports.listening import stimuli
    from lit_bwe.reports.listening.build import write_test
    from lit_bwe.reports.listening.conditions import ANCHORS, load_conditions
    from lit_bwe.reports.page import check_page_path

    check_page_path(options.output, "listening")
    asked = options.rates and checked_rates(*options.rates)
    conditions, rates = load_conditions(options.model, options.oracle_gain, options.data, asked)
    channel = channels.parse(options.channel or ("amr-4.75" if rates.input <= NARROW_RATE else "clean"))
    comparisons = stimuli.compare(list(conditions), options.against or ANCHORS)
    speech = stimuli.choose_speech(options.data, options.utterances, options.seed, rates)
    clips = stimuli.render(options.data, speech, channel, conditions, rates)
    pairs = write_test(options.output, clips, comparisons, rates.output)
    print(f"{options.output}: {pairs} pairs, {rates}, channel {channel.label}")
    print(*(f"  {system} against {anchor}" for system, anchor in comparisons), sep="\n")
    return 0


def score(arguments: list[str]) -> int:
    parser = command_parser("listen score", "Comparison MOS, from -3 to +3, with 95% intervals over listeners.")
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="answers saved by the listening page")
    parser.add_argument("-o", "--output", type=Path, metavar="CSV", help="also write the table to this file")
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")
    options = parser.parse_args(arguments)
    if options.output and options.output.suffix.lower() != ".csv":
        parser.error("the output must end in .csv")
    if options.output and options.output.exists() and not options.overwrite:
        raise UserError(f"{options.output} exists; name another file, or pass --overwrite to replace it")

    from lit_bwe.evaluation.markup import markdown_table
    from lit_bwe.files import write_csv
    from lit_bwe.reports.listening.answers import read_sittings
    from lit_bwe.reports.listening.cmos import comparison_mos

    scores = comparison_mos(read_sittings(options.files))
    rows = [["system", "against", "CMOS", "95% interval", "listeners", "ratings"]]
    for row in scores:
        mean = "" if math.isnan(row.cmos) else f"{row.cmos:+.2f}"
        interval = "needs 2 listeners" if math.isnan(row.low) else f"{row.low:+.2f} to {row.high:+.2f}"
        rows.append([row.system, row.against, mean, interval, str(row.listeners), str(row.ratings)])
    print(markdown_table(rows))
    if options.output:
        write_csv(options.output, [row._asdict() for row in scores])
    return 0
