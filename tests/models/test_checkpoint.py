import importlib

import pytest
import torch

from lit_bwe.cli.main import main
from lit_bwe.errors import UserError
from lit_bwe.models.amrconvnet import AMRConvNetModel
from lit_bwe.models.checkpoint import check_same_model, describe, load_model, read_checkpoint, save_model
from lit_bwe.models.wideline import WidelineModel


@pytest.fixture
def path(tmp_path):
    save_model(AMRConvNetModel([4], [9]), tmp_path / "net.ckpt")
    return tmp_path / "net.ckpt"


def commands(path, demo):
    training = "--config amrconvnet-small --model.filters [4] --model.kernels [9] --wandb.mode disabled"
    return [
        f"enhance {demo}/test/cards/01.flac -o out.wav --model {path}",
        f"evaluate --data {demo}/test --channel gsm --model {path}",
        f"export {path} -o out.onnx",
        f"fit {training} --model.init_from {path}",
        f"fit {training} --ckpt_path {path}",
        f"test --ckpt_path {path}",
    ]


@pytest.mark.parametrize("trap", ["pickle", "model's name"])
def test_no_command_runs_or_imports_what_a_checkpoint_names(path, demo, monkeypatch, trap):
    marker = path.with_name("ran")
    path.with_name("planted.py").write_text(f"open({str(marker)!r}, 'w')")
    monkeypatch.syspath_prepend(path.parent)
    monkeypatch.chdir(path.parent)

    class Imports:
        def __reduce__(self):
            return importlib.import_module, ("planted",)

    checkpoint = torch.load(path) | {"hyper_parameters": {"_instantiator": "planted.make", "_class_path": "planted.X"}}
    if trap == "pickle":
        checkpoint["extra"] = Imports()
    else:
        checkpoint["lit_bwe"]["model"] = "planted:X"
    torch.save(checkpoint, path)
    assert [main(command.split()) for command in commands(path, demo)] == [1] * 6
    assert not marker.exists()


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("amrconvnet", {"filters": [1, 10**8], "kernels": [9, 9]}),
        ("amrconvnet", {"depth": 10**12}),
        ("wideline", {"bin_layers": 10**9, "channels": 1}),
        ("wideline", {"width": 2 * 10**6}),
        ("cqt-abe", {"components": 10**6}),
    ],
)
def test_a_small_file_cannot_ask_for_a_huge_model(path, name, arguments):
    torch.save({"lit_bwe": {"format": 1, "model": name, "arguments": arguments}, "state_dict": {}}, path)
    with pytest.raises(UserError, match="cannot use the model in .*(limits|at most|1 to 4096)"):
        load_model(path)


def test_a_model_that_needs_minutes_of_context_is_refused(path):
    save_model(AMRConvNetModel([1] * 16, [99] * 16), path)
    with pytest.raises(UserError, match="two minutes"):
        load_model(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"model": "os:system"}, "unknown model"), ({"format": 99}, "newer"), ({"arguments": {"x": 1}}, "damaged")],
)
def test_a_description_that_we_cannot_follow_is_refused(path, change, message):
    checkpoint = torch.load(path)
    checkpoint["lit_bwe"] |= change
    torch.save(checkpoint, path)
    with pytest.raises(UserError, match=message):
        load_model(path)


def test_a_truncated_checkpoint_is_named(path):
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(UserError, match="net.ckpt is damaged"):
        load_model(path)


def test_another_architecture_is_refused_though_its_shapes_fit(path):
    checkpoint = read_checkpoint(path)
    check_same_model(AMRConvNetModel((4, 8), (9, 9), depth=1, dropout=0.1), checkpoint)
    with pytest.raises(UserError, match="its pre_emphasis is 0.0, not 0.9"):
        check_same_model(AMRConvNetModel([4], [9], pre_emphasis=0.9), checkpoint)
    with pytest.raises(UserError, match=r"its taps is \[0, 1\], not \[0, -1\]"):
        check_same_model(WidelineModel(4, [1], 4, 1, [0, -1]), describe(WidelineModel(4, [1], 4, 1, [0, 1])))
    with pytest.raises(UserError, match="from 16 to 32 kHz, not 8 to 16"):
        check_same_model(load_model(path), checkpoint["lit_bwe"] | {"rates": [16000, 32000]})

    class Inverted(AMRConvNetModel):
        pass

    with pytest.raises(UserError, match="its model is amrconvnet, not .*Inverted"):
        check_same_model(Inverted([4], [9]), checkpoint)
