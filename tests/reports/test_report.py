import math
import re
import shutil
from dataclasses import replace

import pytest

from lit_bwe.cli.main import main
from lit_bwe.evaluation.results import Evaluation, ModelSummary, Score
from lit_bwe.reports.boards import build_boards
from lit_bwe.reports.sources import read_sources, run_names
from lit_bwe.runs.evaluation import save_evaluation
from lit_bwe.runs.study import Study, Trial

HOSTILE = "<img src=x onerror=alert(1)>$\\frac$&amp;"
INPUT = [2.0, 3.0, 4.0, 2.5]


def evaluation(channels=("amr-4.75",), input_scores=INPUT, speaker="s", **gains):
    """Each model scores the input plus its gain, and gains more at higher rates."""
    scores = [
        Score(model, channel, f"{speaker}{place % 2}", f"u{place}", 1, {"pesq_wb": pesq + gain * rate, "level": gain})
        for rate, channel in enumerate(channels, 1)
        for model, gain in {"upsample": 0.0, **gains}.items()
        for place, pesq in enumerate(input_scores)
    ]
    return Evaluation("speech", {model: ModelSummary(model, 2_200_000, 8e8, 55.0) for model in gains}, scores)


def test_a_small_steady_gain_is_significant_only_when_paired():
    (board,) = build_boards([("one", evaluation(a=0.1))])
    model, baseline = board.systems["a"], board.systems["upsample"]
    assert model.interval("amr-4.75", "pesq_wb").low < baseline.interval("amr-4.75", "pesq_wb").mean
    gain = model.minus(baseline, "amr-4.75", "pesq_wb")
    assert (gain.low, gain.high) == pytest.approx((0.1, 0.1))


def test_only_scores_of_the_same_speech_share_a_board():
    same_names = evaluation(input_scores=[1.0, 1.0, 1.0, 1.0], c=0.3)
    parts = [evaluation(a=0.1), evaluation(b=0.2), same_names, evaluation(input_scores=INPUT[:2], d=0.1)]
    boards = build_boards(("folder", part) for part in parts)
    ranked = [[system.label for system in board.ranked("amr-4.75", "pesq_wb")] for board in boards]
    assert ranked == [["b", "a", "upsample"], ["c", "upsample"], ["d", "upsample"]]


def test_one_label_is_one_model_unless_its_scores_differ():
    parts = {"one": evaluation(a=0.1), "two": evaluation(["gsm"], a=0.1), "three": evaluation(a=0.3)}
    (board,) = build_boards(parts.items())
    channels = {label: list(system.scores) for label, system in board.systems.items() if label != "upsample"}
    assert channels == {"a": ["amr-4.75", "gsm"], "a (three)": ["amr-4.75"]}


def test_runs_of_one_name_are_told_apart(tmp_path):
    names = run_names([tmp_path / "a/run", tmp_path / "b/run", tmp_path / "c/upsample", tmp_path / "other"])
    assert list(names.values()) == ["a/run", "b/run", "c/upsample", "other"]


