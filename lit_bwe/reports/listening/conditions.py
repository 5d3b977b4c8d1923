"""The systems that a listening test compares, and the rates at which it runs."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from lit_bwe import audio, inference
from lit_bwe.audio import Rates
from lit_bwe.errors import UserError
from lit_bwe.evaluation.folders import match_folders
from lit_bwe.evaluation.received import Received
from lit_bwe.evaluation.results import BASELINE
from lit_bwe.evaluation.systems import choose_rates, name_systems

NARROWBAND, ORIGINAL = ANCHORS = "narrowband", "original"

Condition = Callable[[Path, Received], np.ndarray]
"""What one system makes of a file's speech after the line, at the test's output rate."""


def load_conditions(
    models: Sequence[str], oracle_gain: bool, data: Path, asked: Rates | None
) -> tuple[dict[str, Condition], Rates]:
    """Each of `models` is a source, or NAME=SOURCE."""
    sources = name_systems(models, [])[0]
    conditions: dict[str, Condition] = {}
    needs: dict[str, Rates] = {}
    folders = []
    for name, source in sources.items():
        if name in ANCHORS:
            raise UserError(f"two systems are called {name}; name one with --model NAME=SOURCE")
        if source == BASELINE:
            conditions[name] = partial(enhanced, None)
        elif Path(source).is_dir():
            folders.append(Path(source))
            conditions[name] = partial(ready_made, source, match_folders(data, Path(source)))
        else:
            enhancer = inference.load(source)
            conditions[name], needs[name] = partial(enhanced, enhancer), enhancer.rates
            if oracle_gain and (oracle := with_oracle_gain(source)):
                conditions[f"{name}, oracle gain"] = oracle
    if oracle_gain and len(conditions) == len(sources):
        raise UserError("--oracle-gain needs the checkpoint of a CQT-ABE model among the --model options")
    samples = [audio.find_audio(folder)[0] for folder in (data, *folders)]
    return conditions, choose_rates(asked, needs, samples, bool(folders))[0]


def enhanced(enhancer: inference.Enhancer | None, path: Path, received: Received) -> np.ndarray:
    return received.enhanced(enhancer)


def ready_made(folder: str, files: dict[Path, list[Path]], path: Path, received: Received) -> np.ndarray:
    if len(files[path]) != 1:
        raise UserError(f"{folder} must hold one file for {path}, but has {len(files[path])}")
    return audio.read_mono(files[path][0], received.rates.output)


def with_oracle_gain(source: str) -> Condition | None:
    if source.lower().endswith(".onnx"):
        return None
    import torch

    from lit_bwe.models.checkpoint import load_model
    from lit_bwe.models.cqt_abe import CQTABEModel

    model = load_model(source)
    if not isinstance(model, CQTABEModel):
        return None

    def extend(path: Path, received: Received) -> np.ndarray:
        narrow, rate = received.at(model.input_rate), received.rates.output
        target = audio.resample(received.reference, rate, model.output_rate)
        signals = narrow, audio.fit_length(target, model.rates.to_output(len(narrow)))
        inputs, targets = (torch.from_numpy(signal)[None] for signal in signals)
        estimate = model.extend(inputs, targets, gain="oracle")
        return audio.resample(estimate[0].numpy(), model.output_rate, rate)

    return extend
