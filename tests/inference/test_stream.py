import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

import lit_bwe
from lit_bwe import audio
from lit_bwe.errors import UserError
from lit_bwe.inference import from_model
from lit_bwe.inference.export import export
from lit_bwe.inference.resampler import Resampler
from lit_bwe.models.amrconvnet import AMRConvNetModel
from lit_bwe.models.checkpoint import load_model


def through(stream, samples, seed=0):
    cuts = np.cumsum(np.random.default_rng(seed).choice([0, 1, 79, 160, 160, 333, 2500], 60))
    return np.concatenate([*map(stream.process, np.split(samples, cuts)), stream.flush()])


@pytest.mark.parametrize(("name", "latency"), [("wideline", 0.052), ("wideline-live", 0.032)])
def test_chunks_of_any_size_give_the_file_result(name, latency, call):
    loud = call / np.abs(call).max()
    stream = lit_bwe.Stream(name)
    assert stream.latency == latency
    for samples in (loud, loud[:10], loud[:0]):  # a flushed stream starts afresh
        np.testing.assert_allclose(through(stream, samples), lit_bwe.enhance(samples, 8000, name), atol=1e-4)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.integers(0, 700), max_size=10), st.integers(1, 3), st.sampled_from([0, 1e-3, 1, 8]))
def test_any_packets_and_channels_give_the_file_result(call, sizes, channels, gain):
    samples = gain * np.stack([call[3000 * (i + 1) :][: sum(sizes)] for i in range(channels)], 1)
    stream = lit_bwe.Stream("wideline-live", channels)
    wide = np.concatenate([*map(stream.process, np.split(samples, np.cumsum(sizes, dtype=int))), stream.flush()])
    np.testing.assert_allclose(wide, lit_bwe.enhance(samples, 8000, "wideline-live"), atol=1e-4)


def test_the_stated_latency_is_the_real_one(call):
    stream, received, waits = lit_bwe.Stream("wideline-live"), 0, []
    for count in range(1, 600):
        received += len(stream.process(call[count : count + 1]))
        waits.append(count - received // 2)
    assert max(waits) + 1 == stream.latency * 8000


def test_streams_share_a_model_across_threads(call):
    model, calls = lit_bwe.load("wideline-live"), [np.roll(call, 3000 * i)[:8000] for i in range(4)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda samples: through(lit_bwe.Stream(model), samples), calls))
    np.testing.assert_allclose(results, list(map(model, calls)), atol=1e-4)


@pytest.mark.parametrize("torch_runs_it", [False, True])
def test_channels_are_independent_and_one_can_be_cleared(call, torch_runs_it):
    model = from_model(load_model("wideline")) if torch_runs_it else lit_bwe.load("wideline")
    steady, old, new = call[:12000], call[12000:16000], call[14000:22000]
    stream = lit_bwe.Stream(model, channels=2)
    first = stream.process(np.stack([steady[:4000], old], 1))
    stream.clear(1)
    wide = np.concatenate([first, through(stream, np.stack([steady[4000:], new], 1))])
    np.testing.assert_allclose(wide[:, 0], model(steady), atol=1e-4)
    np.testing.assert_allclose(wide[8000:, 1], model(new), atol=1e-4)


def test_a_bad_packet_is_refused_and_the_call_goes_on(call):
    stream = lit_bwe.Stream("wideline-live")
    first = stream.process(call[:1001])
    for packet in (np.array([np.nan]), np.zeros((160, 2))):
        with pytest.raises(UserError):
            stream.process(packet)
    wide = np.concatenate([first, stream.process(call[1001:4000]), stream.flush()])
    np.testing.assert_allclose(wide, lit_bwe.enhance(call[:4000], 8000, "wideline-live"), atol=1e-4)


def test_a_model_that_cannot_stream_says_so():
    with pytest.raises(UserError, match="cannot stream"):
        lit_bwe.Stream("upsample")


@pytest.mark.parametrize(("encoding", "subtype"), [("s16le", "PCM_16"), ("ulaw", "ULAW"), ("alaw", "ALAW")])
def test_bytes_may_be_cut_anywhere(call, encoding, subtype):
    file, layout = io.BytesIO(), {"format": "RAW", "subtype": subtype, "endian": "LITTLE"}
    soundfile.write(file, call[4000:7001], 8000, **layout)
    data = file.getvalue()
    narrow = soundfile.read(io.BytesIO(data), samplerate=8000, channels=1, **layout)[0]
    stream = lit_bwe.Stream("wideline-live", encoding=encoding)
    wide = [*(stream.process(data[start : start + 333]) for start in range(0, len(data), 333)), stream.flush()]
    np.testing.assert_allclose(np.concatenate(wide), lit_bwe.enhance(narrow, 8000, "wideline-live"), atol=1e-4)


