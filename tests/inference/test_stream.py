from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lit_bwe
from lit_bwe.errors import UserError
from lit_bwe.inference import from_model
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
