import math

import numpy as np
import pytest

from lit_bwe.dsp.level import active_level

TONE = 0.1 * np.sin(np.arange(160000) * 0.3)


def test_a_steady_tone_is_always_active():
    assert active_level(TONE, 16000) == pytest.approx(-23.01, abs=0.03)


def test_pauses_count_only_for_the_hangover():
    # Ten seconds of tone stay active for 0.2 s of hangover and about 0.08 s of the envelope's decay.
    expected = -23.01 - 10 * math.log10(10.28 / 10)
    assert active_level(np.pad(TONE, (0, 320000)), 16000) == pytest.approx(expected, abs=0.03)


def test_speech_keeps_its_level_through_gain_and_silence(speech):
    level = active_level(speech, 16000)
    assert active_level(np.pad(speech, (48000, 0)) / 10, 16000) == pytest.approx(level - 20, abs=0.05)


def test_silence_has_no_level():
    assert active_level(np.zeros(100), 16000) == -math.inf
