import math
import re
import shutil
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from lit_bwe.audio import Rates
from lit_bwe.cli.main import main
from lit_bwe.evaluation.results import Evaluation, Example, ModelSummary, Score
from lit_bwe.reports.leaderboard import build_leaderboards
from lit_bwe.reports.score_figures import difference
from lit_bwe.reports.sources import NamedEvaluation, read_sources, run_names
from lit_bwe.runs.evaluation import save_evaluation
from lit_bwe.runs.run import write_run
from lit_bwe.runs.study import Study, Trial

HOSTILE = "<img src=x onerror=alert(1)>$\\frac$&amp;"
STORED = Path(__file__).parents[1] / "stored/format-1"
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
    (leaderboard,) = build_leaderboards([NamedEvaluation("one", evaluation(a=0.1))])
    model, baseline = leaderboard.systems["a"], leaderboard.systems["upsample"]
    assert model.interval("amr-4.75", "pesq_wb").low < baseline.interval("amr-4.75", "pesq_wb").mean
    gain = model.minus(baseline, "amr-4.75", "pesq_wb")
    assert (gain.low, gain.high) == pytest.approx((0.1, 0.1))
    assert gain == replace(evaluation(a=0.1), baseline="upsample").differences()["amr-4.75", "a"]["pesq_wb"]


def test_failing_on_the_hard_utterances_wins_no_rank_and_few_pairs_no_verdict():
    scored = evaluation(a=0.1, b=0.05)
    scored.scores[8] = replace(scored.scores[8], values={"pesq_wb": math.nan})
    (leaderboard,) = build_leaderboards([NamedEvaluation("one", scored)])
    ranked = leaderboard.ranked("amr-4.75", "pesq_wb")
    assert [system.label for system in ranked] == ["a", "b", "upsample"]
    assert difference(ranked[0], ranked[2], "amr-4.75", "pesq_wb").mark == ""


def test_only_scores_of_the_same_speech_share_a_leaderboard():
    same_names = evaluation(input_scores=[1.0, 1.0, 1.0, 1.0], c=0.3)
    parts = [evaluation(a=0.1), evaluation(b=0.2), same_names, evaluation(input_scores=INPUT[:2], d=0.1)]
    leaderboards = build_leaderboards(NamedEvaluation("folder", part) for part in parts)
    ranked = [[system.label for system in leaderboard.ranked("amr-4.75", "pesq_wb")] for leaderboard in leaderboards]
    assert ranked == [["b", "a", "upsample"], ["c", "upsample"], ["d", "upsample"]]


def test_one_label_is_one_model_unless_its_scores_differ():
    parts = {"one": evaluation(a=0.1), "two": evaluation(["gsm"], a=0.1), "three": evaluation(a=0.3)}
    (leaderboard,) = build_leaderboards(NamedEvaluation(*part) for part in parts.items())
    channels = {label: list(system.scores) for label, system in leaderboard.systems.items() if label != "upsample"}
    assert channels == {"a": ["amr-4.75", "gsm"], "a (three)": ["amr-4.75"]}


def test_runs_of_one_name_are_told_apart(tmp_path):
    names = run_names([tmp_path / "a/run", tmp_path / "b/run", tmp_path / "c/upsample", tmp_path / "other"])
    assert list(names.values()) == ["a/run", "b/run", "c/upsample", "other"]


def test_tables_show_the_scores_and_names_stay_text(page, tmp_path):
    scored = evaluation(["amr-4.75", "amr-7.4", "amr-12.2"], INPUT * 3, speaker=HOSTILE, **{HOSTILE: 0.1, "loud": 0.7})
    scored.scores[12] = replace(scored.scores[12], values={"pesq_wb": math.nan, "level": 0.1})
    save_evaluation(replace(scored, notes=[HOSTILE]), tmp_path / "scores")
    trials = [
        Trial(0, "complete", {HOSTILE: HOSTILE}, {"lsd": 1.0, "gmacs": 1.0}, [1.0]),
        Trial(1, "failed", note=HOSTILE),
    ]
    Study(HOSTILE, "id", {"lsd": "min"}, trials, {HOSTILE: 1.0}).save(tmp_path / "study")
    options = ["--title", HOSTILE, "--top", "0", "-o", str(tmp_path / "r.html")]
    assert main(["report", str(tmp_path / "scores"), str(tmp_path / "study"), *options]) == 0

    page.goto((tmp_path / "r.html").as_uri())
    assert page.title() == HOSTILE and page.locator("img").count() == 0
    assert page.inner_text(".lead + .note") == f"scores: {HOSTILE}."
    rows = page.locator(".leaderboard:visible tbody tr")
    assert rows.locator("th").all_inner_texts() == ["loud", HOSTILE, "input (upsampled)"]
    assert rows.locator("td:nth-of-type(1) b").all_inner_texts() == ["3.575", "3.055", "2.875"]
    assert rows.first.locator("td").all_inner_texts()[2:] == ["2.2 M", "0.8", "55×"]
    assert rows.locator(".guard b").all_inner_texts() == ["0.7"]
    assert rows.nth(1).locator(".failed").inner_text() == "1 failed"
    assert page.locator(".differences:visible td.better b").all_inner_texts() == ["+0.700", "+0.100"]
    assert page.locator(".differences:visible td.worse b").all_inner_texts() == ["−0.600"]
    assert page.locator(".speakers:visible h5").all_inner_texts() == [f"{HOSTILE}0", f"{HOSTILE}1"]
    assert page.locator(".speakers:visible .bar").all_inner_texts()[:3] == ["3.00", "3.70", "3.30"]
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


