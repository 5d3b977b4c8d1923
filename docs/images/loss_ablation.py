"""Draws loss-ablation.png from the sweep's folder: `python docs/images/loss_ablation.py studies/loss-ablation`."""

import sys
from pathlib import Path

from matplotlib.figure import Figure

from lit_bwe.reports.sources import read_sources

PANELS = {"val/loss_time": "Waveform error", "val/loss_stft": "STFT magnitude error", "val/pesq_nb": "PESQ-NB"}


def main() -> None:
    runs = sorted(read_sources([Path(sys.argv[1])], top=3).runs, key=lambda run: run.name)
    figure = Figure((11, 3.1), layout="constrained")
    for axis, (key, title) in zip(figure.subplots(1, 3), PANELS.items(), strict=True):
        for run in runs:
            axis.plot(*run.curves[key], marker=".", label=run.settings["model.loss"])
        axis.set(title=title, xlabel="Step")
    axis.axhline(runs[0].curves["val_input/pesq_nb"][1][0], color="grey", linestyle="--", label="input")
    axis.legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(Path(__file__).with_name("loss-ablation.png"), dpi=100)


if __name__ == "__main__":
    main()
