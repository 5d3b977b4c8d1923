"""The CQT-ABE paper's Table 1 on TSP. It fits the `cqt-abe-tsp` preset first, unless the run folder holds that fit.

This measures quality, not speed, and the fit takes tens of minutes.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from lit_bwe import SpeechDataModule, audio, channels
from lit_bwe.evaluation import spectra
from lit_bwe.evaluation.metrics import score
from lit_bwe.evaluation.scoring import spread
from lit_bwe.files import read_yaml
from lit_bwe.models.checkpoint import load_model
from lit_bwe.models.cqt_abe import CQTABEModel
from lit_bwe.progress import progress
from lit_bwe.training.cli import run
from lit_bwe.training.data.recordings import Utterance

UNSEEN = ["FK", "FL", "MK", "ML"]
TRAIN_UTTERANCES = 240
PAPER = {  # Train and test, as mean (standard deviation).
    ("none", "oracle"): ("3.01 (0.72)", "5.28 (1.51)"),
    ("none", "estimated"): ("3.21 (0.71)", "5.39 (1.49)"),
    ("oracle", "oracle"): ("1.89 (0.37)", "3.13 (0.67)"),
    ("oracle", "estimated"): ("2.16 (0.38)", "3.30 (0.67)"),
    ("estimated", "oracle"): ("2.46 (0.40)", "4.64 (1.06)"),
    ("estimated", "estimated"): ("2.66 (0.42)", "4.77 (1.05)"),
}
# Other readings of the metric, whose details the paper leaves out.
READINGS = {"pauses counted": {"ACTIVE_RANGE_DB": 200}, "LP order 10": {"LP_ORDER": 10}}


def measure(model: CQTABEModel, utterance: Utterance) -> dict[object, float]:
    narrow, wide = channels.parse("telephone").pair(utterance.resampled(audio.WIDE_RATE))
    wide = audio.fit_length(wide, 2 * len(narrow))
    reference, analysis = torch.tensor(wide)[None], model.analyse(torch.tensor(narrow)[None])
    outputs = {condition: model.resynthesise(analysis, reference, *condition)[0].numpy() for condition in PAPER}
    true = model.transform(reference).bins[:, model.low_bins :, : analysis.high.shape[-1]].abs()
    perfect = model.resynthesise(analysis._replace(high=true), reference, "oracle", "estimated")[0].numpy()
    outputs |= {"Plain upsampling": audio.resample(narrow, 8000, 16000), "True magnitudes, estimated phase": perfect}

    values = {name: score(wide, output, ["rms_lsd"])["rms_lsd"] for name, output in outputs.items()}
    values["High of the practical system"] = score(wide, outputs["estimated", "estimated"], ["high"])["high"]
    smoothed = model.resynthesise(model.smooth(analysis), None, "estimated", "estimated")[0].numpy()
    scores = score(wide, smoothed, ["rms_lsd", "high"])
    values |= {"Practical system with smoothing": scores["rms_lsd"], "High with smoothing": scores["high"]}
    for reading, settings in READINGS.items():
        with patch.multiple(spectra, **settings):
            for title, kind in (("Practical system", "estimated"), ("Both oracles", "oracle")):
                values[f"{title}, {reading}"] = score(wide, outputs[kind, kind], ["rms_lsd"])["rms_lsd"]
    return values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, type=Path, help="a folder that holds TSP, a folder to each speaker")
    parser.add_argument("--run", type=Path, default=Path("runs/cqt-abe-tsp"), help="the fit's folder")
    options = parser.parse_args()
    if not (options.run / "config.yaml").exists():
        run(["fit", "--config", "cqt-abe-tsp", "--data.root", str(options.data), "--run.dir", str(options.run)])
    checkpoint = options.run / "checkpoints" / "last.ckpt"
    model, config = load_model(checkpoint), read_yaml(options.run / "config.yaml")
    seen = SpeechDataModule(**config["data"] | {"root": options.data}).splits
    sets = {
        "Train": spread(seen.train, TRAIN_UTTERANCES),
        "Unseen sentences": seen.test,
        "Unseen speakers": SpeechDataModule(options.data, test_speakers=UNSEEN).splits.test,
    }

    cells = defaultdict(list)
    with progress("Scoring", sum(map(len, sets.values()))) as advance:
        for utterances in sets.values():
            rows = []
            for utterance in utterances:
                rows.append(measure(model, utterance))
                advance(1)
            for name in rows[0]:
                values = [row[name] for row in rows]  # a failed score shows as nan
                cells[name].append(f"{np.mean(values):.2f} ({np.std(values):.2f})")

    iterations = torch.load(checkpoint, weights_only=True, mmap=True)["epoch"]
    print(f"{len(model.weights)} components, {iterations} iterations on {len(seen.train)} utterances\n")
    titles = " | ".join(f"{name} ({len(utterances)})" for name, utterances in sets.items())
    print(f"| Gain | Phase | {titles} | Paper, train | Paper, test |\n" + "|---" * 7 + "|")
    for condition, paper in PAPER.items():
        print("| " + " | ".join([*condition, *cells.pop(condition), *paper]) + " |")
    print(f"\n| | {titles} |\n" + "|---" * 4 + "|")
    for name, row in cells.items():
        print("| " + " | ".join([name, *row]) + " |")


if __name__ == "__main__":
    main()