def test_each_pair_of_rates_has_its_own_ranking_and_players(page, tmp_path):
    for rates in (Rates(8000, 16000), Rates(8000, 48000), Rates(16000, 48000)):
        scored = replace(evaluation(a=0.2, b=0.1), rates=rates)
        scored.scores = [
            replace(score, values=score.values | {"lsd": score.values["pesq_wb"]}) for score in scored.scores
        ]
        noise = np.random.default_rng(0).uniform(-0.1, 0.1, 2 * rates.output)
        scored.examples = [Example("amr-4.75", "u0", {"reference": noise, "a": noise})]
        write_run(run := tmp_path / f"run {rates.input + rates.output}", {}, "tiny", rates, "val/lsd", None)
        (run / "metrics.csv").write_text("step,train/loss\n0,1\n")
        save_evaluation(scored, tmp_path / f"scores {rates}")
    assert main(["report", *map(str, sorted(tmp_path.iterdir())), "-o", str(tmp_path / "r.html")]) == 0
    page.goto((tmp_path / "r.html").as_uri())
    headings = ["Trajectories", "Trajectories, 8 to 48 kHz", "Trajectories, 16 to 48 kHz"]
    assert page.locator("#training h3").all_inner_texts()[:3] == headings
    by_pesq, by_lsd = ["a", "b"], ["b", "a"]
    for title, ranking, top in (("", by_pesq, 8), (", 8 to 48 kHz", by_lsd, 24), (", 16 to 48 kHz", by_lsd, 24)):
        section = page.locator(f"section:has(h2:text-is('Scores on speech{title}'))")
        assert [name for name in section.locator(".leaderboard tbody th").all_inner_texts() if name in "ab"] == ranking
        assert section.locator(".spectrogram span").all_inner_texts()[:3] == [f"{top} kHz", f"{top // 2}", "2.0 s"]
        seconds = "(a) => new Promise((done) => { a.onloadedmetadata = () => done(a.duration); a.preload = 'auto' })"
        assert section.locator("audio").first.evaluate(seconds) == 2


def test_the_best_trial_has_one_name_and_colour_and_each_chart_a_legend(page, tmp_path):
    best = Study.load(STORED / "study").best.folder
    scored = evaluation(**{f"{best}/best": 0.1, "better/best": 0.2})
    scored.models[f"{best}/best"] = ModelSummary(f"../study/{best}/checkpoints/best.ckpt")
    scored.models["better/best"] = ModelSummary(f"elsewhere/study/{best}/checkpoints/best.ckpt")
    save_evaluation(scored, tmp_path / "scores")
    assert main(["report", str(tmp_path / "scores"), str(STORED / "study"), "-o", str(tmp_path / "r.html")]) == 0
    page.goto((tmp_path / "r.html").as_uri())
    look = "(all) => all.map((name) => `${name.textContent} ${name.className}`)"
    assert set(page.locator(".name", has_text=best).evaluate_all(look)) == {f"study/{best} name colour0"}
    assert set(page.locator(".name.colour0").all_text_contents()) == {f"study/{best}"}
    for figure in page.locator(".charts figure").all():
        assert figure.locator(".series.colour0").count() == figure.locator(".legend .colour0").count() == 1


@pytest.mark.parametrize("width", [1200, 360])
def test_a_reload_keeps_the_channel_and_no_bar_hides_the_focus(page, tmp_path, width):
    save_evaluation(evaluation(["gsm", "amr-7.4+loss3"], a=0.1), tmp_path / "scores")
    assert main(["report", str(tmp_path / "scores"), str(STORED / "evaluation"), "-o", str(tmp_path / "r.html")]) == 0
    page.set_viewport_size({"width": width, "height": 500})
    page.goto((tmp_path / "r.html").as_uri())
    page.click("button:text('amr-7.4+loss3')")
    page.click("nav a >> nth=1")
    page.reload()
    assert page.inner_text("#scores-1 [aria-pressed=true]") == "amr-7.4+loss3"
    assert page.locator("#scores-1 .panel").last.is_visible()
    page.locator("audio:visible").last.focus()
    covered = """() => { const focus = document.activeElement, box = focus.getBoundingClientRect();
        const seen = document.elementFromPoint(box.left + Math.min(20, box.width / 2), box.top + 4);
        return focus.matches(".card :not(.scroll)") && !focus.contains(seen) && focus.outerHTML.slice(0, 80); }"""
    for _ in range(45):
        page.keyboard.press("Shift+Tab")
        assert not page.evaluate(covered)


def test_the_audio_of_many_folders_is_not_held_at_once(tmp_path):
    scored = replace(evaluation(a=0.1), examples=[Example("amr-4.75", "u0", {"a": np.zeros(250_000)})])
    for number in range(10):
        save_evaluation(scored, tmp_path / str(number))
    tracemalloc.start()
    sources = read_sources(list(tmp_path.iterdir()), top=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3e6 and len(sources.evaluations[9].examples["a"]["amr-4.75", "u0"]()) == 250_000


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
