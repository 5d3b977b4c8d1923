"""Checkpoints that earlier releases wrote. Add files here; never replace one."""

from pathlib import Path

import numpy as np
import pytest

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
