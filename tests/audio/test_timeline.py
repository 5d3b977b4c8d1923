"""Timestamps, and several sound tracks."""

from fractions import Fraction

import av
import numpy as np
import pytest

from lit_bwe import audio
from lit_bwe.audio.timeline import with_gaps

TIMES = np.arange(200) * 0.02
RANDOM = np.random.default_rng(0)
SOUND = audio.from_pcm16(RANDOM.integers(1, 9999, 32000))


def after(index, seconds):
    return (np.arange(200) >= index) * seconds


def as_frame(samples, rate, time):
    frame = av.AudioFrame.from_ndarray(audio.to_pcm16(samples)[None], "s16", "mono")
    frame.rate, frame.time_base, frame.pts = rate, Fraction(1, 1000), round(time * 1000)
    return frame


def mux(path, *tracks, codec="pcm_s16le"):
    """Each track is samples, their rate, and the time of each 20 ms."""
    with av.open(path, "w") as file:
        streams = [file.add_stream(codec, rate=rate, layout="mono") for _, rate, _ in tracks]
        for stream, (samples, rate, times) in zip(streams, tracks, strict=True):
            for piece, time in zip(np.split(samples, len(times)), times, strict=True):
                file.mux(stream.encode(as_frame(piece, rate, time)))
            file.mux(stream.encode(None))
    return audio.read(path)


@pytest.mark.parametrize(
    ("shifts", "gaps"),
    [
        pytest.param(after(0, 1.4), {0: 1.4}, id="late start"),
        pytest.param(after(60, 0.02) + after(62, 3) + after(197, 1), {60: 0.02, 62: 3, 197: 1}, id="gaps"),
        pytest.param(RANDOM.uniform(-0.03, 0.03, 200), {}, id="jitter"),
        pytest.param(RANDOM.exponential(0.02, 200), {}, id="delays"),
        pytest.param(RANDOM.uniform(-0.008, 0.008, 200) + after(90, 1), {90: 1}, id="jitter and a gap"),
        pytest.param(TIMES / 100, {}, id="drift"),
        pytest.param(after(50, 90) - after(53, 90) + after(199, 90), {}, id="stray"),
        pytest.param(after(50, -90) + after(51, 90), {}, id="stray backwards"),
        pytest.param(after(80, -1.6) + after(150, 0.5), {150: 0.5}, id="restart"),
        pytest.param(after(50, 36000) + after(150, 0.5), {150: 0.5}, id="leap"),
        pytest.param(TIMES * 25000, {1: 500}, id="endless leaps"),
    ],
)
def test_only_true_gaps_become_silence(shifts, gaps):
    frames = [as_frame(piece, 8000, time) for piece, time in zip(np.split(SOUND, 200), TIMES + shifts, strict=True)]
    samples = np.concatenate([frame.to_ndarray()[0] for frame in with_gaps(frames, 0.001, 0, print)])
    (sounding,) = np.nonzero(samples)
    assert np.array_equal(samples[sounding], audio.to_pcm16(SOUND))
    silences = np.diff(sounding, prepend=-1) - 1
    assert {index / 160: silences[index] / 8000 for index in np.flatnonzero(silences)} == pytest.approx(gaps, abs=0.01)


@pytest.mark.parametrize(("name", "codec"), [("a.mka", "pcm_u8"), ("a.mka", "pcm_mulaw"), ("a.webm", "libopus")])
def test_a_container_keeps_its_timeline(name, codec, tmp_path, caplog):
    samples, rate = mux(tmp_path / name, (SOUND, 8000, TIMES + 0.5 + after(100, 1)), codec=codec)
    assert len(samples) / rate == pytest.approx(5.5, abs=0.01) and not caplog.text
    levels = [np.abs(samples[int(time * rate) :][: rate // 4]).max() for time in (0.2, 0.55, 2.2, 2.55, 3.2, 3.55)]
    assert [level > 0 for level in levels] == [False, True, True, False, False, True]


def test_a_broken_timestamp_is_named_and_adds_no_silence(tmp_path, caplog):
    samples, _ = mux(tmp_path / "a.mka", (SOUND, 8000, TIMES + after(100, 7200)))
    assert np.array_equal(samples[:, 0], SOUND)
    assert "leaps by 7200 s" in caplog.text and "cut short" not in caplog.text


@pytest.mark.parametrize("clock", [0, 86400])
def test_tracks_of_other_rates_lengths_and_starts_become_channels(clock, narrow, tmp_path, caplog):
    tracks = (narrow[:8000], 8000, clock + TIMES[:50] + 0.5), (SOUND, 16000, clock + TIMES[:100])
    samples, rate = mux(tmp_path / "a.mkv", *tracks)
    assert rate == 16000 and np.array_equal(samples[:, 1], SOUND) and not caplog.text
    expected = audio.resample(np.pad(narrow[:8000], 4000), 8000, 16000)
    np.testing.assert_allclose(samples[:23000, 0], expected[:23000], atol=1e-3)
    assert not samples[24000:, 0].any()
