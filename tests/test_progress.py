import os

import pytest

from lit_bwe import progress

VERSION_1 = {"cpu,cpuacct/cpu.cfs_period_us": "100000"}


@pytest.fixture(autouse=True)
def large_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(96), raising=False)
    monkeypatch.setattr(progress, "CGROUPS", tmp_path)
    monkeypatch.setattr(progress, "OWN_CGROUPS", tmp_path / "own")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 96),
        ({"own": "0::/", "cpu.max": "max 100000"}, 96),
        ({"own": "0::/", "cpu.max": "50000 100000"}, 1),
        ({"own": "0::/pod/app", "pod/cpu.max": "250000 100000", "pod/app/cpu.max": "max 100000"}, 3),
        ({"own": "3:cpuset:/\n2:cpu,cpuacct:/docker/1", "cpu,cpuacct/cpu.cfs_quota_us": "200000", **VERSION_1}, 2),
        ({"own": "2:cpu,cpuacct:/", "cpu,cpuacct/cpu.cfs_quota_us": "-1", **VERSION_1}, 96),
    ],
)
def test_cores_stay_within_a_containers_quota(files, expected, tmp_path):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert progress.cores() == expected


def test_cores_fit_a_process_pool_on_windows(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", "win32")
        count = progress.cores()
    assert count == 61
