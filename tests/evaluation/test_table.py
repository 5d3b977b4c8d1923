import math
import subprocess

import pytest
from markdown_it import MarkdownIt

from lit_bwe.evaluation.results import Evaluation, Score
from lit_bwe.evaluation.table import latex, table

NAMES = ["my_run", "![a](b) :smile: x@y.z *c* _d_ `e`", "f|g \\| <b>&amp;", r"\input{x} 5% $y^2$ #1 ~ -- é"]


@pytest.fixture
def evaluation():
    scores = [
        Score(
            name, "[line]", "anna", str(number), 1, {"lsd": number + place, "stoi": 1 if number < place else math.nan}
        )
        for place, name in enumerate(NAMES)
        for number in range(10)
    ]
    return Evaluation("data", {}, scores, baseline=NAMES[-1], notes=["one\n\nline \udce9"])


def test_pairing_removes_what_the_utterances_share(evaluation):
    paired = evaluation.differences()["[line]", "my_run"]["lsd"]
    assert (paired.low, paired.mean, paired.high) == (-3, -3, -3)


def test_a_mean_over_fewer_utterances_than_another_row_is_marked(evaluation):
    stoi = [line.split(" | ")[-2].strip() for line in table(evaluation).splitlines()[2:6]]
    assert stoi == ["n/a", "1.000†", "1.000 ±0.000†", "1.000 ±0.000"] and "A dagger" in table(evaluation)


def test_names_stay_text_in_markdown(evaluation):
    tokens = MarkdownIt().enable("table").parse(table(evaluation))
    parts = [part for token in tokens for part in token.children or ()]
    assert {part.type for part in parts} == {"text"} and {*NAMES, "-3.00 ±0.00*"} <= {part.content for part in parts}


def test_the_latex_compiles(evaluation, tmp_path):
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{start}\n{latex(evaluation)}\n\\end{{document}}", "utf-8")
    run = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, input=b"", capture_output=True)
    assert run.returncode == 0, run.stdout
