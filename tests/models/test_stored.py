"""Checkpoints that earlier releases wrote. Add files here; never replace one."""

from pathlib import Path

import numpy as np
import pytest
import torch

import lit_bwe
from lit_bwe.models.checkpoint import load_model
from lit_bwe.models.registry import BUILT_IN, model_name

STORED = sorted(Path(__file__).with_name("stored").glob("*.ckpt"))


def test_every_model_has_a_stored_checkpoint():
    assert {model_name(load_model(path)) for path in STORED} == set(BUILT_IN)


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_stored_checkpoint_gives_the_output_that_it_gave_then(path):
    then = np.load(path.with_suffix(".npz"))
    error = lit_bwe.load(path)(then["narrow"]) - then["wide"]
    assert np.sum(error**2) < 1e-5 * np.sum(then["wide"] ** 2)


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_blocks_with_the_stated_context_give_the_whole_signals_result(path, speech):
    model = load_model(path)
    margin = -(-model.context // model.stride) * model.stride
    narrow = torch.tensor(np.resize(speech[::2], 4 * margin + 4000))[None]
    with torch.no_grad():
        whole, block = model(narrow), model(narrow[:, margin:-margin])
    expected, actual = whole[:, 4 * margin : -4 * margin], block[:, 2 * margin : -2 * margin]
    assert (actual - expected).square().sum() < 1e-4 * expected.square().sum()
