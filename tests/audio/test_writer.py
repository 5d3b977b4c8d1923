import wave

import numpy as np
import pytest
import soundfile

from lit_bwe import audio
from lit_bwe.audio import writer
from lit_bwe.errors import UserError


@pytest.mark.parametrize("suffix", [*writer.LOSSLESS, *writer.LOSSY])
def test_every_format_keeps_length_and_channels(suffix, speech, tmp_path):
    audio.write(tmp_path / f"a{suffix}", np.stack([speech, np.zeros_like(speech)], 1), 16000)
    samples, rate = audio.read(tmp_path / f"a{suffix}")
    left, right = audio.resample(samples, rate, 16000).T
    assert np.corrcoef(left, speech)[0, 1] > 0.95 and np.std(right) < np.std(left) / 10


@pytest.mark.parametrize("suffix", [*writer.LOSSLESS, *writer.LOSSY])
def test_a_comment_is_found_again_and_changes_no_sample(suffix, speech, tmp_path, caplog):
    plain, marked = tmp_path / f"a{suffix}", tmp_path / f"b{suffix}"
    audio.write(plain, speech, 16000)
    with audio.Writer(marked, 16000, 1, comment="by this test") as file:
        file.write(speech)
    assert writer.has_comment(marked, "by this test") and not writer.has_comment(plain, "by this test")
    assert np.array_equal(audio.read(marked)[0], audio.read(plain)[0]) and not caplog.text


def test_the_default_is_the_plainest_wav(speech, tmp_path):
    audio.write(tmp_path / "a.wav", speech, 16000)
    with wave.open(str(tmp_path / "a.wav")) as file:
        assert file.readframes(len(speech)) == audio.to_pcm16(speech).tobytes()


@pytest.mark.parametrize("sample_type", writer.SAMPLE_TYPES)
def test_a_wav_that_outgrows_its_header_becomes_rf64(sample_type, speech, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "WAV_BYTES", 50_000)
    (tmp_path / "a.wav").touch(0o600)
    with audio.Writer(tmp_path / "a.wav", 16000, 1, sample_type, comment="ours") as file:
        for block in np.array_split(speech, 9):
            file.write(block)
    (path,) = tmp_path.iterdir()
    assert path.stat().st_mode & 0o777 == 0o600 and writer.has_comment(path, "ours")
    assert (soundfile.info(path).format, soundfile.info(path).subtype) == ("RF64", writer.SAMPLE_TYPES[sample_type])
    np.testing.assert_allclose(audio.read_mono(path, 16000), speech, atol=1e-6)


def test_a_wav_that_will_be_huge_starts_as_rf64(tmp_path):
    with audio.Writer(tmp_path / "a.wav", 16000, 2, seconds=20 * 3600):
        pass
    assert soundfile.info(tmp_path / "a.wav").format == "RF64"


@pytest.mark.parametrize(("name", "sample_type"), [("a.m4a", "int16"), ("a.flac", "float32"), ("a.wav", "int17")])
def test_what_cannot_be_written_is_refused(name, sample_type, tmp_path):
    with pytest.raises(UserError):
        audio.Writer(tmp_path / name, 16000, 1, sample_type)
    assert not list(tmp_path.iterdir())
