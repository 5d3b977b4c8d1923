"""How a model treats hiss, 8-bit noise, lost frames, tones, room noise and music."""

import argparse
from pathlib import Path

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.signal import spectrogram, welch

import lit_bwe
from lit_bwe import audio, channels
from lit_bwe.evaluation.metrics import score
from lit_bwe.evaluation.scoring import spread
from lit_bwe.inference import Enhancer
from lit_bwe.training.data.sounds import KEYPAD_COLUMNS, KEYPAD_ROWS

upsample = lit_bwe.load("upsample")


def decibels(ratio: float) -> float:
    return 10 * np.log10(ratio)


def frame_powers(wide: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The power below 4 kHz and above 4.4 kHz in each 16 ms."""
    hertz, _, density = spectrogram(wide, audio.WIDE_RATE, "hann", 512, 256, detrend=False)
    return density[hertz < 4000].sum(0) * hertz[1], density[hertz > 4400].sum(0) * hertz[1]


def hiss(model: Enhancer, speech: list[np.ndarray]) -> dict[str, float]:
    """Pauses are the frames 30 dB under their utterance's loudest, with no louder one within 50 ms."""
    loudness = [sum(frame_powers(wide)) for wide in speech]
    pauses = np.concatenate([maximum_filter1d(each, 7) < each.max() / 1000 for each in loudness])
    results = {}
    for level in (55, 45, 35):
        inputs = list(map(channels.parse(f"amr-12.2+hiss{level}"), speech))
        (low_in, _), (low, high) = (
            np.concatenate([frame_powers(system(narrow)) for narrow in inputs], 1)[:, pauses].mean(1)
            for system in (upsample, model)
        )
        results[f"Hiss at -{level} dBFS: high band in pauses over the hiss, dB"] = decibels(high) + level
        results[f"Hiss at -{level} dBFS: low band in pauses over the input's, dB"] = decibels(low / low_in)
    return results


def eight_bit(model: Enhancer, path: Path) -> dict[str, float]:
    """In a pause the samples only flip between 0 and -1. So do those of a weak /s/, which lies close to louder ones."""
    narrow = audio.read_mono(path, audio.NARROW_RATE)
    (noise, _), (low, high) = (frame_powers(wide - wide.mean()) for wide in (upsample(narrow), model(narrow)))
    results = {}
    for gap in (50, 250):
        pauses = ~maximum_filter1d(~np.isin(narrow * 128, (0, -1)), 16 * gap)[128::128][: len(noise)]
        for band, power in (("high", high), ("low", low)):
            name = f"8-bit call: {band} band over the noise, {gap} ms or more from speech, dB"
            results[name] = decibels(power[pauses].mean() / noise[pauses].mean())
    return results


def pesq_gains(model: Enhancer, speech: list[np.ndarray]) -> dict[str, float]:
    def gain(label: str) -> float:
        pairs = map(channels.parse(label).pair, speech)
        scores = [
            [score(wide, each(narrow), ["pesq_nb"])["pesq_nb"] for each in (upsample, model)] for narrow, wide in pairs
        ]
        return np.diff(scores).mean()

    labels = [f"amr-{rate}{loss}" for rate in ("4.75", "12.2") for loss in ("", "+loss3")]
    labels += ["amr-4.75+resample", "amr-12.2+8bit"]
    return {f"PESQ-NB gain, {label}": gain(label) for label in labels}


def tones(model: Enhancer) -> dict[str, float]:
    """A key decodes if its two tones are within 4 dB of each other and hold nine tenths of the power."""
    seconds = np.arange(1600) / audio.WIDE_RATE
    decoded = []
    for key in ((row, column) for row in KEYPAD_ROWS for column in KEYPAD_COLUMNS):
        phasors = np.exp(2j * np.pi * np.outer(key, seconds))
        for amplitude in (0.03, 0.2):
            sent = np.pad(amplitude * phasors.imag.sum(0), 3200).astype(np.float32)
            heard = model(channels.parse("g711-ulaw")(sent))[3360:4640]
            powers = 2 * np.abs(phasors[:, 160:1440] @ heard / len(heard)) ** 2
            decoded.append(powers.sum() > 0.9 * np.mean(heard**2) and abs(decibels(powers[0] / powers[1])) < 4)
    return {f"Keypad tones that decode, of {len(decoded)}": sum(decoded)}


def room(model: Enhancer, path: Path) -> dict[str, float]:
    narrow = audio.read_mono(path, audio.NARROW_RATE)
    (hertz, before), (_, after) = (welch(each(narrow), audio.WIDE_RATE, nperseg=1024) for each in (upsample, model))

    def gain(low: float, high: float) -> float:
        band = (hertz >= low) & (hertz < high)
        return decibels(after[band].sum() / before[band].sum())

    line = gain(1500, 1600) - (gain(1250, 1450) + gain(1650, 1850)) / 2
    values = {"level": gain(0, 8000), "below 100 Hz": gain(0, 100), "1.55 kHz over its neighbours": line}
    return {f"Room noise: {name}, dB": value for name, value in values.items()}


def music(model: Enhancer, folder: Path) -> dict[str, float]:
    pieces = [audio.read_mono(path, audio.NARROW_RATE)[80000:240000] for path in audio.find_audio(folder)]
    changes = [decibels(np.mean(model(narrow) ** 2) / np.mean(narrow**2)) for narrow in pieces]
    return {"Music: largest change of level, dB": max(changes, key=abs)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", required=True, help="repeatable")
    parser.add_argument("--data", required=True, type=Path, help="a folder of wideband speech")
    parser.add_argument("--utterances", type=int, default=100, help="how many of its files to use")
    parser.add_argument("--room", type=Path, help="a narrowband recording of room noise alone")
    parser.add_argument("--call", type=Path, help="a real call with 8-bit samples at 8 kHz")
    parser.add_argument("--music", type=Path, help="a folder of music on hold")
    options = parser.parse_args()
    paths = spread(audio.find_audio(options.data), options.utterances)
    speech = [audio.read_mono(path, audio.WIDE_RATE) for path in paths]
    columns = []
    for model in map(lit_bwe.load, options.model):
        results = hiss(model, speech) | pesq_gains(model, speech) | tones(model)
        results |= room(model, options.room) if options.room else {}
        results |= eight_bit(model, options.call) if options.call else {}
        columns.append(results | (music(model, options.music) if options.music else {}))
    print(f"| | {' | '.join(options.model)} |\n|---|{'---|' * len(columns)}")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{column[name]:.3f}' for column in columns)} |")


if __name__ == "__main__":
    main()
