"""Turn telephone recordings into wideband speech of the same length."""

from lit_bwe.cli.parser import add_file_arguments, add_model_arguments, command_parser, load_model, plan_files


def main(arguments: list[str]) -> int:
    parser = command_parser("enhance", __doc__)
    add_file_arguments(parser)
    add_model_arguments(parser)
    parser.add_argument("--sample-type", default="int16", help="int16 (the default), int24, int32 or float32")
    parser.add_argument("--force", action="store_true", help="enhance wideband audio too, replacing its own high band")
    options = parser.parse_args(arguments)

    from lit_bwe.audio.writer import output_format
    from lit_bwe.inference.offline import enhance_files
    from lit_bwe.progress import cores

    jobs = plan_files(options, "Enhanced by lit-bwe")
    if jobs:
        output_format(jobs[0].target.suffix, options.sample_type)  # one message, not one for each file
    threads = options.threads or cores()
    return 1 if enhance_files(jobs, load_model(options, threads), threads, options.force, options.sample_type) else 0
