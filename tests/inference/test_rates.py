import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from lit_bwe import audio
from lit_bwe.errors import UserError
from lit_bwe.inference import Stream, enhancer, from_model, load, upsampler
from lit_bwe.inference.export import export
from lit_bwe.models.base import Model

RATES = [audio.Rates(*pair) for pair in [(16000, 48000), (8000, 48000), (16000, 24000), (8000, 44100), (8000, 8000)]]


@pytest.fixture(scope="module")
def fullband():
    torch.manual_seed(0)
    return runpy.run_path(str(Path(__file__).parents[2] / "examples/plugin_file/fullband.py"))["FullbandModel"]


class Hold(Model):
    """It leaves its stride at 1, whatever its rates."""

    context = 1

    def __init__(self, input_rate, output_rate):
        super().__init__()
        self.input_rate, self.output_rate = input_rate, output_rate

    def forward(self, narrow):
        return narrow[:, torch.arange(self.rates.to_output(narrow.shape[1])) * self.input_rate // self.output_rate]


@pytest.mark.parametrize("rates", RATES, ids=str)
def test_blocks_leave_no_seams_and_keep_the_duration(fullband, rates, speech, monkeypatch):
    monkeypatch.setattr(enhancer, "STEPPED_SECONDS", 1)
    monkeypatch.setattr(enhancer, "WHOLE_SECONDS", 1)
    for model in (from_model(fullband(*rates, 8)), from_model(Hold(*rates)), upsampler(rates)):
        for narrow in (speech[:40001] / 4, speech[:1], speech[:0]):
            wide = model(narrow)
            assert len(wide) == np.ceil(len(narrow) * rates.output / rates.input)
            np.testing.assert_allclose(wide, model.network(narrow), atol=1e-5)


@pytest.mark.parametrize("rates", RATES, ids=str)
def test_an_exported_model_streams_in_time_at_its_own_rates(fullband, rates, speech, tmp_path):
    model, narrow = fullband(*rates, 8), audio.resample(speech, 16000, rates.input)[:24001] / 4
    export(model, tmp_path / "model.onnx")
    stream = Stream(tmp_path / "model.onnx")
    assert stream.rates == load(tmp_path / "model.onnx").rates == rates
    assert stream.latency == 3 * model.stride / rates.input
    wide = np.concatenate([*map(stream.process, np.split(narrow, [1, 34, 34, 999])), stream.flush()])
    np.testing.assert_allclose(wide, from_model(model)(narrow), atol=1e-5)
    assert np.sum((wide - upsampler(rates)(narrow)) ** 2) < 0.005 * np.sum(wide**2)


@pytest.mark.parametrize("rates", [(16, 48), (16000, 8000), (8000, 16000.5), ("8000", 16000), (0, 0), (8000, 10**6)])
def test_impossible_rates_are_refused(rates):
    with pytest.raises(UserError, match="rates must be integers from 2000 to 192000"):
        from_model(Hold(*rates))


def test_a_wrong_output_length_is_refused_in_training_too(fullband):
    class Doubles(Hold):
        def forward(self, narrow):
            return narrow.repeat_interleave(2, 1)

    with pytest.raises(UserError, match=r"Doubles works from 16 to 48 kHz.* must return \(4, 30\), not \(4, 20\)"):
        Doubles(16000, 48000)(torch.zeros(4, 10))
    model = fullband(16000, 48000, 8)
    model.output_rate = 32000  # its step now gives too much, which `forward` would cut to size
    with pytest.raises(UserError, match="must return"):
        from_model(model)


def test_a_delay_between_two_output_samples_is_refused(fullband):
    model = fullband(16000, 24000, 8)
    model.delay += 1
    with pytest.raises(UserError, match="delay must be a multiple of 2, not 33"):
        from_model(model)
