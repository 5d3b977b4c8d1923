import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from lit_bwe import audio
from lit_bwe.dsp import convolution
from lit_bwe.errors import UserError
from lit_bwe.models.amrconvnet import AMRConvNetModel


def test_the_default_has_the_papers_layers():
    with torch.device("meta"):
        model = AMRConvNetModel()
    shapes = [(layer.out_channels, *layer.kernel_size) for layer in model.encoder]
    assert shapes == [(256, 65), (512, 33), (512, 33), (512, 17), (512, 9), (512, 9)]
    assert round(model.parameter_count() / 1e6) == 136


def test_an_untrained_network_upsamples(speech):
    narrow = audio.resample(speech, 16000, 8000)
    output = AMRConvNetModel([4, 4], [9, 9])(torch.tensor(narrow)[None])[0].detach()
    expected = torch.tensor(audio.resample(narrow, 8000, 16000))
    assert (output - expected).square().sum() < 1e-3 * expected.square().sum()


def test_mixed_precision_leaves_the_upsampled_input_exact(speech):
    model, narrow = AMRConvNetModel([4], [9]), torch.tensor(speech[None, :2000])
    with torch.autocast("cpu", torch.bfloat16):
        mixed = model(narrow)
    assert torch.equal(mixed, model(narrow))


def test_fast_convolution_changes_nothing_and_macs_count_the_plain_one(monkeypatch):
    torch.manual_seed(0)
    model = AMRConvNetModel([48, 64], [33, 33]).eval()
    torch.nn.init.normal_(model.output.weight)
    narrow = torch.randn(1, 8000) / 10
    with FlopCounterMode(display=False) as fast_cost:
        fast = model(narrow)
    monkeypatch.setattr(convolution, "_may_use_spectra", lambda signal: False)
    with FlopCounterMode(display=False) as plain_cost:
        torch.testing.assert_close(fast, model(narrow), atol=1e-4, rtol=0)
    assert plain_cost.get_total_flops() / 2 == pytest.approx(model.macs_per_second(), rel=0.01)
    assert fast_cost.get_total_flops() < plain_cost.get_total_flops() / 2


@pytest.mark.parametrize(("depth", "filters"), [(1, [4]), (4, [4, 8, 8, 8])])
def test_depth_cuts_or_extends_the_lists(depth, filters):
    assert AMRConvNetModel([4, 8], [9, 5], depth).arguments["filters"] == filters


@pytest.mark.parametrize(("filters", "kernels"), [([4, 4], [9]), ([4], [8]), ([], [])])
def test_impossible_shapes_are_refused(filters, kernels):
    with pytest.raises(UserError, match="filters"):
        AMRConvNetModel(filters, kernels)
