"""What every registered model must do. Install a plugin, and its models are tested too, at their default size."""

from pathlib import Path

import numpy as np
import pytest
import torch

from lit_bwe.audio import resample
from lit_bwe.inference import Stream, from_model, load
from lit_bwe.inference.export import export
from lit_bwe.models.checkpoint import load_model, save_model
from lit_bwe.models.registry import model_class, registered
from lit_bwe.models.streaming import StreamingModel

EXAMPLE = "tiny"


@pytest.fixture(params=sorted({*registered(), EXAMPLE}))
def model(request):
    if request.param not in registered():
        request.getfixturevalue("plugin")
    torch.manual_seed(0)
    stored = sorted(Path(__file__).with_name("stored").glob(f"{request.param}-*.ckpt"))
    return load_model(stored[-1]) if stored else model_class(request.param)().eval()


@pytest.fixture
def call(speech, model):
    return torch.tensor(resample(speech[8000:24000], 16000, model.input_rate))[None]


@pytest.mark.parametrize("length", [1, 2, 79, 1001])
def test_the_output_is_finite_and_lasts_as_long_as_the_input(model, length):
    wide = model(torch.stack([torch.zeros(length), torch.ones(length)]))
    assert wide.shape == (2, model.rates.to_output(length)) and wide.isfinite().all()


def test_the_rows_of_a_batch_do_not_mix(model, call):
    torch.testing.assert_close(model(torch.cat([call, call.flip(1) / 10]))[:1], model(call), atol=1e-4, rtol=0)


def test_the_output_is_aligned(model, call):
    low = resample(model(call)[0].detach().numpy(), model.output_rate, model.input_rate)
    assert np.correlate(np.diff(low), np.diff(call[0].numpy())[40:-40]).argmax() == 40


def test_blocks_with_the_stated_context_give_the_whole_signals_result(model, speech):
    margin = -(-model.context // model.block_stride) * model.block_stride
    narrow = torch.tensor(np.resize(resample(speech, 16000, model.input_rate), 4 * margin + 4000))[None]
    with torch.no_grad():
        whole, block = model(narrow), model(narrow[:, margin:-margin])
    edge = model.rates.to_output(margin)
    expected, actual = whole[:, 2 * edge : -2 * edge], block[:, edge:-edge]
    assert (actual - expected).square().sum() < 1e-4 * expected.square().sum()


def test_a_checkpoint_restores_it_and_states_its_cost(model, call, tmp_path):
    save_model(model, tmp_path / "model.ckpt")
    again = load(tmp_path / "model.ckpt")
    assert np.array_equal(again(call[0]), from_model(model)(call[0]))
    assert again.parameters > 0 and again.macs_per_second > 0


def test_it_exports_and_streams_if_it_says_so(model, call, tmp_path):
    enhancer = from_model(model)
    if list(model.parameters()):
        export(model, tmp_path / "model.onnx")
        enhancer = load(tmp_path / "model.onnx")
    wide = enhancer(call[0])
    if isinstance(model, StreamingModel):
        stream = Stream(enhancer)
        wide = np.concatenate([*map(stream.process, call[0].split(333)), stream.flush()])
    np.testing.assert_allclose(wide, from_model(model)(call[0]), atol=1e-4)
