"""Whether calls that were saved at a high rate are enhanced as at 8 kHz, and wideband sound is left alone."""

import argparse
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import saved_calls as saved
from numpy.random import Generator, default_rng
from scipy import signal

import lit_bwe
from lit_bwe import audio, channels
from lit_bwe.audio import NARROW_RATE, WIDE_RATE
from lit_bwe.evaluation.metrics import score
from lit_bwe.inference.survey import WHOLE, Section, survey

UTTERANCES, TURNS = 40, 8  # in each row, and in each of its conversations
LINES = ["amr-4.75", "g711-ulaw", "gsm", "amr-12.2"]
ROWS = [  # the rate, the upsampler, and what happens after it
    (48000, "soxr", "16 bits"),
    *((44100, upsampler, "16 bits") for upsampler in ("FFmpeg", "linear")),
    *((16000, upsampler, "16 bits") for upsampler in ("short filter", "repeated")),
    (44100, "soxr", "clipping"),
    (48000, "soxr", "hiss"),
    *((16000, "soxr", damage) for damage in list(saved.DAMAGE)[1:]),
]
VOICES = {
    "dull": saved.dull,
    "reverberant": saved.reverberant,
    "noisy, 5 to 20 dB SNR": partial(saved.hissing, snr=(5, 20)),
    "quiet, peaks at -40 dB": lambda samples, rate, random: saved.peaking_at(samples, 0.01),
    "AMR-WB 6.6": lambda samples, rate, random: channels.parse("amr-wb-6.6")(samples),
    "AMR-WB 12.65": lambda samples, rate, random: channels.parse("amr-wb-12.65")(samples),
    "synthetic music": lambda samples, rate, random: saved.peaking_at(saved.music(len(samples), random), 0.5),
}


def sections(pieces: Iterable[np.ndarray], rate: int, edge: int = 4000) -> list[Section]:
    return survey((piece[:, None] for piece in pieces), 1, rate, edge)[0][0]


def stored(samples: np.ndarray) -> np.ndarray:
    return audio.from_pcm16(audio.to_pcm16(samples))


def pesq(reference: np.ndarray, estimate: np.ndarray) -> float:
    return score(reference, audio.fit_length(estimate, len(reference)), ["pesq_nb"])["pesq_nb"]


def left_alone(paths: list[Path]) -> None:
    missed, joined, seconds, spent = [], 0, 0.0, 0.0
    for first in range(0, len(paths), 100):
        group = {path: audio.read_mono(path, WIDE_RATE) for path in paths[first : first + 100]}
        missed += [path for path, samples in group.items() if sections([samples], WIDE_RATE)]
        start = time.process_time()
        joined += len(sections(group.values(), WIDE_RATE))
        spent += time.process_time() - start
        seconds += sum(map(len, group.values())) / WIDE_RATE
    print(f"Wideband files left alone: {len(paths) - len(missed)} of {len(paths)}", *missed, sep="\n")
    print(f"Sections enhanced when they are joined by hundreds: {joined}; surveyed at {seconds / spent:.0f}× real time")


def conversation(wide: list[np.ndarray], calls: list[np.ndarray], rate: int, random: Generator):
    """Wideband and narrowband turns of 2 to 3 s, cut from the middle of utterances so that they meet without a pause.

    Returns it with the times at which its turns start and stop, and the wideband truth of each turn.
    """
    turns, truths = [], []
    for index, (truth, call) in enumerate(zip(wide, calls, strict=True)):
        length = min(random.uniform(2, 3), len(truth) / WIDE_RATE)
        start = (len(truth) / WIDE_RATE - length) / 2
        sound = call if index % 2 else audio.resample(truth, WIDE_RATE, rate)
        turns.append(sound[round(start * rate) :][: round(length * rate)])
        truths.append(truth[round(start * WIDE_RATE) :][: round(length * WIDE_RATE)])
    return np.concatenate(turns), np.cumsum([0, *map(len, turns)]) / rate, truths


