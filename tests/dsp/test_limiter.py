import numpy as np

from lit_bwe.audio import to_pcm16
from lit_bwe.dsp.limiter import KNEE, soft_knee


def test_the_knee_is_smooth_odd_and_leaves_ordinary_levels_alone():
    ramp = np.linspace(-1.5, 1.5, 3001, dtype=np.float32)
    limited = soft_knee(ramp)
    assert np.array_equal(limited[np.abs(ramp) <= KNEE], ramp[np.abs(ramp) <= KNEE])
    assert np.allclose(limited, -limited[::-1], atol=1e-6)
    assert np.abs(np.diff(limited, 2)).max() < 2e-5
    assert np.all(np.diff(to_pcm16(limited[::10]).astype(int)) > 0)  # no flat top


def test_nothing_passes_full_scale():
    assert np.abs(soft_knee(np.array([-1e30, 2, 1e30], np.float32))).max() < 1
