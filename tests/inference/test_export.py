import json
import pickle

import numpy as np
import onnx
import pytest
import torch

import lit_bwe
from lit_bwe.cli.main import main
from lit_bwe.errors import UserError
from lit_bwe.files import ASSETS
from lit_bwe.inference import from_model
from lit_bwe.inference.export import agreement, export
from lit_bwe.inference.torch_network import spec_of
from lit_bwe.models.amrconvnet import AMRConvNetModel
from lit_bwe.models.base import Model
from lit_bwe.models.checkpoint import load_model, save_model
from lit_bwe.models.streaming import StreamingModel
from lit_bwe.models.wideline import WidelineModel


@pytest.mark.parametrize("name", ["wideline", "wideline-live"])
def test_the_bundled_graphs_are_current(name):
    """If this fails, run `lit-bwe export NAME -o lit_bwe/assets/NAME.onnx --overwrite`."""
    model = load_model(name)
    assert agreement(model, ASSETS / f"{name}.onnx") > 80
    assert lit_bwe.load(name).network.spec == spec_of(model)


def test_the_assets_are_small():
    assert sum(path.stat().st_size for path in ASSETS.rglob("*")) < 25e6


@pytest.mark.parametrize(
    "build",
    [
        lambda: WidelineModel(width=16, dilations=[2], channels=32, bin_layers=2, taps=[0, -1]),
        lambda: AMRConvNetModel(filters=[4, 4], kernels=[33, 5]),
    ],
    ids=["wideline", "amrconvnet"],
)
def test_a_checkpoint_becomes_one_file_with_the_same_result(build, call, tmp_path):
    torch.manual_seed(0)
    model = build()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    save_model(model, tmp_path / "model.ckpt")
    command = ["export", str(tmp_path / "model.ckpt"), "-o", str(tmp_path / "out/model.onnx")]
    assert main(command) == 0
    assert main(command) == 1  # it exists now
    (file,) = (tmp_path / "out").iterdir()
    assert str(ASSETS.parent).encode() not in file.read_bytes()
    for samples in (call, call[:10]):
        np.testing.assert_allclose(lit_bwe.load(file)(samples), from_model(model)(samples), atol=1e-4)
    assert model.training


def test_a_graph_that_disagrees_with_torch_is_not_kept(tmp_path):
    class FrozenByTracing(Model):
        context = 0

        def __init__(self):
            super().__init__()
            self.gain = torch.nn.Parameter(torch.ones(1))

        def forward(self, narrow):
            return torch.stack([narrow, narrow], -1).flatten(1) * self.gain * len(narrow[0]) / 8000

    with pytest.raises(UserError, match="agrees with torch to only"):
        export(FrozenByTracing(), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_step_that_carries_only_one_call_is_not_kept(tmp_path):
    class OneCall(StreamingModel):
        context = delay = 0

        def __init__(self):
            super().__init__()
            self.gain = torch.nn.Parameter(torch.ones(1))

        def step(self, chunk, state):
            return self.gain * torch.stack([chunk, chunk], -1).reshape(len(chunk), -1), {}

    with pytest.raises(UserError, match="take sizes from x.shape"):
        export(OneCall(), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_pickle_cannot_pass_for_a_graph(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    (tmp_path / "b.onnx").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(UserError, match="damaged"):
        lit_bwe.load(tmp_path / "b.onnx")
    assert not (tmp_path / "sprung").exists()


def doubler(format=1, **changes):
    graph = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 20]>
        doubler (float[b, n] narrow) => (float[b, m] wide) {
            twice = Concat <axis = 1> (narrow, narrow)
            wide = Add (twice, offset)
        }""")
    graph.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([0.5]), "offset"))
    facts = {"parameters": 1, "macs_per_second": 0, "context": 0, "stride": 1} | changes
    onnx.helper.set_model_props(graph, {"lit_bwe": json.dumps({"format": format, "facts": facts})})
    return graph


def test_a_graph_cannot_read_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(doubler(), "whole.onnx")
    assert lit_bwe.load("whole.onnx").rates == (8000, 16000)  # format 1 states none
    assert lit_bwe.load("whole.onnx")(np.zeros(1)).tolist() == [0.5, 0.5]
    onnx.save(doubler(), "split.onnx", save_as_external_data=True, location="private", size_threshold=0)
    with pytest.raises(UserError, match="damaged"):
        lit_bwe.load("split.onnx")


@pytest.mark.parametrize(
    ("notes", "cause"), [({"format": 3}, "newer"), ({"stride": 0}, "damaged"), ({"output_rate": 48000}, "damaged")]
)
def test_unusable_notes_are_refused(notes, cause, tmp_path):
    onnx.save(doubler(**notes), tmp_path / "model.onnx")
    with pytest.raises(UserError, match=cause):
        lit_bwe.load(tmp_path / "model.onnx")
