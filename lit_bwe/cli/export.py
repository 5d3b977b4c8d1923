"""Write a checkpoint as one ONNX file, which enhances without torch. The file is checked against torch first."""

import logging
from pathlib import Path

from lit_bwe.cli.parser import command_parser
from lit_bwe.errors import UserError

logger = logging.getLogger(__name__)


def main(arguments: list[str]) -> int:
    parser = command_parser("export", __doc__)
    parser.add_argument("checkpoint", help="a checkpoint of a gradient-trained model, or a bundled model's name")
    parser.add_argument("-o", "--output", required=True, type=Path, help="the .onnx file to write")
    parser.add_argument("--overwrite", action="store_true", help="replace the output if it exists")
    options = parser.parse_args(arguments)
    if options.output.suffix.lower() != ".onnx":
        raise UserError(f"the output's name must end in .onnx, unlike {options.output}")
    if options.output.exists() and not options.overwrite:
        raise UserError(f"{options.output} exists; pass --overwrite to replace it")

    from lit_bwe.inference.export import export
    from lit_bwe.models.checkpoint import load_model

    snr = export(load_model(options.checkpoint), options.output)
    logger.info("wrote %s, which agrees with torch to %.0f dB on speech", options.output, snr)
    return 0
