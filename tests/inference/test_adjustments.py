import numpy as np
import pytest
import soundfile
import torch

import lit_bwe
from lit_bwe import channels, inference
from lit_bwe.cli.main import main
from lit_bwe.errors import UserError
from lit_bwe.models.amrconvnet import AMRConvNetModel
from lit_bwe.models.checkpoint import load_model
from lit_bwe.models.streaming import StreamingModel

upsample = lit_bwe.load("upsample")


class Halving(StreamingModel):
    """It has no delay in which a resampler could look ahead."""

    context, delay, stride = 0, 0, 7

    def macs_per_second(self):
        return 0

    def step(self, chunk, state):
        return chunk.repeat_interleave(2, 1) / 2, {}


MODELS = {
    "wideline-live": lambda: lit_bwe.load("wideline-live"),
    "torch": lambda: inference.from_model(load_model("wideline-live")),
    "no delay": lambda: inference.from_model(Halving()),
    "whole blocks": lambda: inference.from_model(AMRConvNetModel([4], [3], dropout=0.0)),
}


@pytest.fixture(scope="module")
def hissy(speech):
    return channels.parse("amr-12.2+hiss40")(np.concatenate([speech, np.zeros(24000, np.float32)]))


def pause_level(wide):
    return 20 * np.log10(wide[-18000:-2000].std())


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("strength", [0, 0.4])
def test_strength_blends_with_plain_upsampling(hissy, name, strength):
    torch.manual_seed(0)
    model = MODELS[name]()
    expected = strength * model(hissy) + (1 - strength) * upsample(hissy)
    assert lit_bwe.enhance(hissy, 8000, model, strength=strength) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["wideline-live", "no delay"])
def test_an_adjusted_stream_equals_the_file(hissy, name):
    model = lit_bwe.load(MODELS[name](), strength=0.5, keep_noise=name != "no delay")
    stream = lit_bwe.Stream(model)
    wide = [*map(stream.process, np.array_split(hissy, 150)), stream.flush()]
    assert np.concatenate(wide) == pytest.approx(model(hissy), abs=1e-4)


def test_strength_adds_no_latency_to_the_bundled_models():
    for name in ("wideline", "wideline-live"):
        assert lit_bwe.Stream(name, strength=0.5).latency == lit_bwe.Stream(name).latency


@pytest.mark.parametrize("name", ["wideline-live", "torch"])
def test_the_background_falls_by_15_db_at_most_and_stays_if_asked(hissy, name):
    levels = [pause_level(lit_bwe.enhance(hissy, 8000, MODELS[name](), keep_noise=keep)) for keep in (False, True)]
    assert np.subtract(levels, pause_level(upsample(hissy))) == pytest.approx([-14, 0], abs=1)


def test_the_command_takes_both_options(hissy, tmp_path):
    soundfile.write(tmp_path / "in.wav", hissy, 8000)
    options = "--model wideline-live --strength 0.7 --keep-noise".split()
    assert main(["enhance", str(tmp_path / "in.wav"), "-o", str(tmp_path / "out.wav"), *options]) == 0
    expected = lit_bwe.enhance(hissy, 8000, "wideline-live", strength=0.7, keep_noise=True)
    assert soundfile.read(tmp_path / "out.wav")[0] == pytest.approx(expected, abs=1e-4)


def test_settings_that_cannot_be_met_are_refused():
    for strength in (-0.1, 1.5, float("nan")):
        with pytest.raises(UserError, match="from 0 to 1"):
            lit_bwe.load(strength=strength)
    with pytest.raises(UserError, match="only Wideline"):
        lit_bwe.load(MODELS["no delay"](), keep_noise=True)
