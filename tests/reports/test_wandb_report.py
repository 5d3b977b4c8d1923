"""The W&B report against a loopback stand-in for the GraphQL service."""

import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import wandb

from lit_bwe.cli.main import main
from lit_bwe.runs.study import Study

PROJECT = {"id": "p", "internalId": "p", "name": "bwe", "entityName": "team", "createdAt": "2027-01-01T00:00:00"}
USER = {"id": "u", "entity": "team", "username": "me", "name": "me", "email": "", "admin": False, "flags": "{}"}
USER |= {"teams": {"edges": []}, "apiKeys": {"edges": []}, "deletedAt": None}
LAST_PAGE = {"endCursor": None, "hasNextPage": False}


class Service(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        operation = re.search(r"(?:query|mutation)\s+(\w+)", request["query"])[1]
        self.server.operations.append(operation)
        body = json.dumps({"data": self.answer(operation, request.get("variables"))}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def answer(self, operation, variables):
        views = self.server.views
        if operation == "upsertView":
            id = variables["id"] or f"view{len(views)}"
            views[id] = variables | {"id": id, "project": PROJECT}
            return {"upsertView": {"view": views[id], "inserted": not variables["id"]}}
        if operation in ("ProjectViews", "ProjectInternalId"):
            edges = [{"node": {"spec": "{}"} | view, "cursor": id} for id, view in views.items()]
            known = "bwe" in variables.values()
            return {"project": PROJECT | {"allViews": {"edges": edges, "pageInfo": LAST_PAGE}} if known else None}
        if operation == "GetProjects":
            return {
                "models": {"edges": [{"node": PROJECT | {"isBenchmark": False, "user": USER}}], "pageInfo": LAST_PAGE}
            }
        return {"viewer": USER}

    def log_message(self, *arguments):
        pass


@pytest.fixture
def service(monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Service)
    server.operations, server.views = [], {}
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.delenv("WANDB_MODE", raising=False)
    monkeypatch.chdir(tmp_path)
    wandb.teardown()
    yield server
    wandb.teardown()
    server.shutdown()
    server.server_close()


def grids(view):
    return [block["metadata"] for block in json.loads(view["spec"])["blocks"] if block["type"] == "panel-grid"]


def test_the_report_names_only_logged_keys_and_a_rerun_updates_it(demo_study, service, tmp_path):
    service.views["theirs"] = {"id": "theirs", "displayName": demo_study.name, "description": "Written by hand"}
    for top in ("3", "1"):
        assert main(["report", str(demo_study), "--wandb", "team/bwe", "--top", top]) == 0
    assert list(service.views) == ["theirs", "view1"] and "spec" not in service.views["theirs"]
    assert not list(tmp_path.glob("*.html"))
    view, study = service.views["view1"], Study.load(demo_study)
    assert (view["entityName"], view["projectName"], view["type"]) == ("team", "bwe", "runs")
    assert f"| {demo_study.name}/{study.best.folder} | {study.best.measures['pesq_nb']:.3f} (" in view["spec"]

    ids = [trial.wandb_id for trial in study.trials]
    selected = [[id for id in ids if id in json.dumps(grid["runSets"][0]["filters"])] for grid in grids(view)]
    assert selected == [[study.best.wandb_id], ids]

    (run,) = (demo_study / study.best.folder).glob("wandb/offline-run-*")
    summary = subprocess.run([sys.executable, "-m", "wandb", "leet", "summary", run], capture_output=True, check=True)
    named = set()
    for panel in (panel for grid in grids(view) for panel in grid["panelBankSectionConfig"]["panels"]):
        config = panel["config"]
        keys = [*config.get("metrics", []), *config.get("mediaKeys", [])]
        keys += [config[axis].removeprefix("summary:") for axis in ("xAxis", "yAxis", "targetKey") if axis in config]
        assert keys or panel["viewType"] == "Run Comparer"
        named.update(keys)
    assert {"val/pesq_nb", "train/loss_stft", "spectrograms/amr-4.75"} <= named
    assert named - json.loads(summary.stdout)["summary"].keys() == {"run:createdAt"}


def test_a_missing_project_is_named_and_not_created(demo_study, service, capsys):
    assert main(["report", str(demo_study), "--wandb", "team/typo"]) == 1
    assert "typo does not exist" in capsys.readouterr().err
    assert not {"upsertView", "CreateProject"} & set(service.operations)


@pytest.mark.parametrize(("variable", "value", "hint"), [("MODE", "offline", "unset"), ("API_KEY", "", "wandb login")])
def test_nothing_is_sent_when_offline_or_logged_out(demo_study, service, monkeypatch, capsys, variable, value, hint):
    monkeypatch.setenv(f"WANDB_{variable}", value)
    assert main(["report", str(demo_study), "--wandb", "team/bwe"]) == 1
    assert hint in capsys.readouterr().err and service.operations == []
