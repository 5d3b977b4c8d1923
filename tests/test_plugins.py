import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from lit_bwe import plugins
from lit_bwe.errors import UserError
from lit_bwe.models.checkpoint import check_same_model, describe, load_model, read_checkpoint, save_model

MODEL = """
import torch
from lit_bwe import Model

class Net(Model):
    context = 0

    def __init__(self, width=3):
        super().__init__(width=width)
        self.gain = torch.nn.Parameter(torch.ones(width))

    def forward(self, narrow):
        return narrow.repeat_interleave(2, 1) * self.gain.mean()
"""
CHANNELS = """
from lit_bwe import Channel

class Quiet(Channel):
    def code(self, pcm):
        return pcm // 2

QUIET = Quiet("quiet")
MORE = [QUIET, Quiet("quiet2")]
"""


@pytest.fixture(autouse=True)
def no_plugins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv(plugins.VARIABLE, "[]")
    yield
    forget(tmp_path)


def forget(folder):
    os.environ[plugins.VARIABLE] = "[]"
    for name in [name for name, module in sys.modules.items() if str(folder) in repr(vars(module).get("__spec__"))]:
        del sys.modules[name]
    gc.collect()


def written(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return name


def test_a_child_process_knows_the_channels_and_needs_no_torch():
    plugins.load(written("lines/my_lines.py", CHANNELS))
    code = (
        "import sys; from lit_bwe import plugins; print(*(c.label for c in plugins.channels()), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "quiet quiet2 False\n"


@pytest.mark.parametrize("trained_as", ["nets/my_net.py", "nets.my_net"])
def test_a_checkpoint_opens_once_its_file_is_named(tmp_path, trained_as):
    written("nets/my_net.py", MODEL)
    save_model(plugins.load(trained_as).Net(5), Path("net.ckpt"))
    forget(tmp_path)
    plugins.load(written("other_net.py", MODEL))
    with pytest.raises(UserError, match="pass --plugin FILE, where FILE is the module .*my_net"):
        load_model("net.ckpt")
    module = plugins.load("nets/my_net.py")
    assert type(load_model("net.ckpt")) is module.Net
    check_same_model(module.Net(5), read_checkpoint("net.ckpt"))


def test_a_nameless_checkpoint_of_format_1_opens_with_the_one_model_that_fits():
    description = {"format": 1, "model": None, "arguments": {"width": 2}}
    torch.save({"lit_bwe": description, "state_dict": {"model.gain": torch.full((2,), 7.0)}}, "old.ckpt")
    with pytest.raises(UserError, match="pass --plugin FILE"):
        load_model("old.ckpt")
    plugins.load(written("my_net.py", MODEL))
    assert load_model("old.ckpt")(torch.ones(1, 1)).tolist() == [[7, 7]]
    plugins.load(written("other_net.py", MODEL))
    with pytest.raises(UserError, match="fits Net and Net"):
        load_model("old.ckpt")


def test_a_class_whose_rates_have_changed_is_refused():
    kind = plugins.load(written("my_net.py", MODEL)).Net
    save_model(kind(), Path("net.ckpt"))
    assert describe(kind())["rates"] == [8000, 16000]
    kind.input_rate, kind.output_rate = 16000, 32000
    with pytest.raises(UserError, match="trained from 8 to 16 kHz, but its class now works from 16 to 32 kHz"):
        load_model("net.ckpt")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("absent.py", None, "there is no plugin absent.py"),
        ("absent", None, "No module named 'absent'"),
        ("random.py", "", "its name is taken"),
        ("net.v2.py", "", "has a dot"),
        ("broken.py", "\nx = y", r"NameError: .* \(broken.py, line 2\)"),
        ("broken.py", "def", "SyntaxError: .*broken.py, line 1"),
    ],
)
def test_a_plugin_that_cannot_be_imported_is_explained(name, text, message):
    with pytest.raises(UserError, match=message):
        plugins.load(name if text is None else written(name, text))
    assert plugins.modules() == []


def test_a_long_run_outlives_its_plugins_file():
    plugins.load(written("my_lines.py", CHANNELS))
    Path("my_lines.py").unlink()
    assert len(plugins.channels()) == 2


def test_two_channels_cannot_share_a_label():
    plugins.load(written("my_lines.py", CHANNELS))
    plugins.load(written("other_lines.py", CHANNELS))
    with pytest.raises(UserError, match="two plugin channels have the label 'quiet'"):
        plugins.channels()
