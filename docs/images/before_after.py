"""Draws before-after.png from the bundled demo speech: `python docs/images/before_after.py`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import lit_bwe
from lit_bwe import audio, channels
from lit_bwe.audio import NARROW_RATE, WIDE_RATE

SPEECH = Path(lit_bwe.__file__).parent / "assets/demo/test/cards/05.flac"


def main() -> None:
    original = audio.read_mono(SPEECH, WIDE_RATE)
    call = channels.parse("amr-4.75")(original)
    panels = {
        "The call (AMR 4.75 kbit/s)": audio.resample(call, NARROW_RATE, WIDE_RATE),
        "After lit-bwe enhance": lit_bwe.enhance(call, NARROW_RATE),
        "The original, never seen by the model": original,
    }
    figure = Figure((11, 3.1), layout="constrained")
    axes = figure.subplots(1, 3, sharey=True)
    for axis, (title, samples) in zip(axes, panels.items(), strict=True):
        scaled = samples / np.std(original) + 1e-9  # one scale for all three
        axis.specgram(scaled, NFFT=384, noverlap=336, Fs=WIDE_RATE, cmap="magma", vmin=-85, vmax=-15)
        axis.set(title=title, xlabel="Seconds")
    axes[0].set_yticks(range(0, 8001, 2000), labels=["0", "2", "4", "6", "8"])
    axes[0].set_ylabel("kHz")
    figure.savefig(Path(__file__).with_name("before-after.png"), dpi=100)


if __name__ == "__main__":
    main()
