import multiprocessing
import os

import pytest
import torch
from lightning.pytorch import Trainer

import lit_bwe
from lit_bwe import audio
from lit_bwe.errors import UserError
from lit_bwe.evaluation.workers import lasting_pool
from lit_bwe.models.checkpoint import KEY, describe

QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "enable_model_summary": False}


class Hold(lit_bwe.Model):
    input_rate, output_rate, context, counted = 16000, 48000, 1, 0

    def __init__(self):
        super().__init__()
        self.layer = torch.nn.ConvTranspose1d(1, 1, 3, 3, bias=False)
        torch.nn.init.constant_(self.layer.weight, 0.75)  # every precision holds it exactly

    def forward(self, narrow):
        return self.layer(narrow[:, None])[:, 0]

    def macs_per_second(self):
        self.counted += 1
        return super().macs_per_second()


class Module(lit_bwe.GradientModule):
    def losses(self, estimate, batch):
        error = estimate - batch["wide"]
        return {"loss": (error @ error.T).sum()}


@pytest.fixture
def batches(speech):
    signals = {"narrow": speech[8000:24000], "wide": audio.resample(speech[8000:24000], 16000, 48000)}
    names = {"channel": "clean", "speaker": "anna", "utterance": "a.wav", "is_example": True}
    return torch.utils.data.DataLoader([{key: signal[None] for key, signal in signals.items()} | names], None)


def validated(batches, precision):
    module = Module(Hold())
    return Trainer(accelerator="cpu", precision=precision, **QUIET).validate(module, batches, verbose=False)


@pytest.mark.parametrize("precision", ["bf16-mixed", "bf16-true", "64-true"])
def test_validation_is_in_float32_whatever_the_precision(batches, precision):
    assert validated(batches, precision) == validated(batches, "32-true")


def test_passes_follow_the_rates_and_the_weights_and_count_macs_once(batches):
    module = Module(Hold(), lr=0.05)
    trainer = Trainer(accelerator="cpu", precision="bf16-true", max_epochs=2, **QUIET)
    trainer.fit(module, batches, batches)
    assert module.model.counted == 1 and module.model.layer.weight.dtype == torch.bfloat16
    assert trainer.callback_metrics["val/level"] == pytest.approx(-1.4, abs=0.2)  # from -2.5 before the two steps
    assert module.evaluation.rates == (16000, 48000) and module.evaluation.scores[0].seconds == 1


def test_another_architecture_with_the_same_shapes_is_refused():
    ours, theirs = (lit_bwe.AMRConvNet(filters=[4], kernels=[9], pre_emphasis=value) for value in (0.5, 0.75))
    with pytest.raises(UserError, match="its pre_emphasis is 0.75, not 0.5"):
        ours.on_load_checkpoint({KEY: describe(theirs.model), "state_dict": theirs.state_dict()})


@pytest.fixture
def start_method():
    before = multiprocessing.get_start_method()
    yield lambda method: multiprocessing.set_start_method(method, force=True)
    multiprocessing.set_start_method(before, force=True)


def test_forked_workers_end_with_their_pass(batches, start_method):
    start_method("fork")
    before = set(multiprocessing.active_children())
    Trainer(accelerator="cpu", **QUIET).validate(Module(Hold()), batches, verbose=False)
    assert set(multiprocessing.active_children()) <= before


def test_spawned_workers_are_kept_replaced_when_killed_and_no_bar_to_exiting(start_method):
    start_method("spawn")
    worker = lasting_pool(1).submit(os.getpid).result()
    assert lasting_pool(1).submit(os.getpid).result() == worker
    assert lasting_pool(1).submit(os._exit, 1).exception()
    assert lasting_pool(1).submit(os.getpid).result() != worker
    child = multiprocessing.get_context("spawn").Process(target=lasting_pool, args=(1,))
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0
