import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import correlate

from lit_bwe import audio, channels
from lit_bwe.channels import amr
from lit_bwe.dsp.level import active_level
from lit_bwe.errors import UserError
from lit_bwe.evaluation.metrics import score

LABELS = [*channels.registered(), "amr-4.75+loss3+hiss+hum+8bit+resample", "telephone+hiss"]
FRAME_BYTES = {0: 13, 1: 14, 2: 16, 3: 18, 4: 20, 5: 21, 6: 27, 7: 32, 8: 6, 15: 1}  # RFC 4867, with the header


def frame_types(label, wide):
    channel = channels.parse(label)
    data, types = channel.encode(audio.to_pcm16(channel.downsample(wide))), []
    while data:
        types.append(data[0] >> 3 & 15)
        data = data[FRAME_BYTES[types[-1]] :]
    return types


@pytest.mark.parametrize("label", LABELS)
def test_output_is_aligned_and_repeatable(label, speech):
    narrow, clean = channels.parse(label)(speech), channels.parse("clean")(speech)
    assert correlate(np.diff(narrow), np.diff(clean)).argmax() == len(clean) - 2
    assert np.array_equal(narrow, channels.parse(label)(speech))
    assert np.array_equal(narrow, clean) == (label == "clean")


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(LABELS), st.integers(0, 2000), st.sampled_from([0, 1e-6, 0.1, 30]))
def test_any_length_and_level_gives_half_as_many_samples_within_full_scale(label, length, level):
    narrow = channels.parse(label)((level * np.random.default_rng(length).standard_normal(length)).astype(np.float32))
    assert narrow.shape == ((length + 1) // 2,) and narrow.dtype == np.float32
    assert (np.abs(narrow) <= 1).all()


def test_amr_means_eight_rates_and_each_codes_in_its_own_mode(speech):
    assert [set(frame_types(channel.label, speech)) for channel in channels.expand(["amr"])] == [{m} for m in range(8)]


def test_a_higher_rate_sounds_better(speech):
    outputs = (audio.resample(channels.parse(label)(speech), 8000, 16000) for label in ("amr-4.75", "amr-12.2"))
    low, high = (score(speech, output, ["pesq_nb"])["pesq_nb"] for output in outputs)
    assert 2.8 < low < high - 0.5


def test_the_adaptive_rate_moves_between_neighbours_on_even_frames(speech):
    steps = np.diff(frame_types("amr-adaptive", speech))
    assert set(np.abs(steps)) == {0, 1} and not steps[::2].any()


def test_dtx_sends_silence_frames_and_keeps_the_length(speech):
    paused = np.pad(speech, (0, 32000))
    assert {8, 15} <= set(frame_types("amr-12.2-dtx", paused))
    assert len(channels.parse("amr-12.2-dtx")(paused)) == len(paused) // 2


def test_telephone_sets_the_level_of_input_and_reference_alike(speech):
    narrow, reference = channels.parse("telephone").pair(speech / 20)
    assert active_level(narrow, 8000) == pytest.approx(-26, abs=0.1)
    bands = [abs(np.fft.rfft(x))[3000:9000].sum() / len(x) for x in (narrow, reference)]  # 1 to 3 kHz
    assert bands[0] == pytest.approx(bands[1], rel=0.01)


def test_a_misspelt_rate_gets_a_suggestion():
    with pytest.raises(UserError, match="did you mean 'amr-4.75'"):
        channels.parse("amr-4.7")


def test_a_pyav_without_the_encoder_names_the_fix(monkeypatch, speech):
    monkeypatch.setattr(amr, "encoder", lambda *_, **__: av.Codec("no such encoder", "w"))
    with pytest.raises(UserError, match="av<=18.1.0"):
        channels.parse("amr-4.75")(speech)


@pytest.mark.parametrize(("stage", "decibels"), [("hiss45", -45), ("hum50", -50), ("dither60", -60)])
def test_a_stage_adds_its_noise_to_the_input_alone(speech, stage, decibels):
    narrow, reference = channels.parse(f"amr-12.2+{stage}").pair(speech)
    added = narrow - channels.parse("amr-12.2")(speech)
    assert 20 * np.log10(added.std()) == pytest.approx(decibels, abs=0.2) and np.array_equal(reference, speech)


def test_eight_bits_are_those_of_a_real_8_bit_file(speech, tmp_path):
    soundfile.write(tmp_path / "call.wav", audio.to_pcm16(channels.parse("clean")(speech)), 8000, "PCM_U8")
    assert np.array_equal(channels.parse("clean+8bit")(speech), soundfile.read(tmp_path / "call.wav")[0])


def test_dither_rises_towards_the_top_of_the_band(speech):
    added = channels.parse("clean+dither50")(speech) - channels.parse("clean")(speech)
    low, _, _, top = (band.mean() for band in np.array_split(abs(np.fft.rfft(added)) ** 2, 4))
    assert top > 1.2 * low


def test_lost_frames_are_concealed_and_keep_the_timing(speech):
    long = np.tile(speech, 10)
    assert frame_types("amr-12.2+loss10", long).count(15) == pytest.approx(150, abs=35)
    lossy, whole = (channels.parse(label)(long) for label in ("amr-12.2+loss10", "amr-12.2"))
    assert len(lossy) == len(whole) and 0.5 < np.corrcoef(lossy, whole)[0, 1] < 0.99


def test_stages_apply_to_a_group_and_are_checked():
    assert [channel.label for channel in channels.expand(["amr+hum"])][-1] == "amr-12.2+hum"
    for label, message in (("gsm+loss3", "only AMR"), ("gsm+his45", "did you mean 'hiss45'")):
        with pytest.raises(UserError, match=message):
            channels.parse(label)
