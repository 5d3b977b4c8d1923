import subprocess
import sys

import pytest

from lit_bwe.cli.main import main

WITHOUT_EXTRAS = """
import sys
from lit_bwe.cli.main import TRAIN_EXTRA, main

class Absent:
    def find_spec(self, name, *rest):
        if name in TRAIN_EXTRA:
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, Absent())
sys.exit(main(sys.argv[1:]))
"""


def base_install(*arguments):
    return subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS, *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize("command", ["fit --config amrconvnet", "evaluate --data . --channel amr"])
def test_a_missing_extra_names_the_install_command(command):
    result = base_install(*command.split())
    assert result.returncode == 1 and result.stderr.count("\n") == 1
    assert 'pip install ".[train]"' in result.stderr


def test_degrading_needs_no_extra(demo, tmp_path):
    assert base_install("degrade", demo / "test", "-o", tmp_path).returncode == 0
    assert len(list(tmp_path.rglob("*.wav"))) == 5


def test_a_misspelt_command_gets_a_suggestion(capsys):
    assert main(["evalute"]) == 1
    assert "did you mean 'evaluate'" in capsys.readouterr().err
