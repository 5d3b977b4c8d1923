import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from lit_bwe.dsp.cqt import ConstantQ


def noise(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


def test_the_default_has_the_papers_bins():
    frequencies = ConstantQ().frequencies
    assert frequencies[0] == 250 and frequencies[48] == 500
    assert (sum(f <= 3700 for f in frequencies), sum(f > 3700 for f in frequencies)) == (187, 52)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 100_000), st.integers(6, 96))
def test_any_length_and_resolution_is_reconstructed_to_120_db(length, bins_per_octave):
    transform, signal = ConstantQ(bins_per_octave=bins_per_octave), noise(2, length)
    again = transform.inverse(transform(signal))
    assert again.dtype == torch.float32 and (again - signal).norm() <= 1e-6 * signal.norm()


@pytest.mark.parametrize("k", [0, 100, 187, 238])
def test_a_sine_lands_in_its_bin_with_its_amplitude_and_phase(k):
    transform = ConstantQ()
    phase = 2 * math.pi * transform.frequencies[k] * torch.arange(32000, dtype=torch.float64) / 16000 + 1
    frame = transform(0.3 * phase.cos().float()).bins[:, 250]
    assert frame.abs().argmax() == k
    assert complex(frame[k]) == pytest.approx(complex(0.3 * (1j * phase[250 * transform.hop]).exp()), abs=1e-3)


def test_frames_depend_on_neither_the_length_nor_the_start_of_the_signal():
    transform, signal = ConstantQ(), noise(90001)
    whole, part = transform(signal).bins, transform(signal[100 * transform.hop : 50000]).bins
    assert (whole[:, 300:500] - part[:, 200:400]).abs().max() < 1e-3 * whole.abs().max()


def test_the_end_of_a_signal_does_not_wrap_into_its_first_frame():
    signal = torch.zeros(16384)
    signal[-1] = 1
    magnitudes = ConstantQ()(signal).bins.abs()
    assert (magnitudes[:, 0] < 1e-3 * magnitudes.amax(1)).all()
