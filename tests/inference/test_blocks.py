import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lit_bwe import inference
from lit_bwe.audio import NARROW_TO_WIDE
from lit_bwe.audio.blocks import convert_blocks, split
from lit_bwe.inference import enhancer


@settings(derandomize=True, deadline=None)
@given(
    lengths=st.lists(st.integers(0, 60), min_size=1, max_size=8).filter(sum),
    size=st.integers(1, 50),
    context=st.integers(0, 20),
    stride=st.integers(1, 7),
    threads=st.integers(1, 3),
)
def test_blocks_give_the_whole_result(lengths, size, context, stride, threads):
    def convert(samples):  # uses all of its context, and its place within a stride
        smooth = np.convolve(samples, np.ones(2 * context + 1))[context : context + len(samples)]
        return (smooth * (1 + np.arange(len(samples)) % stride)).repeat(2)

    signal = np.random.default_rng(0).integers(9, size=(sum(lengths), 2)).astype(float)
    blocks = split(np.split(signal, np.cumsum(lengths)), size, context, context, stride)
    result = np.concatenate(list(convert_blocks(convert, blocks, NARROW_TO_WIDE, threads)))
    assert np.array_equal(result, np.stack([convert(side) for side in signal.T], 1))


def test_an_endless_signal_is_read_only_a_few_blocks_ahead():
    taken = []

    def endless():
        while True:
            taken.append(1)
            yield np.zeros((100, 1))

    results = convert_blocks(lambda samples: samples.repeat(2), split(endless(), 100, 10, 10, 1), NARROW_TO_WIDE, 2)
    for _ in range(50):
        next(results)
    assert len(taken) <= 54


@pytest.mark.parametrize("name", ["upsample", "wideline-live"])
def test_there_are_no_seams(name, call, monkeypatch):
    monkeypatch.setattr(enhancer, "STEPPED_SECONDS", 1)
    monkeypatch.setattr(enhancer, "WHOLE_SECONDS", 1)
    model, long = inference.load(name, threads=2), np.tile(call, 5) / 2
    assert len(list(model.blocks([long[:, None]]))) >= 3
    assert np.abs(model(long) - model.network(long)).max() < 1e-5
