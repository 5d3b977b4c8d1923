"""How format-1/ was written: by commit 3913c04, in an empty /tmp/lit-bwe. Never write it again with later code.

`then/` is what that commit went on to make of the stored files. Logs, W&B's included, are left out.
"""

import logging
import lzma
import shutil
import signal
from contextlib import suppress
from pathlib import Path

from lightning.pytorch import Callback
from playwright.sync_api import sync_playwright

from lit_bwe import audio
from lit_bwe.cli.main import main
from lit_bwe.errors import UserError
from lit_bwe.files import ASSETS
from lit_bwe.training.cli import run

SPEECH = {
    "train/synthetic-cori/01": 1,
    "train/synthetic-john/01": 1,
    "valid/librivox/02": 0.6,
    "test/cards/02": 1,
}
DATA = "--data.root speech --data.valid_channels amr-4.75 --data.test_channels amr-12.2 --data.num_workers 0"
STEPS = "--data.batch_size 2 --data.batches_per_epoch 2 --data.clip_seconds 0.5 --trainer.max_steps 6"
RUNS = {
    "amrconvnet": f"amrconvnet-small {STEPS} --model.filters [4,4] --model.kernels [9,9] --model.warmup_steps 2",
    "wideline": f"wideline {STEPS} --model.width 4 --model.dilations [1] --model.channels 2 --model.bin_layers 1 "
    "--model.taps [0,-1] --model.warmup_steps 2",
    "cqt-abe": "cqt-abe-small --model.components 2 --model.bins_per_octave 6 --trainer.max_epochs 4",
}
SWEEP = """preset: amrconvnet-small
objective: lsd
trials: 4
constraints:
  gmacs: {max: 1}
fit:
  data: {valid_channels: amr-4.75, batch_size: 2, batches_per_epoch: 2, num_workers: 0}
  trainer.max_steps: 4
  model.warmup_steps: 2
  model.kernels: [5]
  model.lr: 0.03
space:
  model.filters: {length: 1, low: 2, high: 8}
  model.stft_weight: {low: 0.3, high: 10.0, log: true}
"""


def command(line):
    assert main(line.split()) == 0, line


class CtrlCAtStep(Callback):
    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step == (2 if trainer.max_steps > 0 else 4):
            signal.raise_signal(signal.SIGINT)


def ctrl_c_in_second_trial(record):
    if record.getMessage().startswith("  trial 1, validation 1"):
        signal.raise_signal(signal.SIGINT)
    return True


def listen(ratings):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(offline=True).new_page()
        page.goto(Path("listening.html").resolve().as_uri())
        for number, (listener, given) in enumerate(ratings.items(), 1):
            page.fill("#listener", listener)
            page.click("#welcome .primary")
            for rating in given:
                page.check(f"input[value='{rating}']:enabled")
                page.click("#next")
            with page.expect_download() as download:
                page.click("#save")
            download.value.save_as(f"stored/answers-{number}.json")
            page.click("#restart")


def write():
    for name, seconds in SPEECH.items():
        Path("speech", name).parent.mkdir(parents=True)
        samples = audio.read_mono(ASSETS / "demo" / f"{name}.flac", 16000)[6400:][: int(16000 * seconds)]
        audio.write(Path("speech", f"{name}.flac"), samples, 16000)
    shutil.copytree("speech", "stored/speech")
    command("degrade speech/valid/librivox/02.flac -o stored/call.wav --channel amr-12.2")
    leave_out = shutil.ignore_patterns("wandb", "logs")

    for name, options in RUNS.items():
        with suppress(UserError, KeyboardInterrupt):
            line = f"fit --config {options} {DATA} --trainer.log_every_n_steps 1 --run.dir {name}"
            run(line.split(), [CtrlCAtStep()])
        shutil.copytree(name, f"stored/{name}", ignore=leave_out)
        best = f"stored/{name}/checkpoints/best.ckpt"
        command(f"enhance stored/call.wav -o stored/then/{name}.wav --model {best}")
        command(f"test --ckpt_path {best} {DATA} --wandb.mode disabled --run.dir tested-{name}")
        shutil.copy(f"tested-{name}/test/scores.csv", f"stored/then/{name}-test.csv")
        command(f"fit --config {name}/config.yaml --ckpt_path {name}/checkpoints/last.ckpt")
        shutil.copy(f"{name}/metrics.csv", f"stored/then/{name}-resumed.csv")
        if name != "cqt-abe":
            command(f"export {best} -o {name}.onnx")
            Path(f"stored/{name}.onnx.xz").write_bytes(lzma.compress(Path(f"{name}.onnx").read_bytes()))

    shutil.copytree("stored/wideline", "plain")
    command(f"fit --config plain/config.yaml --ckpt_path plain/checkpoints/last.ckpt {DATA} --data.augmentation null")
    shutil.copy("plain/metrics.csv", "stored/then/wideline-resumed-plain.csv")

    Path("stored/sweep.yaml").write_text(SWEEP)
    sweep = "sweep stored/sweep.yaml --name stored --data.root speech -o study"
    logging.getLogger("lit_bwe.training.sweep.attempt").addFilter(ctrl_c_in_second_trial)
    assert main(sweep.split()) == 130
    shutil.copytree("study", "stored/study", ignore=leave_out)
    logging.getLogger("lit_bwe.training.sweep.attempt").removeFilter(ctrl_c_in_second_trial)
    command(sweep)
    shutil.copy("study/study.json", "stored/then/study.json")

    command("evaluate --data speech/valid --model wideline-live --channel amr-4.75 --workers 1 -o stored/evaluation")
    command("listen --data speech/test --model wideline-live --utterances 1")
    listen({"Zoë": [2, -1], "second": [3, 0]})
    command("listen score stored/answers-1.json stored/answers-2.json -o stored/then/listening.csv")


if __name__ == "__main__":
    write()
