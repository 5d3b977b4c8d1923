import os
import sys
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

import lit_bwe
from lit_bwe import audio

DEMO = Path(lit_bwe.__file__).parent / "assets" / "demo"

os.environ.setdefault("OMP_NUM_THREADS", "1")  # tests run side by side, and torch's threads stall on busy cores


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """xdist cannot pass on a captured log that holds a file name which is not UTF-8."""
    report = yield
    report.sections = [(title, text.encode(errors="backslashreplace").decode()) for title, text in report.sections]
    return report


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test sees the developer's W&B login or writes to their caches, except to fetch the recogniser once."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")))
        for name in ("XDG_CACHE_HOME", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
            patch.setenv(name, str(home / name))
        patch.setenv("NETRC", str(home / "netrc"))
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        yield


@pytest.fixture(scope="session")
def demo():
    return DEMO


@pytest.fixture(scope="session")
def speech():
    """Three seconds of recorded speech at 16 kHz."""
    return audio.read_mono(DEMO / "valid" / "librivox" / "02.flac", 16000)


@pytest.fixture(scope="session")
def demo_study(tmp_path_factory):
    """The folder of `lit-bwe sweep demo`, with shorter trials."""
    from lit_bwe.cli.main import main

    folder = tmp_path_factory.mktemp("studies") / "demo"
    shorter = ["--trainer.max_steps=10", "--data.batches_per_epoch=5", "--data.valid_utterances=1"]
    assert main(["sweep", "demo", "-o", str(folder), *shorter]) == 0
    return folder


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """The example package, built as a wheel and put where Python finds its entry points."""
    wheel = next(WheelBuilder(str(Path(__file__).parents[1] / "examples/plugin")).build(directory=str(tmp_path)))
    monkeypatch.syspath_prepend(wheel)
    yield
    for name in [name for name in sys.modules if name.startswith("lit_bwe_example")]:
        del sys.modules[name]
