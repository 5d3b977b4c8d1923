import pytest
import torch

from lit_bwe import AMRConvNet, Wideline, audio, channels
from lit_bwe.training import losses
from lit_bwe.training.muon import Muon
from lit_bwe.training.objective import Objective

FULL = torch.tensor([8000.0])


def coded(speech, label):
    return torch.tensor(audio.resample(channels.parse(label)(speech), 8000, 16000))[None]


def test_every_term_is_near_zero_for_a_copy_and_grows_with_damage(speech):
    target = torch.tensor(speech)[None]
    signals = (target, coded(speech, "amr-12.2"), coded(speech, "amr-4.75"))
    copy, mild, heavy = (Objective()(signal, target, FULL) for signal in signals)
    assert max(copy.values()) < 0.03 and all(mild[name] > 0.1 for name in mild)
    assert all(heavy[name] > mild[name] for name in ("loss", "loss_narrow", "loss_wide", "loss_complex"))


def test_the_tone_term_sees_the_gain_that_disturbance_forgives(speech):
    target = torch.tensor(speech)[None]
    terms = Objective()(2 * target, target, FULL)
    assert terms["loss_narrow"] < 0.02 and terms["loss_tone"] == pytest.approx(12.04, abs=0.1)


def test_nothing_is_learnt_above_the_targets_bandwidth(speech):
    arguments = coded(speech, "clean"), torch.tensor(speech)[None]
    limited, full = (Objective()(*arguments, limit)["loss_magnitude"] for limit in (torch.tensor([3400.0]), FULL))
    assert limited < full / 100


def test_the_stft_keeps_the_signals_power():
    noise = torch.randn(1, 64000, generator=torch.Generator().manual_seed(0))
    assert losses.magnitude_error(noise, 0 * noise) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(("loss", "expected"), [("time", 9), ("frequency", 3), ("both", 12)])
def test_amrconvnet_adds_its_terms_with_lambda(loss, expected):
    noise = torch.randn(1, 64000, generator=torch.Generator().manual_seed(0))
    module = AMRConvNet(loss, stft_weight=3, filters=[2], kernels=[3])
    assert module.losses(-2 * noise, {"wide": noise})["loss"] == pytest.approx(expected, rel=0.02)


def test_muon_agrees_with_torchs_muon_and_adamw():
    torch.manual_seed(0)
    kernel, bias = torch.nn.Parameter(torch.randn(6, 4, 3)), torch.nn.Parameter(torch.randn(6))
    matrix, vector = (torch.nn.Parameter(each.detach().clone()) for each in (kernel.flatten(1), bias))
    optimizers = [
        Muon([kernel], [kernel, bias], 0.1, 0.05),
        torch.optim.Muon([matrix], 0.1, 0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([vector], 0.1, weight_decay=0),
    ]
    for _ in range(4):
        kernel.grad, bias.grad = torch.randn(6, 4, 3), torch.randn(6)
        matrix.grad, vector.grad = kernel.grad.flatten(1).clone(), bias.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(kernel.flatten(1), matrix, atol=5e-3, rtol=0)  # torch's works in bfloat16
    torch.testing.assert_close(bias, vector)


def test_wideline_learns_the_roll_off_of_a_whole_recording(speech):
    target = torch.from_numpy(speech)[None]
    whistle = target + 0.01 * torch.cos(torch.arange(len(speech)) * 2 * torch.pi * 7950 / 16000)
    whole, cut_off = (
        Wideline().losses(whistle, {"wide": target, "bandwidth": torch.tensor([hertz])})["loss_envelope"]
        for hertz in (7600.0, 7000.0)
    )
    assert whole > 10 * cut_off
