"""Pass wideband speech through a telephone channel, giving aligned audio. An .amr output is the bitstream."""

from lit_bwe.cli.parser import add_file_arguments, command_parser, plan_files


def main(arguments: list[str]) -> int:
    parser = command_parser("degrade", __doc__)
    add_file_arguments(parser)
    parser.add_argument(
        "--channel",
        default="amr-12.2",
        help="a codec: amr-4.75 to amr-12.2 (the default), g711-ulaw, g711-alaw, gsm, g722, g723.1, g726-32, g729, "
        "mp3-8, opus-8, clean and more; or codecs and stages in a row, as in handset8,amr-7.4,gsm+burst5+hiss45",
    )
    options = parser.parse_args(arguments)

    from functools import partial

    from lit_bwe import channels
    from lit_bwe.audio.batch import convert_all
    from lit_bwe.audio.writer import output_format
    from lit_bwe.channels.degrade import degrade_file

    channel = channels.parse(options.channel)
    jobs = plan_files(options, "Degraded by lit-bwe")
    if jobs and jobs[0].target.suffix.lower() != ".amr":
        output_format(jobs[0].target.suffix)  # one message, not one for each file
    return 1 if convert_all(jobs, partial(degrade_file, channel, jobs.comment), "Degrading", options.threads) else 0
