import librosa
import numpy as np
import pytest
import torch

from lit_bwe import AMRConvNet, Wideline, audio, channels, losses
from lit_bwe.training.objective import Objective

FULL = torch.tensor([8000.0])


def coded(speech, label):
    return torch.tensor(audio.resample(channels.parse(label)(speech), 8000, 16000))[None]


def test_every_term_is_near_zero_for_a_copy_and_grows_with_damage(speech):
    target = torch.tensor(speech)[None]
    signals = (target, coded(speech, "amr-12.2"), coded(speech, "amr-4.75"))
    copy, mild, heavy = (Objective()(signal, target, FULL) for signal in signals)
    assert max(copy.values()) < 0.03 and all(mild[name] > 0.1 for name in mild)
    assert all(
        heavy[name] > mild[name] for name in ("loss", "loss_disturbance_nb", "loss_disturbance_wb", "loss_complex")
    )


def test_the_long_term_spectrum_sees_the_gain_that_disturbance_forgives(speech):
    target = torch.tensor(speech)[None]
    terms = Objective()(2 * target, target, FULL)
    assert terms["loss_disturbance_nb"] < 0.02 and terms["loss_long_term_spectrum"] == pytest.approx(12.04, abs=0.1)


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


def test_a_terms_earlier_name_still_sets_its_weight():
    terms = Wideline(loss_weights={"narrow": 7, "wide": 8, "tone": 9}, width=4).objective.terms
    assert [term.weight for term in terms.values()] == [1, 1, 0.3, 7, 8, 9]


@pytest.mark.parametrize("rate", [24000, 44100, 48000])
def test_terms_that_hear_a_fixed_band_are_the_same_at_any_rate(speech, rate):
    signals = coded(speech, "amr-4.75")[0].numpy(), speech
    usual = Objective()(*(torch.tensor(signal)[None] for signal in signals))
    higher = Objective(rate=rate)(*(torch.tensor(audio.resample(signal, 16000, rate))[None] for signal in signals))
    for name in ("complex", "disturbance_nb", "disturbance_wb", "long_term_spectrum"):
        assert float(higher[f"loss_{name}"]) == pytest.approx(float(usual[f"loss_{name}"]), rel=0.03)


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)) / 10


def every_loss():
    terms = {name: getattr(losses, name) for name in losses.__all__ if name not in ("Loss", "Adversarial")}
    terms = {name: kind() for name, kind in terms.items() if isinstance(kind, type) and issubclass(kind, losses.Loss)}
    return terms | {"Adversarial": losses.Adversarial(width=1)}


@pytest.mark.parametrize(("rate", "length"), [(16000, 2), (16000, 4001), (48000, 9000), (12000, 3000)])
def test_every_loss_has_a_finite_gradient_on_silence_and_on_short_clips(rate, length):
    estimate = (noise(3, length) * torch.tensor([[1], [0], [1]])).requires_grad_()
    values = losses.WeightedSum(every_loss(), rate)(estimate, noise(3, length).flip(1) * torch.tensor([[0], [0], [1]]))
    values["loss"].backward()
    assert all(value.isfinite() for value in values.values()) and estimate.grad.isfinite().all()


def test_the_multi_resolution_loss_of_a_gain_is_its_excess_plus_its_logarithm():
    pair = losses.Pair(1.5 * noise(2, 8000), noise(2, 8000), 16000)
    assert losses.MultiResolutionSTFT()(pair) == pytest.approx(0.5 + np.log(1.5), rel=1e-3)


def test_the_mel_loss_is_the_distance_between_librosas_mel_spectrograms(speech):
    signals = [signal + noise(len(speech)).numpy() / 30 for signal in (coded(speech, "gsm")[0].numpy(), speech)]
    options = {"sr": 16000, "n_fft": 1024, "hop_length": 256, "n_mels": 80, "power": 1, "center": False}
    estimate, target = (np.log(librosa.feature.melspectrogram(y=signal, **options)) for signal in signals)
    pair = losses.Pair(*(torch.tensor(signal)[None] for signal in signals), 16000)
    assert losses.Mel()(pair) == pytest.approx(np.abs(estimate - target).mean(), rel=0.01)


@pytest.mark.parametrize("name", ["Mel", "MultiResolutionSTFT", "Envelope", "CompressedMagnitude", "Adversarial"])
def test_a_whistle_at_20_khz_counts_only_within_the_targets_bandwidth(name):
    target, total = noise(1, 9600), losses.WeightedSum({"it": every_loss()[name]}, 48000)
    estimate = target + 0.1 * torch.cos(torch.arange(9600.0, dtype=torch.float64) * 2 * torch.pi * 20000 / 48000)
    key = "loss_it_features" if name == "Adversarial" else "loss_it"
    limited, full = (total(estimate, target, torch.tensor([hertz]))[key] for hertz in (16000.0, 24000.0))
    assert limited < full / 100


def test_each_side_of_the_adversarial_loss_gets_only_its_own_gradient():
    adversary, estimate = losses.Adversarial(width=2), noise(2, 2000).requires_grad_()
    values = adversary(losses.Pair(estimate, noise(2, 2000).flip(1), 16000))
    values[""].backward(retain_graph=True)
    (ours,) = torch.autograd.grad(values["_verdict"] + 2 * values["_features"], estimate, retain_graph=True)
    theirs = torch.autograd.grad(values["_discriminators"], list(adversary.parameters()))
    torch.testing.assert_close(estimate.grad, ours)
    torch.testing.assert_close([parameter.grad for parameter in adversary.parameters()], list(theirs))
    assert ours.abs().sum() > 0 and all(gradient.abs().sum() > 0 for gradient in theirs)