def saved_calls(wide: list[np.ndarray], calls: list[np.ndarray], random: Generator) -> None:
    print(f"\n| Saved as | Calls enhanced whole, of {len(wide)} | Wideband kept whole | Turns right ", end="")
    print("| Join error, median and 90th percentile | PESQ-NB against 8 kHz, mean and worst ", end="")
    print(f"| Turns that lose under 0.1, of {len(wide) // 2} |\n" + "|---" * 7 + "|")
    for rate, upsampler, name in ROWS:
        damage = partial(saved.DAMAGE[name], rate=rate, random=random)
        upsampled = [saved.UPSAMPLERS[upsampler](call, rate) for call in calls]
        whole = sum(sections([stored(damage(call))], rate) == [WHOLE] for call in upsampled)
        kept = sum(not sections([stored(damage(audio.resample(truth, WIDE_RATE, rate)))], rate) for truth in wide)

        right, errors, changes = 0, [], []
        for first in range(0, len(wide), TURNS):
            some = slice(first, first + TURNS)
            talk, joins, truths = conversation(wide[some], upsampled[some], rate, random)
            talk = stored(damage(talk))
            found = np.ravel(sections([talk], rate))
            errors += [np.abs(found - join).min(initial=np.inf) for join in joins[1:-1]]
            for index, (start, stop) in enumerate(zip(joins, joins[1:], strict=False)):
                right += np.mean(np.searchsorted(found, np.linspace(start, stop, 100)) % 2 == index % 2) >= 0.9
            result = lit_bwe.enhance(talk, rate)
            for truth, start, stop in zip(truths[1::2], joins[1::2], joins[2::2], strict=True):
                alone = audio.resample(talk[round(start * rate) : round(stop * rate)], rate, NARROW_RATE)
                within = result[round(start * WIDE_RATE) :]
                changes.append(pesq(truth, within) - pesq(truth, lit_bwe.enhance(alone, NARROW_RATE)))
        median, high = 1000 * np.percentile(errors, [50, 90], method="nearest")
        label = f"{rate / 1000:g} kHz, {upsampler if name == '16 bits' else name}"
        print(f"| {label} | {whole} | {kept} | {right} | {median:.0f}, {high:.0f} ms ", end="")
        print(f"| {np.mean(changes):+.3f}, {min(changes):+.3f} | {np.sum(np.array(changes) > -0.1)} |", flush=True)


def joins_heard(wide: list[np.ndarray], calls: list[np.ndarray], random: Generator) -> None:
    """A click would rise above both the kept and the enhanced sound, and a gap would fall below both."""
    talk = conversation(wide, [saved.UPSAMPLERS["soxr"](call, WIDE_RATE) for call in calls], WIDE_RATE, random)[0]
    versions = np.stack([lit_bwe.enhance(talk, WIDE_RATE), talk, lit_bwe.enhance(talk, WIDE_RATE, force=True)])
    rises, dips, floor = [], [], talk.var() / 10**4  # what lies 40 dB under the speech is not heard
    for join in filter(lambda join: 0 < join < np.inf, np.ravel(sections([talk], WIDE_RATE))):
        around = versions[:, round((join - 0.032) * WIDE_RATE) : round((join + 0.032) * WIDE_RATE)]
        power = signal.spectrogram(around, WIDE_RATE, "hann", 128, 64, detrend=False, scaling="spectrum")[2]
        low, high = (10 * np.log10(power[:, band].sum(1) + floor) for band in (slice(0, 28), slice(36, 64)))
        rises.append(high[0].max() - high[1:].max())
        dips.append((low[1:].min(0) - low[0]).max())
    print(f"\nAt {len(rises)} joins, the high band's peak rises by {np.median(rises):.1f} dB, at most {max(rises):.1f}")
    print(f"and the telephone band dips by {np.median(dips):.1f} dB, at most {max(dips):.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of wideband speech, all of which should be left alone")
    parser.add_argument("--score-on", required=True, type=Path, help="a folder of held-out speakers, for the tables")
    parser.add_argument("--fullband", type=Path, help="a folder of speech at 48 kHz, to ask the question at 8 kHz")
    options = parser.parse_args()
    if options.data:
        left_alone(audio.find_audio(options.data))

    random = default_rng(0)
    utterances = (audio.read_mono(path, WIDE_RATE) for path in audio.find_audio(options.score_on))
    wide = [saved.peaking_at(samples, 0.4) for samples in utterances if len(samples) >= 2 * WIDE_RATE]
    wide = [wide[index] for index in random.permutation(len(wide))[:UTTERANCES]]
    calls = [channels.parse(random.choice(LINES))(samples) for samples in wide]
    saved_calls(wide, calls, random)
    joins_heard(wide[:24], calls[:24], random)

    print(f"\n| Wideband sound | Kept whole, of {len(wide)} |\n|---|---|")
    for name, change in VOICES.items():
        kept = sum(not sections([stored(change(samples, WIDE_RATE, random))], WIDE_RATE) for samples in wide)
        print(f"| {name} | {kept} |")

    if options.fullband:
        full = [audio.read_mono(path, 48000) for path in audio.find_audio(options.fullband)]
        limited = [
            stored(audio.resample(audio.resample(samples, 48000, WIDE_RATE), WIDE_RATE, 48000)) for samples in full
        ]
        kept = sum(not sections([samples], 48000, 8000) for samples in full)
        whole = sum(sections([samples], 48000, 8000) == [WHOLE] for samples in limited)
        print(
            f"\nOf {len(full)} files at 48 kHz, {kept} are kept, and {whole} are enhanced whole once cut off at 8 kHz"
        )


if __name__ == "__main__":
    main()
