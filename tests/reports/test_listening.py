import base64
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile

import lit_bwe
from lit_bwe import audio, inference
from lit_bwe.cli.main import main
from lit_bwe.dsp.level import active_level
from lit_bwe.errors import UserError
from lit_bwe.files import read_csv
from lit_bwe.models.checkpoint import save_model
from lit_bwe.models.cqt_abe import CQTABEModel
from lit_bwe.reports.listening.answers import StimulusPair, read_sittings, seal
from lit_bwe.reports.listening.build import equalize
from lit_bwe.reports.listening.cmos import comparison_mos, margin
from lit_bwe.reports.listening.stimuli import choose_speech, compare

DEMO = Path(lit_bwe.__file__).parent / "assets" / "demo"
NAME = "+<img src onerror>[bold]"


def decode(uri):
    return soundfile.read(io.BytesIO(base64.b64decode(uri.partition(",")[2])))[0]


def high_band_db(samples):
    power = np.abs(np.fft.rfft(samples)) ** 2
    return 10 * np.log10(power[int(0.6 * len(power)) :].sum() / power.sum())


def embedded(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text())[1])


@pytest.fixture(scope="module")
def listening_page(tmp_path_factory):
    """Its one model is much quieter than the original, and has half of the original's high band."""
    folder = tmp_path_factory.mktemp("listening")
    for name in ("speech", "model"):
        (folder / name).mkdir()
    for path in audio.find_audio(DEMO / "valid")[:2]:
        wide = audio.read_mono(path, 16000)[16000:35200]
        spectrum = np.fft.rfft(wide)
        spectrum[len(spectrum) // 2 :] /= 2
        audio.write(folder / "speech" / path.name, wide, 16000)
        audio.write(folder / "model" / f"{path.stem}.wav", 0.3 * np.fft.irfft(spectrum).astype(np.float32), 16000)
    options = ["--data", str(folder / "speech"), "--model", f"{NAME}={folder / 'model'}", "--utterances", "2"]
    assert main(["listen", *options, "-o", str(folder / "test.html")]) == 0
    return folder / "test.html"


def test_the_page_is_blind_and_its_clips_are_equally_loud_and_long(listening_page):
    assert not re.search("onerror|narrowband|original|01.flac", listening_page.read_text())
    clips = [decode(uri) for uri in embedded(listening_page)["clips"]]
    assert [len(clip) for clip in clips] == [19200] * 6
    assert [active_level(clip, 16000) for clip in clips] == pytest.approx([-26] * 6, abs=0.2)


def test_a_peak_turns_every_clip_down_and_clips_none():
    speech = audio.read_mono(audio.find_audio(DEMO / "valid")[0], 16000) / 30
    spiked = speech.copy()
    spiked[9000] = 0.1
    clips = list(equalize({"u": {"plain": speech, "spiked": spiked}}, 16000).values())
    levels = [active_level(clip, 16000) for clip in clips]
    assert np.abs(clips[1]).max() == pytest.approx(0.99)
    assert levels[0] == pytest.approx(levels[1], abs=0.2) and levels[0] < -28


def test_a_silent_system_is_named():
    with pytest.raises(UserError, match="broken is silent on u"):
        equalize({"u": {"broken": np.zeros(16000, np.float32)}}, 16000)


def rate_by_high_band(page, strength, keyboard):
    """Hears the pair out, and prefers whichever of the two really had more high band."""
    page.wait_for_selector("#scale input:enabled")
    first, second = (high_band_db(decode(uri)) for uri in page.evaluate("ended.splice(0)"))
    rating = strength if second > first else -strength
    if keyboard:
        page.keyboard.type(str(rating))
        page.keyboard.press("Enter")
    else:
        page.check(f"input[value='{rating}']")
        page.click("#next")


def saved_answers(page, button, folder):
    with page.expect_download() as download:
        page.click(button)
    download.value.save_as(path := folder / download.value.suggested_filename)
    return str(path)


def test_two_listeners_click_through_and_are_scored(page, listening_page, tmp_path, capsys):
    page.add_init_script("""window.ended = [];
        addEventListener("ended", (event) => ended.push(event.target.src), true);
        addEventListener("play", (event) => event.target.playbackRate = 8, true);""")
    page.goto(listening_page.as_uri())
    page.fill("#listener", "Zoë <b>")
    page.evaluate("""() => { document.querySelector("#welcome .primary").click();
        for (const key of ["3", "Enter"])
            document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
        window.early = [sitting.position, sitting.trials[0].rating]; }""")
    assert page.evaluate("early") == [0, None], "a pair that has not been heard cannot be rated or skipped"
    for _ in range(2):
        rate_by_high_band(page, 3, keyboard=True)
    page.reload()
    page.press("#sittings button", "Enter")
    assert page.inner_text("#count") == "Pair 3 of 4"
    page.keyboard.press("ArrowLeft")
    assert page.input_value("input:checked") in ("3", "-3")
    page.keyboard.press("Enter")
    for _ in range(2):
        rate_by_high_band(page, 3, keyboard=True)
    files = [saved_answers(page, "#save", tmp_path)]

    page.click("#restart")
    page.set_viewport_size({"width": 340, "height": 700})
    page.fill("#listener", "second")
    page.press("#welcome .primary", "Enter")
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    for _ in range(4):
        rate_by_high_band(page, 1, keyboard=False)
    files.append(saved_answers(page, "#save", tmp_path))

    for file in files:
        answers = json.loads(Path(file).read_text())["answers"]
        assert sorted((answer["pair"] // 2, answer["swapped"]) for answer in answers) == [
            (0, 0),
            (0, 1),
            (1, 0),
            (1, 1),
        ]
    assert main(["listen", "score", *files, "-o", str(tmp_path / "scores.csv")]) == 0
    scores = [(row["system"], row["against"], float(row["cmos"])) for row in read_csv(tmp_path / "scores.csv")]
    assert scores == [(NAME, "narrowband", 2), (NAME, "original", -2)]
    assert f"\n'{NAME}," in (tmp_path / "scores.csv").read_text()
    assert "+2.00" in capsys.readouterr().out


def answer_file(folder, name, ratings, **changes):
    answers = [{"pair": pair, "swapped": False, "rating": rating} for pair, rating in enumerate(ratings)]
    key = seal([StimulusPair("model", "narrowband", utterance) for utterance in "ab"])
    content = {
        "format": 1,
        "test": "t",
        "sitting": name,
        "listener": name,
        "saved": "1",
        "answers": answers,
        "key": key,
    }
    (folder / name).write_text(json.dumps(content | changes))
    return folder / name


def test_the_interval_is_students_over_listeners(tmp_path):
    files = [answer_file(tmp_path, name, given) for name, given in {"a": [1, 1], "b": [1, 2], "c": [0, 1]}.items()]
    (score,) = comparison_mos(read_sittings(files))
    assert score[2:7] == pytest.approx((1, 1 - 4.303 * 0.5 / 3**0.5, 1 + 4.303 * 0.5 / 3**0.5, 3, 6), abs=1e-3)


@pytest.mark.parametrize(
    ("ratings", "variance"), [([[0, 2], [1, 1]], 1 / 2), ([[1] * 4] * 2, 1 / 48), ([[0], [0]], 1 / 12)]
)
def test_listeners_with_equal_means_leave_a_margin(ratings, variance):
    assert margin(ratings) == pytest.approx(12.706 * (variance / 2) ** 0.5, abs=1e-3)


@pytest.mark.parametrize(("listeners", "spread"), [(2, 0.0), (2, 0.5), (3, 0.2), (8, 0.5)])
def test_the_interval_covers_the_true_score(listeners, spread):
    """Opinions lie evenly about 0.5, and so do the ratings that they round to."""
    random = np.random.default_rng(0)
    panels = np.round(random.normal(random.normal(0.5, spread, (500, listeners, 1)), 0.6, (500, listeners, 4)))
    assert np.mean([abs(panel.mean() - 0.5) <= margin(panel) for panel in panels]) >= 0.94


def test_scores_replace_a_file_only_when_asked(tmp_path):
    (table := tmp_path / "scores.csv").write_text("kept")
    command = ["listen", "score", str(answer_file(tmp_path, "a", [1, 2])), "-o", str(table)]
    assert main(command) == 1 and table.read_text() == "kept"
    assert main([*command, "--overwrite"]) == 0 and read_csv(table)[0]["cmos"] == "1.5"


def test_a_sitting_saved_twice_counts_once_and_a_listener_who_sat_twice_is_one(tmp_path):
    late = answer_file(tmp_path, "late", [2, 2], sitting="s", saved="2", listener="Ann")
    early = answer_file(tmp_path, "early", [-3], sitting="s", saved="3, by a wrong clock", listener="Ann")
    again = answer_file(tmp_path, "again", [0, 0], listener=" ann")
    (score,) = comparison_mos(read_sittings([late, early, again]))
    assert (score.cmos, score.listeners, score.ratings) == (1, 1, 4) and np.isnan(score.low)


@pytest.mark.parametrize(
    ("ratings", "changes", "message"),
    [
        ([1, 4], {}, "answer 2 is not a rating"),
        ([1, 1, 1], {}, "answer 3 is not a rating"),
        ([1], {"test": "other"}, "different tests"),
        ([1], {"format": 99}, "newer"),
        ([1], {"key": "abc"}, "not an answer file"),
    ],
)
def test_bad_answers_are_refused(tmp_path, ratings, changes, message):
    with pytest.raises(UserError, match=message):
        read_sittings([answer_file(tmp_path, "good", [0, 0]), answer_file(tmp_path, "bad", ratings, **changes)])


def test_models_are_compared_with_each_other_once():
    assert compare(["a", "b"], ["a", "b", "original"]) == [("b", "a"), ("a", "original"), ("b", "original")]
    with pytest.raises(UserError, match="did you mean 'original'"):
        compare(["a"], ["orignal"])


def test_utterances_come_from_each_speaker_in_turn():
    assert len({stem.parent for stem in choose_speech(DEMO / "train", 3, 0, audio.NARROW_TO_WIDE)}) == 3


def test_a_page_replaces_only_a_page_of_its_kind(listening_page, tmp_path, capsys):
    listen = ["listen", "--data", str(listening_page.parent / "speech"), "--model", "upsample", "--utterances", "1"]
    report = ["report", str(Path(__file__).parents[1] / "stored/format-1/evaluation"), "--examples", "0"]
    for name in ("answers.json", "index.html"):
        (tmp_path / name).write_text("<!doctype html>kept")
    for command in (listen, listen, report, report):
        assert main([*command, "-o", str(tmp_path / f"{command[0]}.html")]) == 0
    for command, other in ((listen, "report.html"), (report, "listen.html")):
        for path in (tmp_path / name for name in ("answers.json", "index.html", other)):
            before = path.read_bytes()
            assert main([*command, "-o", str(path)]) == 1
            assert path.read_bytes() == before and path.name in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "rates"),
    [
        ("--model 16-48", "16 to 48 kHz, channel clean"),
        ("--model 8-16 --model 8-48 --rates 8000 48000", "8 to 48 kHz, channel amr-4.75"),
        ("--model ready=speech", "8 to 48 kHz, channel amr-4.75"),
        ("--model ready=speech --model upsample --rates 16000 48000", "16 to 48 kHz, channel clean"),
    ],
)
def test_the_test_runs_at_its_systems_rates(options, rates, speech, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        inference, "load", lambda name: inference.upsampler(audio.Rates(*(1000 * int(n) for n in name.split("-"))))
    )
    wide = audio.resample(speech[16000:35200], 16000, 48000)
    Path("speech").mkdir()
    audio.write(Path("speech/one.wav"), wide * (1 + np.random.default_rng(0).normal(0, 0.5, len(wide))), 48000)
    assert main(f"listen --data speech {options}".split()) == 0
    assert rates in capsys.readouterr().out
    test = embedded(Path("listening.html"))
    clips = [soundfile.read(io.BytesIO(base64.b64decode(uri.partition(",")[2]))) for uri in test["clips"]]
    assert {(len(clip), rate) for clip, rate in clips} == {(57600, 48000)}
    narrowband, original = (high_band_db(clips[test["pairs"][place]["against"]][0]) for place in (0, -1))
    assert narrowband < -50 and original > -20
    assert main("listen --data speech --model 8-48 --model 16-48".split()) == 1
    assert "cannot be compared" in capsys.readouterr().err


def test_the_cqt_papers_four_comparisons(listening_page, tmp_path):
    """An unfitted model has next to no high band, so the oracle's gain is plain to see."""
    save_model(CQTABEModel(components=1), tmp_path / "cqt.ckpt")
    options = ["--data", str(listening_page.parent / "speech"), "--channel", "telephone", "--utterances", "1"]
    options += ["--model", str(tmp_path / "cqt.ckpt"), "--oracle-gain", "-o", str(tmp_path / "test.html")]
    assert main(["listen", *options]) == 0
    test = embedded(tmp_path / "test.html")
    comparisons = [tuple(pair[:2]) for pair in json.loads(base64.b64decode(test["key"]))]
    assert comparisons == [(b, a) for a in ("narrowband", "original") for b in ("cqt", "cqt, oracle gain")]
    high = [high_band_db(decode(uri)) for uri in test["clips"]]
    estimated, oracle = (high[pair["system"]] - high[pair["against"]] for pair in test["pairs"][2:])
    assert estimated < -15 and abs(oracle) < 8
