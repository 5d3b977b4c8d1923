"""Whether wideband speech is left alone, and whether calls that were saved at a high rate score like the originals."""

import argparse
import logging
from pathlib import Path

import av
import numpy as np

import lit_bwe
from lit_bwe import audio, channels
from lit_bwe.audio import NARROW_RATE, WIDE_RATE
from lit_bwe.evaluation.metrics import score
from lit_bwe.inference.recording import Recording, survey

SCORED, DECIDED = 20, 120  # utterances, spread evenly over the folder


def with_ffmpeg(narrow: np.ndarray, rate: int) -> np.ndarray:
    frame = av.AudioFrame.from_ndarray(narrow[None], "flt", "mono")
    frame.rate = NARROW_RATE
    resampler = av.AudioResampler(rate=rate)
    return np.concatenate([part.to_ndarray()[0] for part in [*resampler.resample(frame), *resampler.resample(None)]])


def linearly(narrow: np.ndarray, rate: int) -> np.ndarray:
    times = np.arange(len(narrow) * rate // NARROW_RATE) * NARROW_RATE / rate
    return np.interp(times, np.arange(len(narrow)), narrow)


RESAMPLERS = {
    "soxr": lambda narrow, rate: audio.resample(narrow, NARROW_RATE, rate),
    "FFmpeg": with_ffmpeg,
    "linear": linearly,
}


def is_kept(samples: np.ndarray, rate: int) -> bool:
    return bool(survey(Recording("", lambda: [samples[:, None]], rate, 1, 0))[0][0])


def quality(references: list[np.ndarray], calls: list[np.ndarray], rate: int) -> str:
    pairs = ((wide, lit_bwe.enhance(call, rate)) for wide, call in zip(references, calls, strict=True))
    scores = [score(wide, audio.fit_length(estimate, len(wide)), ["pesq_nb", "high"]) for wide, estimate in pairs]
    pesq, high = np.mean([[row["pesq_nb"], row["high"]] for row in scores], 0)
    return f"{pesq:.3f} | {high:+.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, type=Path, help="a folder of wideband speech")
    parser.add_argument("--score-on", type=Path, help="another folder for the table, such as held-out speakers")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    paths = audio.find_audio(options.data)
    missed = [path for path in paths if not is_kept(audio.read_mono(path, WIDE_RATE), WIDE_RATE)]
    print(f"Wideband files left alone: {len(paths) - len(missed)} of {len(paths)}", *missed, sep="\n")

    paths = audio.find_audio(options.score_on or options.data)
    references = [audio.read_mono(path, WIDE_RATE) for path in paths[:: max(1, len(paths) // DECIDED)][:DECIDED]]
    calls = list(map(channels.parse("amr-4.75"), references))
    scored = slice(None, None, max(1, len(calls) // SCORED))
    print(f"\n| AMR 4.75 saved at | Enhanced, of {len(calls)} | PESQ-NB | High |\n|---|---|---|---|")
    print(f"| 8000 Hz | {len(calls)} | {quality(references[scored], calls[scored], NARROW_RATE)} |", flush=True)
    for name, resampler in RESAMPLERS.items():
        for rate in (16000, 44100, 48000):
            saved = [audio.from_pcm16(audio.to_pcm16(resampler(call, rate))) for call in calls]
            count = sum(not is_kept(call, rate) for call in saved)
            print(f"| {rate} Hz, {name} | {count} | {quality(references[scored], saved[scored], rate)} |", flush=True)


if __name__ == "__main__":
    main()
