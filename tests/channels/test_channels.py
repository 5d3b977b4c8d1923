import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import correlate

from lit_bwe import audio, channels
from lit_bwe.channels import amr, system_codecs
from lit_bwe.dsp.level import active_level
from lit_bwe.errors import UserError
from lit_bwe.evaluation.metrics import score

CHAINS = "amr-4.75+loss3+hiss+hum+8bit+resample telephone+hiss babble,handset,clip,gsm+burst9 level50,gsm+gaps9,g722"
LABELS = [*channels.registered(), *CHAINS.split()]
FRAME_BYTES = {0: 13, 1: 14, 2: 16, 3: 18, 4: 20, 5: 21, 6: 27, 7: 32, 8: 6, 15: 1}  # RFC 4867, with the header


def frame_types(label, wide):
    channel = channels.parse(label)
    (data,), types = channel.encode([audio.to_pcm16(channel.downsample(wide))]), []
    while data:
        types.append(data[0] >> 3 & 15)
        data = data[FRAME_BYTES[types[-1]] :]
    return types


@pytest.mark.parametrize("label", LABELS)
def test_output_is_aligned_and_repeatable(label, speech):
    narrow, clean = channels.parse(label).pair(speech)[0], channels.parse("clean")(speech)
    assert correlate(np.diff(narrow), np.diff(clean)).argmax() == len(clean) - 2
    assert np.array_equal(narrow, channels.parse(label).pair(speech)[0])
    assert np.array_equal(narrow, clean) == (label == "clean")


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(LABELS), st.integers(0, 2000), st.sampled_from([0, 1e-6, 0.1, 30]))
def test_any_length_and_level_keeps_its_duration_within_full_scale(label, length, level):
    channel = channels.parse(label)
    received = channel((level * np.random.default_rng(length).standard_normal(length)).astype(np.float32))
    assert received.shape == (-(-length * channel.rate // 16000),) and received.dtype == np.float32
    assert (np.abs(received) <= 1).all()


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
    for label, message in (("gsm,telephone", "must come first"), ("gsm+his45", "did you mean 'hiss45'")):
        with pytest.raises(UserError, match=message):
            channels.parse(label)


def test_a_tandem_is_one_codec_after_the_other(speech):
    first, second = map(channels.parse, ("amr-7.4", "gsm"))
    assert np.array_equal(channels.parse("amr-7.4,gsm")(speech), second.transmit(first(speech)))
    assert [each.label for each in channels.expand(["handset,amr,gsm"])][4] == "handset,amr-7.4,gsm"


def high_share(samples, rate):
    power = abs(np.fft.rfft(samples)) ** 2
    return power[np.fft.rfftfreq(len(samples), 1 / rate) > 4500].sum() / power.sum()


def test_a_wideband_codec_keeps_the_high_band_unless_a_narrowband_one_came_before(speech):
    alone, after = (channels.parse(label)(speech) for label in ("g722", "amr-12.2,g722"))
    assert len(alone) == len(after) == len(speech)
    assert high_share(alone, 16000) == pytest.approx(high_share(speech, 16000), rel=0.3)
    assert high_share(after, 16000) < high_share(speech, 16000) / 20


@pytest.mark.parametrize(("label", "wideband"), [("clean", True), ("hiss70", True), ("g722", True), ("gsm", False)])
def test_a_model_of_other_rates_gets_its_own_rate_from_any_channel(speech, label, wideband):
    full = audio.resample(speech, 16000, 48000)
    received, reference = channels.parse(label).pair(full, audio.Rates(16000, 48000))
    assert len(received) == len(speech) and np.array_equal(reference, full)
    assert (high_share(received, 16000) > high_share(speech, 16000) / 2) == wideband


@pytest.mark.parametrize(
    "family",
    ["g726-16 g726-24 g726-32 g726-40", "mp3-8 mp3-16 mp3-32", "opus-6 opus-8 opus-16", "amr-wb-6.6 amr-wb-12.65"],
)
def test_a_codec_uses_its_stated_bitrate(speech, family):
    outputs = (audio.resample(channels.parse(label).pair(speech)[0], 8000, 16000) for label in family.split())
    assert (np.diff([score(speech, output, ["pesq_nb"])["pesq_nb"] for output in outputs]) > 0.1).all()


def test_gaps_are_whole_silent_packets_in_bursts():
    noise = np.random.default_rng(0).uniform(0.1, 0.2, 16000 * 400).astype(np.float32)
    packets = channels.parse("gaps5")(noise).reshape(-1, 160)
    lost = ~packets.any(1)
    assert packets[~lost].all() and lost.mean() == pytest.approx(0.05, abs=0.01)
    assert lost.sum() / (np.diff(lost.astype(int)) == 1).sum() == pytest.approx(2.5, abs=0.3)


def test_concealment_carries_a_steady_vowel_across_a_lost_packet():
    vowel = 0.3 * np.sin(2 * np.pi * 125 * np.arange(160000) / 16000).astype(np.float32)
    error = channels.parse("loss5")(vowel) - channels.parse("clean")(vowel)
    assert 0 < np.mean(error**2) < 0.05 * np.mean(vowel**2) / 5


def test_level_sets_the_rms_of_input_and_reference(speech):
    narrow, reference = channels.parse("g711-ulaw+level56").pair(speech)
    assert 20 * np.log10([narrow.std(), reference.std()]) == pytest.approx([-56, -56], abs=0.4)


def test_clip_flattens_the_stated_share_of_samples(speech):
    narrow = channels.parse("clip3")(speech)
    assert np.mean(abs(narrow) == abs(narrow).max()) == pytest.approx(0.03, abs=0.002)


def test_a_handset_halves_the_power_at_300_and_3400_hz():
    pitches = [150, 300, 1000, 3400, 3700]
    tones = 0.1 * np.sin(2 * np.pi * np.outer(pitches, np.arange(48000) / 16000)).sum(0).astype(np.float32)
    gains = abs(np.fft.rfft(channels.parse("handset8")(tones)[8000:16000]))[pitches] / 400
    assert gains == pytest.approx([0, 0.707, 1, 0.707, 0], abs=0.01)


def test_babble_lies_at_its_stated_snr(speech):
    clean = channels.parse("clean")(speech)
    assert 20 * np.log10(clean.std() / (channels.parse("babble15")(speech) - clean).std()) == pytest.approx(15, abs=0.1)


@pytest.mark.parametrize(("label", "package"), [("g729", "libbcg729-0"), ("amr-wb-6.6", "libvo-amrwbenc0")])
def test_a_missing_encoder_names_its_package(monkeypatch, speech, label, package):
    monkeypatch.setattr(system_codecs, "find_library", lambda name: None)
    system_codecs._library.cache_clear()
    with pytest.raises(UserError, match=f"apt install {package}"):
        channels.parse(label)(speech)
