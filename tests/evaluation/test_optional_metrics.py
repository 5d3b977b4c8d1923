import numpy as np
import pytest

from lit_bwe import audio, channels
from lit_bwe.errors import UserError
from lit_bwe.evaluation.metrics import score


def test_visqol_hears_the_missing_band(speech):
    telephone = audio.resample(channels.parse("amr-4.75")(speech), 8000, 16000)
    copy, coded = (score(speech, estimate, ["visqol"])["visqol"] for estimate in (speech, telephone))
    assert copy > 4.9 and 2 < coded < 4


def test_word_errors_count_the_words_that_were_cut_off(speech):
    half = speech * (np.arange(len(speech)) < len(speech) // 2)
    try:
        copy, cut = (score(speech, estimate, ["wer"])["wer"] for estimate in (speech, half))
    except UserError as error:
        pytest.skip(str(error))
    assert copy == 0 and 25 <= cut <= 75
