import math

import numpy as np
import pytest

from lit_bwe import audio
from lit_bwe.evaluation.metrics import score
from lit_bwe.evaluation.statistics import interval

NOISE = (0.05 * np.random.default_rng(0).standard_normal(32000)).astype(np.float32)


def test_a_copy_scores_perfectly(speech):
    perfect = {"pesq_nb": 4.549, "pesq_wb": 4.644, "stoi": 1, "si_sdr": 100, "lsd": 0, "rms_lsd": 0, "high": 0}
    assert score(speech, speech) == pytest.approx(perfect | {"level": 0}, abs=1e-3)


def test_a_gain_shows_in_each_spectral_metric_at_its_own_scale():
    expected = {"lsd": 0.602, "rms_lsd": 6.02, "high": -6.02, "level": -6.02}
    assert score(NOISE, NOISE / 2, expected) == pytest.approx(expected, abs=0.01)


def test_si_sdr_is_the_ratio_to_what_was_added():
    assert score(NOISE, 3 * (NOISE + NOISE[::-1] / 10), ["si_sdr"])["si_sdr"] == pytest.approx(20, abs=0.1)


def test_only_the_wideband_metrics_miss_the_high_band(speech):
    scores = score(speech, audio.resample(audio.resample(speech, 16000, 8000), 8000, 16000))
    assert scores["pesq_nb"] > 4.5 and scores["pesq_wb"] < 4.3 and scores["high"] < -15


def test_one_huge_sample_is_scored_as_a_listener_gets_it(speech):
    spiked, clipped = speech.copy(), speech.copy()
    spiked[20000], clipped[20000] = 1e4, 1
    assert score(speech, spiked) == score(speech, clipped)


@pytest.mark.parametrize("length", [0, 1, 100, 2000])
def test_short_signals_fail_without_a_made_up_score(speech, length):
    scores = score(speech[16000:][:length], speech[16000:][:length])
    assert all(map(math.isnan, scores.values()))


def test_stoi_fails_where_its_library_would_make_up_a_score(speech):
    assert math.isnan(score(speech[16000:21000], speech[16000:21000])["stoi"])


def test_silence_and_nan_fail(speech):
    assert all(map(math.isnan, score(0 * speech, speech).values()))
    assert all(map(math.isnan, score(speech, speech * math.nan).values()))
    assert math.isnan(score(speech, 0 * speech)["pesq_nb"])


def test_more_utterances_than_pesq_can_hold_and_a_long_pause(speech):
    bursts = np.tile(np.pad(speech[12000:20000], (0, 8000)), 70)
    long = np.pad(bursts, (0, 40 * 16000))
    assert score(long, long, ["pesq_nb"])["pesq_nb"] > 4.5


def test_the_interval_matches_theory_and_leaves_failures_out():
    values = np.random.default_rng(0).standard_normal(400)
    result = interval([*values, math.nan])
    assert (result.mean, result.count, result.failed) == (pytest.approx(values.mean()), 400, 1)
    assert (result.high - result.low) / 2 == pytest.approx(1.96 * values.std() / 20, rel=0.1)


@pytest.mark.parametrize("rates", [audio.Rates(8000, 48000), audio.Rates(16000, 48000), audio.Rates(16000, 44100)])
def test_the_envelope_metrics_concern_the_restored_band(rates):
    noise = np.tile(NOISE, 2)
    spectrum, restored = np.fft.rfft(noise), np.fft.rfftfreq(len(noise), 1 / rates.output) > rates.input / 2
    dull, thin = (np.fft.irfft(np.where(band, spectrum / 2, spectrum)) for band in (restored, ~restored))
    assert score(noise, dull, ["high", "rms_lsd"], rates) == pytest.approx({"high": -6, "rms_lsd": 6}, abs=0.25)
    assert score(noise, thin, ["high"], rates)["high"] == pytest.approx(0, abs=0.1)


def test_pesq_and_stoi_do_not_depend_on_the_rate(speech):
    pair, names = (speech, speech + np.resize(NOISE, len(speech)) / 10), ["pesq_nb", "pesq_wb", "stoi"]
    at_48 = score(*(audio.resample(signal, 16000, 48000) for signal in pair), names, audio.Rates(16000, 48000))
    assert at_48 == pytest.approx(score(*pair, names), abs=0.03)
