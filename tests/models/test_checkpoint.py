from pathlib import Path

import pytest
import torch

from lit_bwe.errors import UserError
from lit_bwe.models.amrconvnet import AMRConvNetModel
from lit_bwe.models.checkpoint import load_model, save_model


@pytest.fixture
def path(tmp_path):
    save_model(AMRConvNetModel([4], [9]), tmp_path / "net.ckpt")
    return tmp_path / "net.ckpt"


def test_a_checkpoint_cannot_run_code(path):
    marker = path.with_name("ran")

    class Touches:
        def __reduce__(self):
            return Path.touch, (marker,)

    torch.save(torch.load(path) | {"extra": Touches()}, path)
    with pytest.raises(UserError, match="not a lit-bwe checkpoint"):
        load_model(path)
    assert not marker.exists()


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
