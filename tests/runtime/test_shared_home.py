"""Jobs that share a cache and a folder of outputs, on a file system whose locks are NFS's, absent or broken."""

import signal

import pytest
from support import INJECTOR, fault, result_of, save, table, warnings

LOCKS = ["nfs", "none", "broken"]


@pytest.mark.parametrize("locks", LOCKS)
@pytest.mark.parametrize(("calls", "at"), [("write", 3), ("rename", 2), ("rename", 4)])
def test_a_job_leaves_the_live_files_of_another_alone(hr, locks, calls, at):
    """Only the second job's machine has the trouble, so that the first has files in the cache."""
    job = [save(table(20_000), "data.csv"), "--where", "x > -2"]
    digest = hr.digest(*job, "--no-cache")
    first = hr.paused("train", *job, "--target", "y", calls=calls, path=hr.cache, at=at)
    folders = [hr.cache / "headrace-store/drafts", hr.cache / "headrace-store/jobs", *hr.cache.glob(".headrace-work-*")]
    live = [path for folder in folders for path in folder.iterdir()]
    other_machine = INJECTOR | {"FAULT_LOCKS": locks}
    hr.train(save(table(seed=1), "other.csv"), "--where", "x > 0", "-o", "other.hrm", env=other_machine)
    hr.run("cache", "clear", env=other_machine)
    survivors = [path for path in live if path.exists()]
    first.send_signal(signal.SIGCONT)
    assert result_of(first)["model"]["digest"] == digest
    assert live and survivors == live


def test_a_killed_jobs_files_are_swept_on_nfs(hr):
    nfs = INJECTOR | {"FAULT_LOCKS": "nfs"}
    command = ["train", save(table(20_000), "data.csv"), "--target", "y", "--where", "x > -2"]
    assert hr.run(*command, env=fault("kill", 3, "write", hr.cache) | nfs).returncode == -signal.SIGKILL
    patterns = [".headrace-work-*", "headrace-store/drafts/*", "headrace-store/jobs/*"]
    assert any(path for pattern in patterns for path in hr.cache.glob(pattern))
    assert hr.json(*command, env=nfs)["warnings"] == []
    assert not any(path for pattern in patterns for path in hr.cache.glob(pattern))


@pytest.mark.parametrize("locks", ["none", "broken"])
def test_outputs_are_written_where_there_are_no_locks(hr, locks):
    env = INJECTOR | {"FAULT_LOCKS": locks}
    data = save(table(), "data.csv")
    result = hr.train(data, "--where", "x > -2", "--report", "report.html", "--checkpoint-every", 0, env=env)
    hr.json("predict", "model.hrm", data, "-o", "scores.csv", env=env)
    assert "lock" in "".join(warnings(result).values())
    names = {"cache", "scratch", "data.csv", "model.hrm", "report.html", "scores.csv"}
    assert {path.name for path in hr.folder.iterdir()} == names
    assert result["model"]["digest"] == hr.digest(data, "--where", "x > -2")


def test_two_jobs_without_locks_each_write_a_whole_output(hr):
    no_locks = {"FAULT_LOCKS": "none"}
    data = save(table(), "data.csv")
    hr.train(data)
    command = ["predict", "model.hrm", data, "-o", hr.folder / "out/scores.csv"]
    (hr.folder / "out").mkdir()
    hr.json(*command)
    expected = (hr.folder / "out/scores.csv").read_text()
    first = hr.paused(*command, calls="sync", path=hr.folder / "out", at=1, env=no_locks)
    hr.json(*command, "--keep", "city", env=INJECTOR | no_locks)
    first.send_signal(signal.SIGCONT)
    result_of(first)
    assert (hr.folder / "out/scores.csv").read_text() == expected
