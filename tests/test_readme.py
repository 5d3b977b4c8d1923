import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

from lit_bwe import audio, channels

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
# `.ci/run` installs and tests before and around this, and a whole training run would take a quarter of an hour.
SHORTCUTS = """
pip() { :; }
pytest() { :; }
lightning() { command lightning "$@" --trainer.max_steps 2 --data.valid_utterances 1; }
"""


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


def test_the_commands_run_away_from_the_checkout(tmp_path, demo, speech):
    (tmp_path / "speech").mkdir()
    shutil.copy(demo / "test/cards/01.flac", tmp_path / "speech")
    narrow = audio.to_pcm16(audio.resample(speech, 16000, 8000))
    (tmp_path / "call.amr").write_bytes(b"".join([b"#!AMR\n", *channels.parse("amr-4.75").encode([narrow])]))
    soundfile.write(tmp_path / "call.ulaw", narrow, 8000, "ULAW", format="RAW")
    script = SHORTCUTS + "".join(blocks("sh")).replace(" && ", "\n")  # `-e` overlooks a failure before &&
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, check=True)
    assert soundfile.info(tmp_path / "call.wav").samplerate == 16000
    assert (tmp_path / "wide.raw").stat().st_size == 4 * len(narrow)
    assert list(tmp_path.glob("runs/*/checkpoints/best.ckpt")) and (tmp_path / "report.html").exists()


def test_the_python_example_runs(speech):
    names = {"samples": speech[::2], "rate": 8000}
    exec("".join(blocks("python")), names)
    assert len(names["wide"]) == 2 * len(names["samples"])


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], target
