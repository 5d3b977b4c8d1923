import pytest
import torch
import torch.nn.functional as F

from lit_bwe.dsp import convolution


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(("kernel", "block"), [(3, 12), (9, 16), (33, 96), (65, 128)])
@pytest.mark.parametrize("length", [2, 64, 301])
def test_values_and_gradients_are_those_of_conv1d(monkeypatch, stride, kernel, block, length):
    monkeypatch.setattr(convolution, "KERNEL_SPECTRA", 2000)  # so that the outputs come in pieces
    torch.manual_seed(0)
    signal = torch.randn(2, length, 5, requires_grad=True)
    weight = (torch.randn(7, 5, kernel) / (5 * kernel) ** 0.5).requires_grad_()
    plain = F.conv1d(signal.transpose(1, 2), weight, None, stride, kernel // 2).transpose(1, 2)
    fast = convolution.spectral(signal, weight, stride, block)
    torch.testing.assert_close(fast, plain, atol=1e-5, rtol=0)
    gradients = (torch.autograd.grad(output.square().mean(), [signal, weight]) for output in (fast, plain))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=0)


def test_only_layers_that_gain_use_spectra():
    assert convolution._best_block(1, 4000, 1024, 1024, 33)
    assert convolution._best_block(1, 16000, 128, 1, 9) is None
    assert convolution._best_block(1, 4, 512, 512, 9) is None
