"""Losses, optimisers, schedulers and averaging from a config."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import yaml
from lightning.pytorch import Callback, LightningModule, Trainer

import lit_bwe
from lit_bwe import losses, plugins
from lit_bwe.errors import UserError
from lit_bwe.models.checkpoint import load_model, model_weights
from lit_bwe.runs.run import read_run, upgraded
from lit_bwe.training.callbacks import KeepBest, KeepLast
from lit_bwe.training.cli import default_precision, run
from lit_bwe.training.presets import config_layers

QUICK = """--data.batch_size 2 --data.clip_seconds 0.2 --data.valid_utterances 1 --data.channels clean
--data.valid_channels clean --data.batches_per_epoch 3 --trainer.max_steps 6 --trainer.log_every_n_steps 1
--trainer.enable_progress_bar false --wandb.mode disabled""".split()
SMALL = "--model.filters [4,4] --model.kernels [9,9] --model.perceptual_weight 0".split()
ADVERSARIAL = ["fit", "--config", "amrconvnet-adversarial", *SMALL, "--model.losses.adversarial.width=1", *QUICK]
PLUGIN = """
from torch import nn
import lit_bwe
from lit_bwe import losses

class Sixfold(lit_bwe.Model):
    output_rate, context = 48000, 4

    def __init__(self, taps: int = 9):
        super().__init__(taps=taps)
        self.filter = nn.Conv1d(1, 6, taps, padding="same", bias=False)

    def forward(self, narrow):
        return self.filter(narrow[:, None]).mT.flatten(1)
"""


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def last(folder):
    return torch.load(Path(folder, "checkpoints/last.ckpt"))


class Interrupt(Callback):
    def on_train_batch_start(self, trainer, *_):
        trainer.checkpoint_callbacks[-1].interrupted = trainer.global_step == 3


def whole_and_resumed(arguments):
    whole = run(arguments)
    with pytest.raises(UserError, match="interrupted at step 4") as stop:
        run(arguments, [Interrupt()])
    return whole, run(str(stop.value).partition("lightning ")[2].split())


def test_an_adversarial_run_counts_one_step_a_batch_resumes_exactly_and_enhances(speech):
    whole, resumed = whole_and_resumed([*ADVERSARIAL, "--model.warmup_steps=0", "--model.decay_from=0.5"])
    torch.testing.assert_close(last(resumed)["state_dict"], last(whole)["state_dict"], atol=0, rtol=0)
    assert last(whole)["global_step"] == last(whole)["lr_schedulers"][0]["last_epoch"] == 6
    assert last(whole)["lr_schedulers"][0]["base_lrs"] == [0.003, 0.003, 0.001]
    curves = read_run(whole, "").curves
    steps, values = curves["train/loss_adversarial_discriminators"]
    assert list(steps) == [1, 2, 3, 4, 5, 6] and values[-1] < values[0]
    assert "val/loss_mel" in curves and "val/loss_adversarial" not in curves
    assert len(lit_bwe.load(whole / "checkpoints/best.ckpt")(speech[:800])) == 1600


def test_a_resumed_run_refuses_another_optimiser_or_other_discriminators():
    Path("more.yaml").write_text("""
        trainer:
          callbacks+: {class_path: lightning.pytorch.callbacks.WeightAveraging}
          precision: bf16-mixed
          accumulate_grad_batches: 2""")
    folder = run([*ADVERSARIAL, "--config=more.yaml", "--trainer.max_steps=1"])
    resume = ["fit", f"--config={folder}/config.yaml", f"--ckpt_path={folder}/checkpoints/last.ckpt"]
    for option, message in (("optimizer=SGD", "only with Muon"), ("losses.adversarial.periods=[2]", "other losses")):
        with pytest.raises(UserError, match=message):
            run([*resume, f"--model.{option}"])


def test_the_model_and_the_discriminators_are_clipped_apart():
    adversary = losses.Adversarial(width=1)
    module = lit_bwe.AMRConvNet(filters=[2], kernels=[3], losses={"adversarial": adversary})
    for parameter in module.parameters():
        parameter.grad = torch.ones_like(parameter)
    module.configure_gradient_clipping(None, 0.5, "norm")
    for part in (module.model, adversary):
        assert float(torch.nn.utils.get_total_norm([p.grad for p in part.parameters()])) == pytest.approx(0.5, 1e-4)


WATCHER = """
import torch
from lightning.pytorch import Callback

