"""Pass wideband speech through a telephone channel, giving aligned 8 kHz audio. An .amr output is the bitstream."""

from lit_bwe.cli.parser import add_file_arguments, command_parser


def main(arguments: list[str]) -> int:
    parser = command_parser("degrade", __doc__)
    add_file_arguments(parser)
    parser.add_argument(
        "--channel",
        default="amr-12.2",
        help="amr-4.75 to amr-12.2 (the default) or amr-adaptive, each also with -dtx; "
        "g711-ulaw, g711-alaw, gsm, g721, mp3, opus, clean or telephone; "
        "then any of +hiss45, +hum50, +dither60, +8bit, +resample and +loss3",
    )
    options = parser.parse_args(arguments)

    from functools import partial

    from lit_bwe import channels
    from lit_bwe.audio.batch import convert_all, plan
    from lit_bwe.audio.writer import output_format
    from lit_bwe.channels.degrade import degrade_file

    channel = channels.parse(options.channel)
    jobs = plan(options.inputs, options.output, options.format, options.overwrite, options.skip_existing)
    if jobs and jobs[0].target.suffix.lower() != ".amr":
        output_format(jobs[0].target.suffix)  # one message, not one for each file
    return 1 if convert_all(jobs, partial(degrade_file, channel), "Degrading") else 0
