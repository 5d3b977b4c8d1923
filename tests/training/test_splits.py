from pathlib import Path

import pytest

from lit_bwe.errors import UserError
from lit_bwe.evaluation.speakers import speaker_of
from lit_bwe.training.data.recordings import Utterance
from lit_bwe.training.data.splits import split


def corpus(names):
    return [Utterance(Path("/corpus"), name, speaker_of(Path("/corpus", name)), 16000, 1, True) for name in names]


def speakers(splits):
    return [{each.speaker for each in part} for part in (splits.train, splits.valid, splits.test)]


VCTK = corpus(f"wav48/p{s}/p{s}_{u:03}_mic{m}.flac" for s in range(225, 245) for u in range(20) for m in (1, 2))


@pytest.mark.parametrize(
    ("path", "speaker"),
    [
        ("VCTK/wav48_silence_trimmed/s5/s5_001_mic2.flac", "s5"),
        ("TSP/48k/FA/FA01_01.wav", "FA"),
        ("LibriSpeech/dev-clean/84/121123/84-121123-0000.flac", "84"),
        ("cmu_us_bdl_arctic/wav/arctic_a0001.wav", "cmu_us_bdl_arctic"),
        ("mine/anna/take 1.wav", "anna"),
    ],
)
def test_speakers_are_found_in_corpora_as_distributed(path, speaker):
    assert speaker_of(Path(path)) == speaker


def test_by_default_no_speaker_is_in_two_splits():
    parts = speakers(split(VCTK))
    assert list(map(len, parts)) == [16, 2, 2] and len(set.union(*parts)) == 20


def test_the_papers_split_keeps_both_microphones_together():
    splits = split(VCTK, by_utterance=True, speakers=["p225", "p226"])
    parts = [{each.name.rpartition("_")[0] for each in part} for part in (splits.train, splits.valid, splits.test)]
    assert list(map(len, parts)) == [32, 4, 4] and len(set.union(*parts)) == 40
    assert speakers(splits) == [{"p225", "p226"}] * 3


def test_named_speakers_are_held_out():
    train, valid, test = speakers(split(VCTK, test_speakers=["p236"]))
    assert test == {"p236"} and "p236" not in train | valid and valid and not train & valid
    with pytest.raises(UserError, match="did you mean 'p236'"):
        split(VCTK, test_speakers=["236"])


def test_ready_folders_are_kept_and_strays_are_not_trained_on():
    splits = split(corpus(["L/train-clean-100/a/1.wav", "L/dev-clean/b/1.wav", "L/test-clean/c/1.wav", "c/2.wav"]))
    assert speakers(splits) == [{"a"}, {"b"}, {"c"}] and "c/2.wav" in splits.notices[0]


def test_a_ready_test_folder_is_never_split_by_utterance():
    splits = split(corpus([*(f"train/a/{n}.wav" for n in range(10)), "test/b/1.wav"]), by_utterance=True)
    assert speakers(splits) == [{"a"}] * 3


def test_a_validation_speaker_leaves_the_utterance_split_its_test_set():
    splits = split(corpus([*(f"train/a/{n}.wav" for n in range(10)), "valid/b/1.wav"]), True, valid_speakers=["b"])
    assert speakers(splits) == [{"a"}, {"b"}, {"a"}]


def test_one_speaker_is_split_by_utterance_with_a_notice():
    splits = split(corpus(f"{n}.wav" for n in range(10)))
    assert (len(splits.train), len(splits.valid), len(splits.test)) == (8, 1, 1) and "by utterance" in splits.notices[0]
