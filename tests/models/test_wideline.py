import numpy as np
import pytest
import torch

from lit_bwe import audio, channels
from lit_bwe.errors import UserError
from lit_bwe.evaluation.metrics import score
from lit_bwe.models.checkpoint import load_model
from lit_bwe.models.wideline import WidelineModel


@pytest.fixture(scope="module")
def call(speech):
    return torch.tensor(channels.parse("amr-4.75")(speech))[None]


@pytest.fixture(scope="module", params=["wideline", "wideline-live"])
def model(request):
    return load_model(request.param).requires_grad_(False)


def test_bundled_weights_repair_coded_speech(model, call, speech):
    before = score(speech, audio.resample(call[0].numpy(), 8000, 16000), ["pesq_nb", "lsd"])
    after = score(speech, model(call)[0].numpy(), ["pesq_nb", "lsd", "level"])
    assert after["pesq_nb"] > before["pesq_nb"] + 0.3
    assert after["lsd"] < before["lsd"] * 0.7
    assert abs(after["level"]) < 1


def test_the_default_size_is_the_bundled_one():
    assert WidelineModel().arguments == load_model("wideline").arguments


def test_steps_of_any_size_give_one_result_and_leave_their_state_alone(model, call):
    whole, _ = model.step(call[:, :8000], {})
    state, pieces = {}, []
    for chunk in call[:, :8000].split([80, 160, 4000, 80, 3680], 1):
        before = {name: piece.clone() for name, piece in state.items()}
        piece, following = model.step(chunk, state)
        assert all(torch.equal(state[name], before[name]) for name in state)
        state = following
        pieces.append(piece)
    assert (torch.cat(pieces, 1) - whole).abs().max() < 1e-5


def test_output_depends_on_nothing_past_the_latency_or_before_the_context():
    torch.manual_seed(0)
    model = WidelineModel(width=8, dilations=[1, 3], channels=4, bin_layers=2, taps=[0, -1, 2])
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    narrow = torch.randn(1, 4000, requires_grad=True)
    for sample in (3000, 3039, 3040, 3079):
        (gradient,) = torch.autograd.grad(model(narrow)[0, 2 * sample], narrow)
        used = gradient[0].nonzero()
        assert sample - model.context <= used.min() < sample - model.context + 800
        assert sample < used.max() < sample + model.delay + model.stride


def test_an_untrained_model_is_close_to_plain_upsampling_and_every_weight_can_learn(call):
    torch.manual_seed(0)
    model = WidelineModel(width=8, dilations=[1], channels=4, bin_layers=1)
    plain = audio.resample(call[0].numpy(), 8000, 16000)
    assert np.linalg.norm(model(call)[0].detach().numpy() - plain) < 0.1 * np.linalg.norm(plain)

    batch = torch.stack([call[0, 8000:12000], torch.zeros(4000)])
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(3):  # the heads and projections start at zero, and pass no gradient on until they have moved
        optimizer.zero_grad()
        model(batch).square().sum().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1, error_if_nonfinite=True)
        optimizer.step()
    assert all(parameter.grad.any() for parameter in model.parameters())
    torch.optim.Muon(model.hidden_matrices()).step()


def test_an_absurd_memory_is_refused():
    with pytest.raises(UserError, match="at most"):
        WidelineModel(dilations=[10**9])


def test_mixed_precision_on_a_cpu_gives_nearly_the_same_sound_and_gradients(call):
    model = load_model("wideline-live")

    def learn(mixed):
        with torch.autocast("cpu", torch.bfloat16, mixed):
            wide = model(call)
        return wide, torch.cat([each.flatten() for each in torch.autograd.grad(wide.norm(), list(model.parameters()))])

    for mixed, full in zip(learn(True), learn(False), strict=True):
        assert mixed.dtype == torch.float32 and 0 < (mixed - full).norm() < 0.03 * full.norm()


def test_training_computes_what_enhancing_does(call):
    model = load_model("wideline-live")
    with torch.no_grad():
        enhanced = model(call)
    torch.testing.assert_close(model(call), enhanced, atol=1e-5, rtol=0)


@pytest.mark.parametrize("precision", [torch.bfloat16, torch.float16])
def test_the_layers_take_the_callers_precision_and_the_spectra_do_not(model, call, precision):
    with torch.autocast("cpu", precision):
        wide, state = model.step(call[:, :800], {})
    assert state["bins0"].dtype == precision
    assert wide.dtype == torch.float32 and torch.equal(state["real"], model.step(call[:, :800], {})[1]["real"])