class Watch(Callback):
    def on_train_batch_start(self, trainer, module, batch, index):
        if trainer.global_step == 3:
            torch.save(module.state_dict(), f"rank{trainer.global_rank}.pt")
        if trainer.global_step == 4 and trainer.global_rank == 1:
            batch["wide"] *= torch.nan
"""


def test_two_processes_keep_the_same_discriminators_and_stop_together_when_one_diverges(tmp_path):
    Path("watcher.py").write_text(WATCHER)
    ddp = "--trainer.devices 2 --trainer.accelerator cpu --trainer.strategy ddp --trainer.callbacks+=watcher.Watch"
    command = [sys.executable, "-m", "lit_bwe", *ADVERSARIAL, *ddp.split(), "--run.dir=run"]
    told = subprocess.run(command, capture_output=True, text=True, timeout=400).stderr
    assert told.count("the loss is diverging at step 5") == 2, told
    torch.testing.assert_close(torch.load("rank0.pt"), torch.load("rank1.pt"), atol=0, rtol=0)
    torch.testing.assert_close(last("run")["state_dict"], torch.load("rank1.pt"), atol=0, rtol=0)


def test_a_plain_model_trains_from_yaml_alone_with_torchs_optimiser_and_scheduler(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    Path("sixfold.py").write_text(PLUGIN)
    Path("speech/one").mkdir(parents=True)
    for name in "abc":
        soundfile.write(f"speech/one/{name}.wav", np.random.default_rng(ord(name)).normal(0, 0.1, 48000), 48000)
    Path("mine.yaml").write_text("""
        model:
          class_path: lit_bwe.GradientModule
          init_args:
            model: {class_path: sixfold.Sixfold, init_args: {taps: 5}}
            losses:
              time: {class_path: lit_bwe.losses.Waveform}
              stft: {class_path: lit_bwe.losses.MultiResolutionSTFT, init_args: {weight: 2}}
            lr: 0.01
            optimizer: {class_path: torch.optim.SGD, init_args: {momentum: 0.9}}
            scheduler: {class_path: torch.optim.lr_scheduler.StepLR, init_args: {step_size: 3, gamma: 0.5}}
        data: {root: speech}
        run: {monitor: val/loss}""")
    monkeypatch.setenv(plugins.VARIABLE, "[]")
    plugins.load("sixfold.py")
    with pytest.raises(UserError, match=f"to resume: lightning fit .* --plugin={tmp_path / 'sixfold.py'}$"):
        run(["fit", "--config", "mine.yaml", *QUICK], [Interrupt()])
    folder = run(["fit", "--config", "mine.yaml", *QUICK])
    record, (group,) = read_run(folder, ""), last(folder)["optimizer_states"][0]["param_groups"]
    time, stft, total = (record.curves[f"train/loss{term}"][1] for term in ("_time", "_stft", ""))
    assert total == pytest.approx(time + 2 * stft) and (group["lr"], group["momentum"]) == (0.0025, 0.9)
    assert record.rates == (8000, 48000) and record.settings["data.root"] == str(tmp_path / "speech")


def test_a_plateau_lowers_the_rate_after_validations_also_across_a_resume():
    plateau = "{class_path: torch.optim.lr_scheduler.ReduceLROnPlateau, init_args: {patience: 0, threshold: 0.99}}"
    options = [*SMALL, *QUICK, "--model.optimizer=RMSprop", f"--model.scheduler={plateau}"]
    whole, resumed = whole_and_resumed(["fit", "--config", "amrconvnet-small", *options])
    torch.testing.assert_close(last(resumed)["state_dict"], last(whole)["state_dict"], atol=0, rtol=0)
    assert last(resumed)["optimizer_states"][0]["param_groups"][0]["lr"] == pytest.approx(0.0003)


def test_averaged_weights_are_what_is_validated_saved_and_resumed():
    average = "{class_path: EMAWeightAveraging, init_args: {decay: 0.9, update_starting_at_step: 3}}"
    options = [*QUICK, "--model.init_from=wideline-live", "--model.warmup_steps=0", f"--trainer.callbacks+={average}"]
    seen = []

    class Look(Callback):
        def on_validation_batch_start(self, trainer, module, *_):
            seen.append({name: value.clone() for name, value in module.model.state_dict().items()})
            torch.testing.assert_close(list(module.model.buffers()), list(start.buffers()), atol=0, rtol=0)

    start, arguments = load_model("wideline-live"), ["fit", "--config", "wideline-live", *options]
    whole = last(run(arguments, [Look()]))
    torch.testing.assert_close(seen[0], start.state_dict(), atol=1e-2, rtol=0)  # before the first update
    torch.testing.assert_close(seen[1], model_weights(whole), atol=0, rtol=0)
    assert any(not torch.equal(value, whole["state_dict"][key]) for key, value in whole["current_model_state"].items())
    with pytest.raises(UserError, match="interrupted") as stop:
        run(arguments, [Interrupt()])
    resumed = last(run(str(stop.value).partition("lightning ")[2].split()))
    for key in ("state_dict", "current_model_state"):
        torch.testing.assert_close(resumed[key], whole[key], atol=0, rtol=0)


def test_a_moved_run_keeps_its_best_checkpoint_when_it_gets_worse():
    options = [*SMALL, *QUICK, "--run.monitor=val/loss", "--trainer.max_steps=1", "--run.dir=here"]
    shutil.move(run(["fit", "--config", "amrconvnet-small", *options]), "there")

    class Spoil(Callback):
        def on_validation_start(self, trainer, module):
            module.model.output.bias.data.fill_(5)

    resume = "fit --config there/config.yaml --ckpt_path there/checkpoints/last.ckpt --trainer.max_steps 2"
    run(resume.split(), [Spoil()])
    assert (torch.load("there/checkpoints/best.ckpt")["global_step"], last("there")["global_step"]) == (1, 2)


@pytest.mark.parametrize("every", [1, 5], ids=["validated", "never validated"])
def test_two_optimisers_that_step_past_max_steps_still_end_with_checkpoints(tmp_path, every):
    class Two(LightningModule):
        def __init__(self):
            super().__init__()
            self.layer, self.automatic_optimization = torch.nn.Linear(1, 1), False

        def training_step(self, batch):
            for optimizer in self.optimizers():
                optimizer.step()

        def validation_step(self, batch):
            self.log("val/loss", 1.0, batch_size=1)

        def configure_optimizers(self):
            return [torch.optim.SGD([parameter], 0.1) for parameter in self.parameters()]

    callbacks = [KeepBest(tmp_path, "val/loss"), KeepLast(tmp_path)]
    trainer = Trainer(max_steps=5, check_val_every_n_epoch=every, callbacks=callbacks, logger=False)
    trainer.fit(Two(), *[torch.utils.data.DataLoader(torch.zeros(10, 1))] * 2)
    assert last(tmp_path)["global_step"] == 6 and (tmp_path / "checkpoints/best.ckpt").exists() == (every == 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--config wideline-live --model.init_from wideline-live --model.taps [0,1,3]", "its taps is"),
        ("--config amrconvnet-small --model.optimizer SGD --model.optimizer.lr 1", "with model.lr"),
        ("--config amrconvnet-small --model.optimizer moun", "did you mean 'muon'"),
        ("--config amrconvnet-adversarial --model.losses.mel.band 3", "did you mean 'bands'"),
        ("--config amrconvnet-small --model.losses.mel lit_bwe.losses.Mell", "did you mean 'lit_bwe.losses.Mel'"),
        ("--config amrconvnet-small --model.losses.mel.weight 2", "there is no loss term 'mel'; name its class"),
        ("--config amrconvnet-small --model.losses.stft.size 256", "first name its class"),
        ("--config amrconvnet-small --model.losses.peak absent.Peak", "pass --plugin FILE with the module absent"),
        ("--config amrconvnet-small --model.optimizer.momentum 0.9", "muon takes no options"),
        ("--config amrconvnet-small --model.optimizer torch.optim.Muon", "cannot be made: Muon only supports 2D"),
        ("--config amrconvnet-small --model.scheduler StepLR", "^scheduler: .* required: step_size$"),
        ("--config amrconvnet-small --model.optimizer SGD --model.optimizer.momentun 1", "^optimizer: .*momentun"),
        ("--config amrconvnet-small --data.inputs calls --data.noise noise", "only simulated clips"),
        ("--model absent.Model", "^cannot import absent.Model; pass --plugin FILE"),
    ],
)
def test_a_wrong_recipe_is_refused(options, message):
    with pytest.raises(UserError, match=message):
        run(["fit", *options.split(), *QUICK])


@pytest.mark.parametrize(
    ("preset", "given", "term"),
    [
        ("amrconvnet-small", "time", "time"),
        ("amrconvnet-adversarial", "stft", "stft"),
        ("wideline-live", "narrow", "disturbance_nb"),
    ],
)
def test_a_weight_alone_changes_only_the_weight_of_a_models_own_term(preset, given, term):
    def terms(*options):
        found = {}

        def look(module, data):
            found.update({name: (type(each), each.weight) for name, each in module.objective.terms.items()})
            raise InterruptedError

        with pytest.raises(InterruptedError):
            run(["fit", "--config", preset, *options], before_fit=look)
        return found

    before, key = terms(), f"loss_{term}"
    assert terms(f"--model.losses.{given}.weight", "5") == before | {key: (before[key][0], 5)}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_run_resumes_with_a_corpus_named_in_latin_1_and_any_character_in_its_config(demo):
    shutil.copytree(demo, "caf\udce9")
    options = [*SMALL, *QUICK, "--data.root=caf\udce9", "--run.name=𠮷田", "--trainer.max_steps=1", "--run.dir=run"]
    run(["fit", "--config", "amrconvnet-small", *options])
    run("fit --config run/config.yaml --ckpt_path run/checkpoints/last.ckpt --trainer.max_steps 2".split())
    assert last("run")["global_step"] == 2


def test_an_empty_section_keeps_the_presets_and_null_still_unsets():
    Path("mine.yaml").write_text("""
        extends: wideline-live
        model:
          init_args:
        trainer: {}
        run:
        data:
          augmentation:
            # speed: 0
          emphasis: null
          root:""")
    assert config_layers("mine.yaml")[-1] == {"data": {"emphasis": None, "root": None}}


def test_a_config_of_the_first_release_is_upgraded(caplog):
    old = "{model: {class_path: lit_bwe.Wideline, init_args: {%s loss_weights: {%s: 2}}}, run: {monitor: val/loss_%s}}"
    config = yaml.safe_load(old % ("teacher: wideline, drift_weight: 300,", "wide", "tone")) | {"weights_only": None}
    assert upgraded(config) == yaml.safe_load(old % ("", "disturbance_wb", "long_term_spectrum"))
    assert "no teacher" in caplog.text
    stored = Path(__file__).parents[1] / "stored/format-1/wideline/checkpoints/last.ckpt"
    assert lit_bwe.Wideline.load_from_checkpoint(stored).model.arguments["width"] == 4


@pytest.mark.parametrize("native", [True, False])
def test_only_wideline_on_a_card_with_native_bfloat16_trains_in_it(monkeypatch, native):
    wideline, other = lit_bwe.Wideline(width=4), lit_bwe.AMRConvNet(filters=[2], kernels=[3])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: native or including_emulation)
    assert default_precision(wideline, "auto") == ("bf16-mixed" if native else None)
    assert default_precision(wideline, "cpu") is default_precision(other, "auto") is None
