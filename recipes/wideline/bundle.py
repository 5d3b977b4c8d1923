"""Puts a run's weights into the package, in float16, as a checkpoint and as an ONNX file."""

import argparse

from lit_bwe.files import ASSETS
from lit_bwe.inference.export import export
from lit_bwe.models.checkpoint import load_model, save_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("name", choices=("wideline", "wideline-live"))
    options = parser.parse_args()
    save_model(load_model(options.checkpoint).half(), ASSETS / f"{options.name}.ckpt")
    export(load_model(options.name), ASSETS / f"{options.name}.onnx")


if __name__ == "__main__":
    main()
