import numpy as np
import pytest
from scipy.signal import freqz

from lit_bwe.dsp import filters


def test_msin_has_the_response_measured_from_the_itu_vectors():
    measured = {100: -13.1, 150: -6.5, 195: -3.0, 250: -0.8, 300: -0.1, 400: 0, 3000: 0, 7000: 0}
    response = freqz(filters.msin(), worN=list(measured), fs=16000)[1]
    assert 20 * np.log10(abs(response)) == pytest.approx(list(measured.values()), abs=0.15)


def test_the_low_pass_has_no_delay_and_stops_the_high_band():
    low, high = (np.sin(2 * np.pi * hertz * np.arange(4000) / 16000) for hertz in (3500, 4100))
    assert filters.apply(filters.low_pass(3800, 400), low + high)[500:-500] == pytest.approx(low[500:-500], abs=1e-3)
