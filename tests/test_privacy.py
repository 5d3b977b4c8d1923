"""No library records or sends telemetry, whichever way the package is entered."""

import os
import subprocess
import sys

import pytest

SWITCHES = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "WANDB_ERROR_REPORTING")
# Stops a failing test before ONNX Runtime could send anything.
GUARD = """
import os, sys
class Guard:
    def find_spec(self, name, *rest):
        assert name != "onnxruntime" or os.environ.get("ORT_DISABLE_TELEMETRY") == "1"
sys.meta_path.insert(0, Guard())
"""


def run(code, home):
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    subprocess.run([sys.executable, "-c", GUARD + code], env={**environment, "HOME": str(home)}, check=True)


@pytest.mark.parametrize(
    "code",
    [
        "import lit_bwe; lit_bwe.enhance([0.1] * 800, 8000, 'wideline-live')",
        "from lit_bwe.cli.main import main; sys.exit(main(['enhance', '{call}', '-o', '{call}.wav']))",
    ],
)
def test_an_empty_home_stays_empty(code, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "a.ulaw").write_bytes(bytes(range(256)))
    run(code.format(call=tmp_path / "a.ulaw"), tmp_path / "home")
    assert not list((tmp_path / "home").iterdir())


def test_workers_inherit_the_switches(tmp_path):
    worker = f"import os; assert [os.environ[name] for name in {SWITCHES}] == ['1', '1', 'false']"
    run(f"import lit_bwe, subprocess; subprocess.run([sys.executable, '-c', {worker!r}], check=True)", tmp_path)


def test_libraries_that_were_imported_first_are_switched_off(tmp_path):
    code = """
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or the test itself would send some
import huggingface_hub.constants, onnxruntime
from unittest.mock import Mock
onnxruntime.disable_telemetry_events = Mock(wraps=onnxruntime.disable_telemetry_events)
assert not huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY
import lit_bwe
assert onnxruntime.disable_telemetry_events.called and huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY
"""
    run(code, tmp_path)
