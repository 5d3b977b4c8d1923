import numpy as np
import pytest
from scipy import signal

from lit_bwe import audio, channels
from lit_bwe.dsp.bandwidth import wideband_channels

UPSAMPLERS = {
    "soxr": lambda narrow: audio.resample(narrow, 8000, 16000),
    "short filter": lambda narrow: signal.resample_poly(narrow, 2, 1),
    "linear": lambda narrow: np.interp(np.arange(2 * len(narrow)) / 2, np.arange(len(narrow)), narrow),
    "repeated": lambda narrow: narrow.repeat(2),
}


def wideband(*sections):
    rounded = [audio.from_pcm16(audio.to_pcm16(section))[:, None] for section in sections]
    return wideband_channels(rounded, 1)[0]


def test_every_demo_utterance_is_wideband_even_when_quiet_or_dull(demo):
    dulling = signal.butter(1, 1000, fs=16000)
    for path in audio.find_audio(demo):
        wide = audio.read_mono(path, 16000)
        assert wideband(wide) and wideband(wide / 5) and wideband(signal.lfilter(*dulling, wide)), path


@pytest.mark.parametrize("upsampler", UPSAMPLERS)
@pytest.mark.parametrize("channel", ["amr-4.75", "g711-ulaw", "clean"])
def test_upsampled_calls_are_narrowband(speech, channel, upsampler):
    assert not wideband(UPSAMPLERS[upsampler](channels.parse(channel)(speech)))


def test_one_wideband_section_is_enough(speech):
    call = UPSAMPLERS["soxr"](channels.parse("amr-12.2")(speech))
    assert not wideband(*[call] * 20, call / 1000)
    assert wideband(*[call] * 20, speech)
