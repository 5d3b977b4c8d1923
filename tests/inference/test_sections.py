import tracemalloc
from itertools import repeat

import numpy as np
import pytest

import lit_bwe
from lit_bwe import audio
from lit_bwe.evaluation.metrics import score
from lit_bwe.inference import Enhancer, upsampler
from lit_bwe.inference.recording import Recording, enhance_recording
from lit_bwe.inference.splicing import splice
from lit_bwe.inference.survey import Section

MARGIN = 1600  # a tenth of a second


@pytest.fixture(scope="module")
def guest(call, speech):
    return audio.fit_length(audio.resample(call, 8000, 16000), len(speech))


def run(samples, rate, enhancer):
    table = samples.reshape(len(samples), -1)
    recording = Recording("", lambda: np.array_split(table, 7), rate, table.shape[1], len(table) / rate)
    return np.concatenate(list(enhance_recording(recording, enhancer, False))), recording.enhanced_seconds


@pytest.mark.parametrize("rate", [16000, 44100])
def test_a_guest_is_enhanced_as_at_8_khz_and_the_host_is_kept(speech, call, guest, rate):
    talk = audio.resample(np.concatenate([speech, guest, speech]), 16000, rate)
    wide, seconds = run(talk, rate, lit_bwe.load("wideline"))
    before, during, after = np.split(wide[:, 0], 3)
    kept = np.split(audio.resample(talk, rate, 16000), 3)
    assert np.allclose(before[:-MARGIN], kept[0][:-MARGIN], 0, 0 if rate == 16000 else 1e-4)
    assert np.allclose(after[MARGIN:], kept[2][MARGIN:], 0, 0 if rate == 16000 else 1e-4)
    assert seconds == pytest.approx([len(guest) / 16000], abs=0.2)
    alone = audio.fit_length(lit_bwe.enhance(call, 8000), len(speech))
    scores, expected = (score(speech, estimate, ["pesq_nb", "high"]) for estimate in (during, alone))
    assert scores["pesq_nb"] > expected["pesq_nb"] - 0.1
    assert scores["high"] == pytest.approx(expected["high"], abs=3)


def test_each_channel_has_its_own_sections_and_only_they_reach_the_network(speech, guest, monkeypatch):
    blocks, fed = Enhancer.blocks, []
    monkeypatch.setattr(Enhancer, "blocks", lambda self, chunks, seconds: blocks(self, map(count, chunks), seconds))

    def count(chunk):
        fed.append(chunk.size)
        return chunk

    sides = [(speech, guest), (guest, speech), (speech, speech)]
    talk = np.stack([np.concatenate(side) for side in sides], 1)
    wide, seconds = run(talk, 16000, upsampler())
    turn = len(speech)
    assert seconds == pytest.approx([turn / 16000, turn / 16000, 0], abs=0.1)
    assert sum(fed) / 8000 == pytest.approx(sum(seconds), abs=0.01)
    changed = [np.flatnonzero(side) for side in (wide != talk).T]
    assert changed[0].min() > turn - MARGIN and changed[1].max() < turn + MARGIN and not len(changed[2])


def test_a_long_hissing_pause_does_not_break_up_a_call(guest):
    talk = np.concatenate([guest, np.zeros(20 * 16000), guest])
    talk += np.random.default_rng(0).normal(0, guest.std() / 50, len(talk))
    assert run(talk.astype(np.float32), 16000, upsampler())[1] == [len(talk) / 16000]


def test_joins_are_faded_inside_the_section():
    def silenced(chunks, section):
        return map(np.zeros_like, chunks)

    sections = [[Section(0, 0.5), Section(1, 2.25), Section(2.75, np.inf)]]
    spliced = np.concatenate(list(splice([np.ones((3000, 1), np.float32)], 1000, sections, silenced)))[:, 0]
    corners = [480, 500, 1000, 1020, 2230, 2250, 2750, 2770]
    assert spliced == pytest.approx(np.interp(np.arange(3000), corners, [0, 1, 1, 0, 0, 1, 1, 0]), abs=1e-6)


def test_the_model_sets_the_edge_and_the_output_rate(speech):
    # Played twice as fast, the speech has a voice up to 16 kHz.
    talk = np.concatenate([speech, speech, audio.resample(speech, 16000, 32000)])
    wide, seconds = run(talk, 32000, upsampler(audio.Rates(16000, 48000)))
    assert len(wide) == round(len(talk) * 1.5)
    assert seconds == pytest.approx([len(speech) / 16000], abs=0.1)
    assert np.allclose(wide[: len(speech), 0], audio.resample(talk, 32000, 48000)[: len(speech)], atol=1e-4)


def test_memory_does_not_grow_while_one_channel_waits_for_its_section(speech, guest):
    def peak(turns):
        both, last = np.stack([speech, speech], 1), np.stack([guest, speech], 1)
        recording = Recording("", lambda: map(np.copy, [*repeat(both, turns), last]), 16000, 2, 0)
        tracemalloc.start()
        for _ in enhance_recording(recording, upsampler(), False):
            pass
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(120) < 1.2 * peak(40)
