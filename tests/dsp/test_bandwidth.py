import io

import numpy as np
import pytest
import soundfile
from scipy import signal

from lit_bwe import audio, channels
from lit_bwe.dsp.bandwidth import has_high_band, narrow_sections

UPSAMPLERS = {
    "soxr": lambda narrow: audio.resample(narrow, 8000, 16000),
    "short filter": lambda narrow: signal.resample_poly(narrow, 2, 1),
    "linear": lambda narrow: np.interp(np.arange(2 * len(narrow)) / 2, np.arange(len(narrow)), narrow),
    "repeated": lambda narrow: narrow.repeat(2),
}


def saved_as(subtype, container="WAV"):
    def save(samples, rate):
        file = io.BytesIO()
        soundfile.write(file, samples, rate, subtype, format=container)
        file.seek(0)
        return soundfile.read(file)[0]

    return save


def noise(length):
    return np.random.default_rng(0).normal(size=length)


DAMAGE = {
    "clicks": lambda samples, rate: samples + 0.4 * (np.arange(len(samples)) % (rate // 3) == 0),
    "clipping": lambda samples, rate: np.clip(samples * 10, -1, 1) / 3,
    "white hiss": lambda samples, rate: samples + noise(len(samples)) * samples.std() / 30,
    "blue hiss": lambda samples, rate: samples + np.diff(noise(len(samples) + 1)) * samples.std() / 50,
    **{subtype: saved_as(subtype) for subtype in ("ULAW", "ALAW", "PCM_U8", "IMA_ADPCM", "MS_ADPCM")},
    "MP3": saved_as("MPEG_LAYER_III", "MP3"),
}


def wideband(samples, rate=16000, edge=4000):
    return has_high_band(audio.from_pcm16(audio.to_pcm16(samples)), rate, edge)


def test_every_demo_utterance_is_wideband_even_when_quiet_or_dull(demo):
    dulling = signal.butter(1, 1000, fs=16000)
    for path in audio.find_audio(demo):
        wide = audio.read_mono(path, 16000)
        assert wideband(wide) and wideband(wide / 20) and wideband(signal.lfilter(*dulling, wide)), path


@pytest.mark.parametrize("upsampler", UPSAMPLERS)
@pytest.mark.parametrize("channel", ["amr-4.75", "g711-ulaw", "clean"])
def test_upsampled_calls_are_narrowband(speech, channel, upsampler):
    assert not wideband(UPSAMPLERS[upsampler](channels.parse(channel)(speech)))


@pytest.mark.parametrize("rate", [16000, 44100])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_no_high_band_and_hides_none(demo, damage, rate):
    wide = audio.read_mono(demo / "test" / "cards" / "05.flac", 16000)
    wide *= 0.5 / np.abs(wide).max()
    call = channels.parse("g711-ulaw")(wide)
    assert not wideband(DAMAGE[damage](audio.resample(call, 8000, rate), rate), rate)
    assert wideband(DAMAGE[damage](audio.resample(wide, 16000, rate), rate), rate)


def test_music_and_plain_noise_are_wideband_and_silence_is_not():
    times = np.arange(48000) / 16000
    chord = sum(signal.sawtooth(2 * np.pi * pitch * times) for pitch in (220, 277, 330)) * np.exp(-3 * (times % 0.5))
    assert wideband(chord / 5) and wideband(noise(16000) / 10)
    assert not any(map(wideband, (np.zeros(0), np.zeros(16000), noise(16000) / 65536)))


def test_the_edge_can_lie_elsewhere(speech):
    saved = audio.resample(speech, 16000, 48000)
    assert wideband(saved, 48000) and not wideband(saved, 48000, edge=8000)
    assert wideband(speech, 32000, edge=8000)


def test_a_pause_goes_with_its_neighbours_and_a_moment_changes_nothing():
    evidence = np.repeat([-4, 4, -4, 4, 0, 4, -4, 4, -4], [100, 60, 3, 60, 5000, 60, 100, 20, 100])
    assert narrow_sections(evidence) == [(100, 5283)]
