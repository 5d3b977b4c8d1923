"""What the bundled weights make of things that are not intact speech."""

from functools import cache

import numpy as np
import pytest
from scipy.signal import butter, sosfilt, welch

import lit_bwe
from lit_bwe import audio, channels
from lit_bwe.evaluation.metrics import score

upsample = lit_bwe.load("upsample")


@pytest.fixture(scope="module", params=["wideline", "wideline-live"])
def model(request):
    return lit_bwe.load(request.param)


def decibels(wide, low=0, high=8000):
    hertz, density = welch(wide, 16000, nperseg=512, detrend=False)
    return 10 * np.log10(density[(hertz >= low) & (hertz <= high)].sum() * hertz[1])


@pytest.mark.parametrize("level", [55, 45, 35])
def test_hiss_in_a_pause_gets_no_high_band_and_no_gain(model, speech, level):
    narrow = channels.parse(f"amr-12.2+hiss{level}")(np.concatenate([speech, np.zeros(16000, np.float32)]))
    before, after = (system(narrow)[-12000:] for system in (upsample, model))
    assert decibels(after, low=4400) < -level - 10
    assert -15 < decibels(after, high=4000) - decibels(before, high=4000) < 0


def test_the_noise_of_8_bit_samples_in_a_pause_is_not_taken_for_speech(model, speech):
    narrow = channels.parse("clean+dither80+8bit")(np.concatenate([speech, np.zeros(16000, np.float32)]))
    before, after = (wide - wide.mean() for wide in (system(narrow)[-12000:] for system in (upsample, model)))
    assert decibels(after, low=4400) < decibels(before) - 30
    assert -15 < decibels(after, high=4000) - decibels(before) < -10


def test_room_noise_gains_no_level_and_no_rumble(model):
    noise = sosfilt(
        butter(2, [700, 2800], "bandpass", fs=8000, output="sos"), np.random.default_rng(0).normal(size=32000)
    )
    before, after = (system((noise / noise.std() / 1000).astype(np.float32)) for system in (upsample, model))
    assert decibels(after) < decibels(before) + 1
    assert decibels(after, high=100) < decibels(before) - 25


@cache
def pesq_gain(model, label, folder):
    pairs = (channels.parse(label).pair(audio.read_mono(path, 16000)) for path in audio.find_audio(folder))
    scores = [[score(wide, f(narrow), ["pesq_nb"])["pesq_nb"] for f in (upsample, model)] for narrow, wide in pairs]
    return np.diff(scores).mean()


@pytest.mark.parametrize(("fault", "share"), [("loss8", 0.6), ("resample", 0.9)])
def test_a_fault_of_the_line_leaves_the_model_most_of_its_gain(model, demo, fault, share):
    faulty, intact = (pesq_gain(model, label, demo / "valid") for label in (f"amr-4.75+{fault}", "amr-4.75"))
    assert faulty > share * intact > 0


@pytest.mark.parametrize(("label", "least"), [("clip3", 0.5), ("g711-ulaw+gaps5", 0.7), ("level56,g711-ulaw", 1.0)])
def test_clipping_gaps_and_a_quiet_line_are_repaired(model, demo, label, least):
    assert pesq_gain(model, label, demo / "valid") > least


def test_a_keypad_tone_keeps_both_its_pitches(model):
    seconds = np.arange(3200) / 8000
    tone = np.pad(0.1 * (np.sin(2 * np.pi * 770 * seconds) + np.sin(2 * np.pi * 1336 * seconds)), 1600)
    before, after = (system(tone.astype(np.float32)) for system in (upsample, model))
    bands = (700, 850), (1250, 1400), (0, 8000)
    row, column, whole = (decibels(after, *band) - decibels(before, *band) for band in bands)
    assert [row, column, whole] == pytest.approx([0, 0, 0], abs=2)
    assert abs(row - column) < 1.5  # the twist, which is what a receiver checks
