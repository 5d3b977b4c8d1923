import subprocess
import sys

import pytest

from lit_bwe.cli.main import COMMANDS, main

WITHOUT_EXTRAS = """
import sys
from lit_bwe.cli.main import EXTRAS, main

class Absent:
    def find_spec(self, name, *rest):
        if any(name in packages for packages in EXTRAS.values()):
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, Absent())
sys.exit(main(sys.argv[1:]))
"""


def base_install(*arguments):
    return subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS, *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("command", "extra"),
    [("fit --config amrconvnet", "train"), ("evaluate --data . --channel amr", "train"), ("serve --port 0", "serve")],
)
def test_a_missing_extra_names_the_install_command(command, extra):
    result = base_install(*command.split())
    assert result.returncode == 1 and result.stderr.count("\n") == 1
    assert f'pip install "lit-bwe[{extra}]"' in result.stderr


def test_degrading_needs_no_extra(demo, tmp_path):
    assert base_install("degrade", demo / "test", "-o", tmp_path).returncode == 0
    assert len(list(tmp_path.rglob("*.wav"))) == 5


def test_plugins_load_before_any_command(tmp_path):
    for name in ("first", "second"):
        (tmp_path / f"{name}.py").write_text(f"print({name!r})")
    result = base_install("--plugin", tmp_path / "first.py", "enhance", f"--plugin={tmp_path}/second.py", "--help")
    assert result.stdout.startswith("first\nsecond\nusage:") and "--plugin" in result.stdout


def test_a_misspelt_command_gets_a_suggestion(capsys):
    assert main(["evalute"]) == 1
    assert "did you mean 'evaluate'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("enhance a.wav -o b.wav --overwite", "did you mean '--overwrite'"),
        ("sweep demo --trails 2", "did you mean '--trials'"),
        ("listen score gone.json", "gone.json: No such file"),
        ("enhance {demo} -o {out} --encoding ulau", "did you mean 'ulaw'"),
        ("enhance {demo} -o {out} --threads 0", "threads must be above zero"),
        ("enhance {demo} -o {out} --input-rate 8", "outside our limits"),
        ("fit --plugin gone.py", "no plugin gone.py"),
        ("degrade {demo} -o {out} --format mp4", "cannot write .mp4"),
    ],
)
def test_a_mistake_gets_one_line(capsys, demo, tmp_path, arguments, message):
    assert main(arguments.format(demo=demo, out=tmp_path).split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize("command", COMMANDS)
def test_help_imports_no_heavy_library(command):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "lit_bwe", command, "--help"], capture_output=True, text=True
    )
    assert result.returncode == 0 and result.stdout.startswith("usage:")
    assert "lit_bwe.errors" in result.stderr and "numpy" not in result.stderr
