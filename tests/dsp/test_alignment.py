import numpy as np
import pytest
from scipy import signal

from lit_bwe import audio, channels
from lit_bwe.dsp.alignment import TAPS, Alignment, align
from lit_bwe.errors import UserError

AMR = channels.parse("amr-4.75")


@pytest.fixture(scope="module")
def talk(demo):
    """Over a minute of speech, and the same through AMR."""
    wide = np.concatenate([audio.read_mono(path, 16000) for path in audio.find_audio(demo / "train")])
    return wide, AMR(wide)


def test_a_codec_alone_moves_nothing(speech):
    offset, ratio, gain, polarity, exact = align(speech, 16000, AMR(speech), 8000)
    assert abs(offset) < 4e-5 and 0.9 < gain < 1.04 and (ratio, polarity, exact) == (1, 1, True)


@pytest.mark.parametrize("label", ["amr-4.75,gsm", "clean+hiss38"])
def test_the_gain_is_the_lines_and_not_what_a_codec_loses_or_noise_adds(talk, label):
    wide = talk[0][: 20 * 16000] / 2
    found = align(wide, 16000, channels.parse(label)(wide) / 2, 8000)
    assert 20 * np.log10(2 * found.gain) == pytest.approx(0, abs=0.4)


def test_a_late_quiet_inverted_recording_through_a_handset(speech):
    handset = signal.sosfilt(signal.butter(2, 300, "high", fs=16000, output="sos"), speech).astype(np.float32)
    recording = channels.parse("amr-4.75+hiss60")(np.pad(-0.25 * handset, (40000, 9000)))
    found = align(speech, 16000, recording, 8000)
    assert found.offset == pytest.approx(-2.5, abs=2e-4) and found.polarity == -1 and 0.2 < found.gain < 0.26


@pytest.mark.parametrize(("ratio", "start", "stop"), [(1.0002, 0, None), (0.9992, 7, None), (1, 31, 33)])
def test_a_drifting_clock_and_any_excerpt_are_put_back(talk, ratio, start, stop):
    wide, narrow = talk
    recording = audio.resample(narrow, 8000, 8000 / ratio)[start * 8000 : stop and stop * 8000]
    found = align(wide, 16000, recording, 8000)
    assert found.ratio == pytest.approx(ratio, abs=1e-6) and found.offset == pytest.approx(start * ratio, abs=5e-5)
    end = int(found.overlap(len(wide) / 16000, len(recording) / 8000)[1])
    placed, expected = found.place(recording, 8000, end - 1, 4000), narrow[(end - 1) * 8000 :][:4000]
    assert np.corrcoef(placed, expected)[0, 1] > 0.99


def test_repeats_do_not_mislead(speech):
    found = align(np.tile(speech[:40000], 12), 16000, np.pad(np.tile(AMR(speech)[:20000], 12), (800, 0)), 8000)
    assert found.offset == pytest.approx(-0.1, abs=5e-5)


def test_speech_without_its_phase_is_placed_by_its_envelopes(speech):
    spectra = signal.stft(speech, nperseg=512, noverlap=384)[2]
    scrambled = abs(spectra) * np.exp(2j * np.pi * np.random.default_rng(0).random(spectra.shape))
    found = align(speech, 16000, np.pad(signal.istft(scrambled, noverlap=384)[1], (500, 0)), 16000)
    assert found.offset == pytest.approx(-500 / 16000, abs=0.003) and not found.exact


def test_what_is_not_the_same_speech_is_refused(talk, speech):
    wide, narrow = talk
    noise = np.random.default_rng(0).standard_normal(24000).astype(np.float32)
    for recording in (narrow[:24000], narrow, AMR(speech)[::-1], noise, np.ones(24000, np.float32)):
        with pytest.raises(UserError, match="not the same speech"):
            align(speech, 16000, recording, 8000)
    for recording in (0 * noise, noise[:100], noise[:0]):
        with pytest.raises(UserError, match="silent"):
            align(speech, 16000, recording, 8000)
    for lost in (8, 160, 8000):
        with pytest.raises(UserError, match="only a part"):
            align(wide, 16000, np.delete(narrow, np.arange(lost) + len(narrow) // 2), 8000)


def test_whole_samples_are_moved_unchanged_and_an_excerpt_is_enough(speech):
    assert Alignment(0.5).place(speech, 16000, 0, 20000) == pytest.approx(np.pad(speech, (8000, 0))[:20000], abs=1e-6)
    drifting = Alignment(0.01234, 1.0003)
    first = int(drifting.in_recording(1) * 16000) - TAPS
    whole = drifting.place(speech, 16000, 1, 8000)
    assert drifting.place(speech[first:], 16000, 1, 8000, first) == pytest.approx(whole, abs=1e-6)
