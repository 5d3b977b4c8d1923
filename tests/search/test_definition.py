import optuna
import pytest
import yaml

from lit_bwe.cli.main import main
from lit_bwe.cli.sweep import fit_overrides
from lit_bwe.errors import UserError
from lit_bwe.search.definition import load_sweep
from lit_bwe.search.space import Space

SWEEP = {"preset": "amrconvnet-small", "objective": "pesq_nb", "trials": 3, "space": {"model.lr": {"choices": [1, 2]}}}


def test_lists_follow_the_drawn_depth():
    space = Space.model_validate(
        {
            "model.filters": {"length": "depth", "low": 8, "high": 32, "step": 8},
            "depth": {"low": 2, "high": 5},
            "model.kernels": {"length": "depth", "choices": [9, 17]},
        }
    )
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    draws = [space.draw(study.ask()) for _ in range(20)]
    assert {drawn["depth"] for drawn, _ in draws} == {2, 3, 4, 5}
    for drawn, settings in draws:
        assert list(settings) == ["model.filters", "model.kernels"]
        assert len(settings["model.filters"]) == len(settings["model.kernels"]) == drawn["depth"]
    assert any(len(set(settings["model.filters"])) > 1 for _, settings in draws)


def test_labels_set_several_keys_and_lists_can_be_choices():
    space = Space.model_validate(
        {"size": {"choices": {"big": {"model.a": 1, "model.b": 2}}}, "data.channels": {"choices": [["gsm"]]}}
    )
    drawn, settings = space.draw(optuna.trial.FixedTrial(space.grid()[0]))
    assert drawn == {"size": "big", "data.channels": ["gsm"]}
    assert settings == {"model.a": 1, "model.b": 2, "data.channels": ["gsm"]}


def test_a_file_as_windows_saves_it_with_numbers_as_people_write_them(tmp_path):
    text = "preset: wideline\nobjective: [lsd, gmacs]\ntrials: 2\nspace:\n  model.lr: {low: 1e-4, high: 1}\n"
    (tmp_path / "s.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    sweep = load_sweep(str(tmp_path / "s.yaml"))
    assert sweep.space.root["model.lr"].low == 0.0001
    assert sweep.objective == {"lsd": "min", "gmacs": "min"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"objective": "val/loss"}, "must start with a validation metric"),
        ({"objective": "pesq-nb"}, "did you mean 'pesq_nb'"),
        ({"objective": "level"}, "make it a constraint"),
        ({"preset": "amrconvet"}, "did you mean 'amrconvnet'"),
        ({"fit": {"trainer.devices": 4}}, "--workers spreads trials"),
        ({"objective": "visqol"}, "unknown measure"),
        ({"trials": None}, "trials must say how many"),
        ({"preset": None}, "preset: is missing"),
        ({"sampler": "TPE"}, "sampler: must be 'tpe', 'random' or 'grid', not 'TPE'"),
        ({"fit": ["model.lr"]}, "must be mappings"),
        ({"constraints": {"stoi-gain": {"min": 0}}}, "did you mean 'stoi"),
        ({"constraints": {"gmacs": {}}}, "gmacs: needs a min or a max"),
        ({"space": {"model.lr": {"low": 1}}}, "needs either low and high, or choices"),
        ({"space": {"model.lr": {"low": 1, "choices": [1]}}}, "needs either low and high, or choices"),
        ({"space": {"model.lr": {"low": 2, "high": 1}}}, "low <= high"),
        ({"space": {"size": {"choices": {"big": 2}}}}, "labels that each map fit keys"),
        ({"trails": 3}, "did you mean 'trials'"),
        ({"trials": "many"}, "trials: must be a valid integer, not 'many'"),
        ({"constraints": {"gmacs": 2}}, "constraints: gmacs: must be a mapping of min, max"),
        ({"fit": {"model": {"lr": 3}}}, "model.lr is searched"),
        ({"fit": {"model.init_args.lr": 3}}, "model.lr is searched"),
        ({"objective": ["pesq_nb", "gmacs"], "pruner": "median"}, "pruner must be none"),
        ({"space": {"model.lr": [1, 2]}}, "must be a mapping of low, high"),
        ({"space": {"model.lr": {"low": "0,1", "high": 1}}}, "space: model.lr: low: must be a valid number, not '0,1'"),
        ({"space": {"model.lr": {"low": 0, "high": 1, "log": True}}}, "low >= 1` must hold for `log=True"),
        ({"space": {"lr": {"low": 1, "high": 2}}}, "lr sets nothing"),
        ({"space": {"model.k": {"length": "depth", "choices": [1]}}}, "length must be"),
        ({"space": {"model.lr": {"low": 1, "high": 2}}, "sampler": "grid"}, "a grid needs choices"),
    ],
)
def test_mistakes_are_named(tmp_path, changes, message):
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(SWEEP | changes))
    with pytest.raises(UserError, match=f"s.yaml: .*{message}"):
        load_sweep(str(tmp_path / "s.yaml"))


def test_overrides_keep_what_was_typed():
    words = ["--data.root", "007", "--trainer.max_steps=20", "--data.channels", "[gsm, clean]", "--data.x", "no"]
    assert list(fit_overrides(words)) == [
        ("data.root", "007"),
        ("trainer.max_steps", 20),
        ("data.channels", ["gsm", "clean"]),
        ("data.x", "no"),
    ]


@pytest.mark.parametrize(
    "options",
    [
        ["--storge", "postgresql://me:hunter2@127.0.0.1:1/db"],
        ["--db=postgresql://127.0.0.1:1/db?password=hunter2"],
        ["--storage", "postgresql://me:x@hunter2@127.0.0.1:1/db"],
        ["--storage", "postgresql//me:hunter2@127.0.0.1:1/db"],
        ["--storage", "postgresql://me:hunter2/db"],
        ["--storage", "mysql://me:hunter2@127.0.0.1:1/db"],
    ],
)
def test_a_mistyped_url_does_not_show_its_password(options, tmp_path, capsys):
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(SWEEP))
    assert main(["sweep", str(tmp_path / "s.yaml"), *options, "-o", str(tmp_path / "study")]) == 1
    printed = capsys.readouterr().err
    assert "--storage" in printed and "hunter2" not in printed
    assert not (tmp_path / "study").exists()
