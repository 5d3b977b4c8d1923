import numpy as np
import pytest

import lit_bwe
from lit_bwe import audio
from lit_bwe.errors import UserError
from lit_bwe.evaluation.metrics import score

LIVE = "wideline-live"


@pytest.mark.parametrize("rate", [6000, 8000, 11025, 16000, 44100, 48000])
@pytest.mark.parametrize("force", [False, True])
def test_the_duration_is_exact(rate, force):
    for length in (0, 1, 10, 161, 1999):
        wide = lit_bwe.enhance(np.random.default_rng(0).normal(0, 0.1, length), rate, LIVE, force)
        assert wide.shape == (round(length * 16000 / rate),) and wide.dtype == np.float32


@pytest.mark.parametrize("rate", [8000, 48000])
def test_silence_stays_silence(rate, caplog):
    assert not lit_bwe.enhance(np.zeros(rate), rate).any()
    assert not caplog.text


@pytest.mark.parametrize("rate", [8000, 44100])
def test_there_is_no_lag_and_no_normalising(speech, rate):
    saved = audio.resample(audio.resample(speech, 16000, 8000), 8000, rate)
    for gain in (1, 0.1):
        wide = audio.fit_length(lit_bwe.enhance(saved * gain, rate, LIVE), len(speech))
        assert np.argmax(np.correlate(wide, speech[20:-20])) == 20
        assert np.std(wide) == pytest.approx(gain * np.std(speech), rel=0.1)


@pytest.mark.parametrize("rate", [16000, 44100, 48000])
def test_a_call_saved_at_a_high_rate_scores_like_the_original(speech, call, rate):
    saved = audio.to_pcm16(audio.resample(call, 8000, rate))
    original, resaved = (
        score(speech, audio.fit_length(wide, len(speech)), ["pesq_nb", "high"])
        for wide in (lit_bwe.enhance(call, 8000), lit_bwe.enhance(saved, rate))
    )
    assert resaved["pesq_nb"] > original["pesq_nb"] - 0.05
    assert resaved["high"] == pytest.approx(original["high"], abs=3)


def test_wideband_speech_is_untouched_unless_forced(speech, caplog):
    loud = speech / np.abs(speech).max() * 0.99
    assert np.array_equal(lit_bwe.enhance(loud, 16000, LIVE), loud)
    assert np.abs(lit_bwe.enhance(loud, 16000, LIVE, force=True) - loud).max() > 0.01


def test_channels_are_enhanced_alone_and_stay_in_place(call):
    sides = [call, np.zeros_like(call), call[::-1]]
    wide = lit_bwe.enhance(np.stack(sides, 1), 8000, LIVE)
    assert np.array_equal(wide, np.stack([lit_bwe.enhance(side, 8000, LIVE) for side in sides], 1))


def test_a_wideband_channel_is_kept_while_the_other_is_enhanced(speech, call, caplog):
    saved = audio.resample(call, 8000, 16000)
    wide = lit_bwe.enhance(np.stack([saved, speech], 1), 16000, LIVE)
    assert np.array_equal(wide[:, 1], speech)
    assert np.abs(wide[:, 0] - lit_bwe.enhance(saved, 16000, LIVE)).max() < 1e-4


def test_loud_calls_stay_within_full_scale(call):
    wide = lit_bwe.enhance(np.clip(call * 20, -1, 1), 8000, LIVE)
    assert 0.95 < np.abs(wide).max() < 1


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        (np.array([0, np.nan]), 8000, "NaN"),
        (np.array([0, 20000.0]), 8000, "full scale"),
        (np.array([1, 2], np.uint8), 8000, "uint8"),
        (np.zeros((2, 8000)), 8000, "time is the first axis"),
        (np.zeros((2, 2, 2)), 8000, "frames, channels"),
        (np.zeros(100), 8, "sample rate"),
    ],
)
def test_bad_samples_are_named(samples, rate, cause):
    with pytest.raises(UserError, match=cause):
        lit_bwe.enhance(samples, rate)


def test_a_misspelt_model_gets_a_suggestion():
    with pytest.raises(UserError, match="did you mean 'wideline'"):
        lit_bwe.load("widline")