@pytest.mark.parametrize("rates", [(48000, 8000), (44100, 8000), (16000, 44100), (16000, 24000), (8000, 16000)])
def test_the_resampler_keeps_the_band_in_time_and_adds_no_alias_or_image(rates):
    edge = min(rates) / 2
    for hertz, gain in [(0.1 * edge, 1), (0.88 * edge, 1), *[(1.02 * edge, 0)] * (rates[0] > rates[1])]:
        before, after = (np.sin(2 * np.pi * hertz * np.arange(rate // 5) / rate, dtype=float) for rate in rates)
        output = Resampler(audio.Rates(*rates), 1).finish(before.astype(np.float32)[None])[0]
        np.testing.assert_allclose(output[400:-400], gain * after[400:-400], atol=3e-4)


@pytest.mark.parametrize(("input_rate", "rate"), [(16000, 16000), (48000, 48000), (44100, 24000), (8000, 44100)])
def test_other_rates_give_the_same_speech_however_it_is_cut(call, input_rate, rate):
    narrow = audio.resample(call[4000:12000], 8000, input_rate)[:-7]
    stream = lit_bwe.Stream("wideline-live", input_rate=input_rate, rate=rate)
    wide = through(stream, narrow)
    assert stream.rates == (input_rate, rate) and len(wide) == np.ceil(len(narrow) * rate / input_rate)
    np.testing.assert_allclose(np.concatenate([stream.process(narrow), stream.flush()]), wide, atol=1e-5)
    file = audio.resample(lit_bwe.load("wideline-live")(audio.resample(narrow, input_rate, 8000)), 16000, rate)
    assert np.sum((wide - audio.fit_length(file, len(wide))) ** 2) < 0.01 * np.sum(wide**2)


@pytest.mark.parametrize(
    ("form", "latency", "slack"),
    [
        ({"input_rate": 16000}, 0.038, 1e-4),
        ({"input_rate": 16000, "rate": 48000}, 0.041, 1e-4),
        ({"rate": 24000, "frame_ms": 20}, 0.055, 0.01),
    ],
)
def test_the_latency_counts_resampling_and_frames(form, latency, slack):
    stream, received, waits = lit_bwe.Stream("wideline-live", **form), 0, []
    for count in range(1, stream.rates.input // 10):
        waits.append(count / stream.rates.input - received / stream.rates.output)
        received += stream.process(np.zeros(1)).size
    assert stream.latency == pytest.approx(latency)
    assert latency - slack <= max(waits) <= latency + 1e-9


def test_frames_are_all_alike_and_the_last_ends_in_silence(call):
    frames = through(lit_bwe.Stream("wideline-live", rate=48000, frame_ms=20), call[4000:7001])
    plain = through(lit_bwe.Stream("wideline-live", rate=48000), call[4000:7001])
    assert frames.shape == (19, 960)
    np.testing.assert_allclose(frames.ravel(), audio.fit_length(plain, 19 * 960), atol=1e-5)


@pytest.mark.parametrize("torch_runs_it", [False, True])
def test_calls_join_stall_flush_and_leave_without_touching_each_other(call, torch_runs_it):
    model = from_model(load_model("wideline-live")) if torch_runs_it else lit_bwe.load("wideline-live")
    forms = [{}, {}, {}, {"rate": 48000}, {"strength": 0.5}, {"strength": 0.5}, {"keep_noise": True}]
    streams, random = [lit_bwe.Stream(model, **form) for form in forms], np.random.default_rng(0)
    calls = {stream: 4 * call[2500 * i :][: 1000 + 333 * i] for i, stream in enumerate(streams)}
    rest, outputs = dict(calls), {stream: [] for stream in streams}
    while rest:
        packets = {stream: rest[stream][: random.choice([160, 160, 33])] for stream in rest if random.random() < 0.7}
        for stream, wide in lit_bwe.process_many(packets).items():
            outputs[stream].append(wide)
            rest[stream] = rest[stream][len(packets[stream]) :]
            if not len(rest[stream]):
                outputs[stream].append(stream.flush())
                del rest[stream]
    for stream, form in zip(streams, forms, strict=True):
        alone = through(lit_bwe.Stream(model, **form), calls[stream])
        np.testing.assert_allclose(np.concatenate(outputs[stream]), alone, atol=1e-4)


def test_ready_calls_share_a_step_and_a_bad_packet_changes_none(call, monkeypatch):
    streams, batches = [lit_bwe.Stream("wideline-live") for _ in range(3)], []
    network = lit_bwe.load("wideline-live").network.for_packets
    step = network.step
    monkeypatch.setattr(network, "step", lambda chunk, state: batches.append(chunk.shape) or step(chunk, state))
    with pytest.raises(UserError, match="NaN"):
        lit_bwe.process_many({streams[0]: call[:100], streams[1]: [np.nan]})
    lit_bwe.process_many(dict.fromkeys(streams, call[:230]))
    assert batches == [(3, 160)]


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({}, "needs an `encoding`"),
        ({"encoding": "ulau"}, "did you mean 'ulaw'"),
        ({"input_rate": 8}, "cannot work at 8 Hz"),
        ({"rate": 0}, "cannot work at 0 Hz"),
        ({"rate": 11025, "frame_ms": 20}, "whole samples"),
    ],
)
def test_a_form_that_cannot_be_met_is_refused(form, message):
    with pytest.raises(UserError, match=message):
        lit_bwe.Stream("wideline-live", **form).process(b"\0\0")


def test_a_loaded_model_can_be_pickled(call, tmp_path):
    export(AMRConvNetModel([4], [3], dropout=0.0), tmp_path / "blocks.onnx")
    live = lit_bwe.load("wideline-live", strength=0.5, keep_noise=True)
    lit_bwe.Stream(live)  # which opens a second session
    others = [lit_bwe.load(tmp_path / "blocks.onnx"), lit_bwe.load("upsample"), from_model(load_model("wideline-live"))]
    for model in (live, *others):
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(model))(call[:4000]), model(call[:4000]))