def test_tables_show_the_scores_and_names_stay_text(page, tmp_path):
    scored = evaluation(["amr-4.75", "amr-7.4", "amr-12.2"], speaker=HOSTILE, **{HOSTILE: 0.1, "loud": 0.7})
    scored.scores[4] = replace(scored.scores[4], values={"pesq_wb": math.nan, "level": 0.1})
    save_evaluation(scored, tmp_path / "scores")
    trials = [
        Trial(0, "complete", {HOSTILE: HOSTILE}, {"lsd": 1.0, "gmacs": 1.0}, [1.0]),
        Trial(1, "failed", note=HOSTILE),
    ]
    Study(HOSTILE, "id", {"lsd": "min"}, trials, {HOSTILE: 1.0}).save(tmp_path / "study")
    options = ["--title", HOSTILE, "--top", "0", "-o", str(tmp_path / "r.html")]
    assert main(["report", str(tmp_path / "scores"), str(tmp_path / "study"), *options]) == 0

    page.goto((tmp_path / "r.html").as_uri())
    assert page.title() == HOSTILE and page.locator("img").count() == 0
    rows = page.locator(".leaderboard:visible tbody tr")
    assert rows.locator("th").all_inner_texts() == ["loud", HOSTILE, "input (upsampled)"]
    assert rows.locator("td:nth-of-type(1) b").all_inner_texts() == ["3.575", "3.267", "2.875"]
    assert rows.first.locator("td").all_inner_texts()[2:] == ["2.2 M", "0.8", "55×"]
    assert rows.locator(".guard b").all_inner_texts() == ["0.7"]
    assert rows.nth(1).locator(".failed").inner_text() == "1 failed"
    assert page.locator(".differences:visible td.better b").all_inner_texts() == ["+0.700", "+0.100"]
    assert page.locator(".differences:visible td.worse b").all_inner_texts() == ["−0.600"]
    assert page.locator(".speakers:visible h5").all_inner_texts() == [f"{HOSTILE}0", f"{HOSTILE}1"]
    assert page.locator(".speakers:visible .bar").all_inner_texts()[:3] == ["3.00", "3.70", "4.10"]
    assert page.locator(".bitrates svg").count() == 1 and page.locator(".search svg").count() == 3
    assert page.locator(".importances dt").inner_text() == page.locator(".remark").last.inner_text() == HOSTILE

    page.click(".tabs button:text('amr-12.2')")
    page.click(".leaderboard:visible th:has-text('Level')")
    assert rows.locator("td:nth-of-type(1) b").all_inner_texts() == ["2.875", "3.175", "4.975"]
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_a_real_study_shows_every_figure_and_its_audio_plays(page, demo_study, tmp_path):
    assert main(["report", str(demo_study), "-o", str(tmp_path / "r.html")]) == 0
    page.goto((tmp_path / "r.html").as_uri())
    study = Study.load(demo_study)
    best = page.locator(".leaderboard tbody tr", has_text=study.best.folder)
    assert best.locator("td b").first.inner_text() == f"{study.best.measures['pesq_nb']:.3f}"
    differing = set(page.locator("#settings tbody th").all_inner_texts())
    assert differing == {"model.filters", "model.kernels", "model.stft_weight"}
    titles = page.locator("#training figcaption").all_inner_texts()
    assert {"Validation PESQ-NB", "Training loss: time", "Training loss: stft"} <= set(titles)
    assert page.locator("#training figure").first.locator(".series").count() == 4  # three trials and the input

    assert page.locator(".player").count() == 5
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 100)")
    page.locator(".spectrogram").first.click()
    page.locator("audio").first.evaluate(
        "(a) => new Promise((done) => a.ontimeupdate = () => a.currentTime > .2 && done())"
    )
    page.locator(".spectrogram").last.click()
    first, last = page.locator("audio").first, page.locator("audio").last
    reached = last.evaluate(
        "(a) => new Promise((done) => a.ontimeupdate = () => a.played.length && done(a.played.start(0)))"
    )
    assert first.evaluate("(a) => a.paused") and reached > 0.2


def test_without_examples_the_page_holds_no_speech(demo_study, tmp_path):
    assert main(["report", str(demo_study / "trial-000"), "--examples", "0", "-o", str(tmp_path / "r.html")]) == 0
    assert not re.search("data:(audio|image)", (tmp_path / "r.html").read_text())


def test_a_trial_that_ran_on_another_machine_is_named(demo_study, tmp_path, caplog):
    shutil.copy(demo_study / "study.json", tmp_path)
    assert read_sources([tmp_path], top=1).runs == []
    assert "copy it from the machine that ran it" in caplog.text


def test_a_folder_of_another_kind_is_refused(tmp_path, capsys):
    assert main(["report", str(tmp_path), "-o", str(tmp_path / "r.html")]) == 1
    assert "was not written by fit, sweep or evaluate" in capsys.readouterr().err
    assert not (tmp_path / "r.html").exists()
