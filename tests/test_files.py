import math
import os

import pytest

from lit_bwe.errors import UserError
from lit_bwe.evaluation.results import Evaluation, Score
from lit_bwe.files import atomic, read_csv, read_json, read_yaml, write_csv, write_json
from lit_bwe.runs.evaluation import load_evaluation, save_evaluation


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing_else(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_text_stays_text_in_a_spreadsheet_and_comes_back_unchanged(tmp_path):
    names = ["=1+1", "@x", "-2", "'quoted", 'a,"b"\nc', "Zoë"]
    write_csv(tmp_path / "t.csv", [{"name": name, "score": -1.5, "none": math.nan} for name in names])
    assert (tmp_path / "t.csv").read_text().splitlines()[1] == "'=1+1,-1.5,"
    assert read_csv(tmp_path / "t.csv") == [{"name": name, "score": "-1.5", "none": ""} for name in names]


def test_csv_as_a_spreadsheet_saves_it(tmp_path):
    path = tmp_path / "t.csv"
    path.write_bytes(b"\xef\xbb\xbfa,b,\r\n1,2,\r\n,,\r\n \r\n")
    assert read_csv(path, ["a"]) == [{"a": "1", "b": "2"}]
    path.write_text("a;b\n1,5;2\n")
    with pytest.raises(UserError, match="no column 'a'.*commas"):
        read_csv(path, ["a"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "c.yaml").write_bytes("name: Zoë\r\nlr: 1e-4\r\n".encode(encoding))
    assert read_yaml(tmp_path / "c.yaml") == {"name": "Zoë", "lr": 0.0001}


def test_a_yaml_key_cannot_silently_replace_another(tmp_path):
    (tmp_path / "c.yaml").write_text("data: {root: a}\ndata: {seed: 1}\n")
    with pytest.raises(UserError, match="'data' a second time on line 2"):
        read_yaml(tmp_path / "c.yaml")


def test_a_tab_in_yaml_is_named(tmp_path):
    (tmp_path / "c.yaml").write_text("data:\n\troot: a\n")
    with pytest.raises(UserError, match=r"'\\t'.*line 2"):
        read_yaml(tmp_path / "c.yaml")


def test_a_row_of_totals_is_not_taken_for_a_score(tmp_path):
    save_evaluation(Evaluation("speech", {}, [Score("upsample", "gsm", "a", "a/1.wav", 1.0, {"lsd": 2.0})]), tmp_path)
    with (tmp_path / "scores.csv").open("a") as file:
        file.write("Total,,,,1,2\n")
    with pytest.raises(UserError, match="row 3 .* delete it"):
        load_evaluation(tmp_path)


@pytest.mark.parametrize(("rest", "message"), [("LSD\na,gsm,a,1.wav,1,2", "'LSD', which is no"), ("lsd", "no scores")])
def test_a_renamed_metric_or_an_emptied_table_is_named(tmp_path, rest, message):
    write_json(tmp_path / "evaluation.json", {"format": 2, "data": "speech", "models": {}, "examples": []})
    (tmp_path / "scores.csv").write_text(f"model,channel,speaker,utterance,seconds,{rest}")
    with pytest.raises(UserError, match=message):
        load_evaluation(tmp_path)


def test_a_newer_format_is_refused(tmp_path):
    write_json(tmp_path / "f.json", {"format": 2})
    with pytest.raises(UserError, match="newer"):
        read_json(tmp_path / "f.json", 1)


def test_a_name_that_is_not_utf_8_comes_back_unchanged(tmp_path):
    name = os.fsdecode(b"caf\xe9/1.wav")
    write_csv(tmp_path / "t.csv", [{"name": name}])
    write_json(tmp_path / "t.json", {"format": 1, "name": name})
    assert read_csv(tmp_path / "t.csv")[0]["name"] == read_json(tmp_path / "t.json", 1)["name"] == name
    assert (tmp_path / "t.csv").read_bytes().isascii()


@pytest.mark.parametrize(
    ("file", "folder", "expected"),
    [(0o600, 0o755, 0o600), (0o640, 0o755, 0o640), (0o444, 0o755, 0o644), (0o777, 0o755, 0o644), (0o644, 0o700, 0o600)],
)
def test_a_file_is_no_more_readable_than_its_original(file, folder, expected, tmp_path):
    original, usual = tmp_path / "calls/a", os.umask(0o022)
    try:
        original.parent.mkdir(folder)
        original.touch()
        original.chmod(file)
        with atomic(tmp_path / "b", original) as partial:
            assert partial.stat().st_mode & 0o777 == expected
    finally:
        os.umask(usual)


def test_a_file_that_windows_will_not_replace_is_named(tmp_path, monkeypatch):
    def refuse(source, target):
        raise PermissionError(13, "Access is denied", str(source), None, str(target))

    monkeypatch.setattr(os, "replace", refuse)
    with pytest.raises(UserError, match="t.json: another program has it open"):
        write_json(tmp_path / "t.json", {})
    assert not list(tmp_path.iterdir())
