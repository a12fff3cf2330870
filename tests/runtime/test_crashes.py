import itertools
import random
import shutil
import signal
import time
from pathlib import Path

import pytest
from support import fault, finish, save, save_parts, soaked, table, warnings, with_users

JOB = ["--epochs", 2, "--checkpoint-every", 0]


class Scene:
    """A small job whose output path holds an earlier model."""

    def __init__(self, hr):
        self.hr = hr
        hr.env["SOURCE_DATE_EPOCH"] = "1767225600"  # Every run of the job then writes the same bytes.
        self.model = hr.folder / "out/model.hrm"
        self.model.parent.mkdir()
        self.data = save_parts(table(6000), "data", 2, "csv")
        self.command = ["train", self.data, "--target", "y", *JOB, "-o", self.model]
        self.digest = hr.json(*self.command)["model"]["digest"]
        self.clean = self.model.read_bytes()
        hr.json(*self.command, "--seed", 1)
        self.earlier = self.model.read_bytes()

    def reset(self):
        shutil.rmtree(self.hr.cache)
        self.model.write_bytes(self.earlier)

    def check_recovery(self, *options):
        assert self.model.read_bytes() in (self.earlier, self.clean)
        assert self.hr.json(*self.command, *options)["model"]["digest"] == self.digest
        store = self.hr.cache / "headrace-store"
        folders = [store / "drafts", store / "jobs", self.hr.folder / "scratch", self.model.parent]
        assert [path for folder in folders for path in folder.iterdir()] == [self.model]
        assert list(self.hr.cache.iterdir()) == [store]


@pytest.mark.soak
def test_each_write_rename_and_sync_may_fail(hr):
    scene = Scene(hr)
    statuses = set()
    rng = random.Random(0)
    for at in (
        first + offset for first in itertools.count(1, 10) for offset in sorted(rng.sample(range(10), soaked(10)))
    ):
        scene.reset()
        done = hr.run(*scene.command, "--threads", 1, env=fault("fail", at, path=hr.folder))
        assert done.returncode in (0, 4), done.stderr
        assert scene.model.read_bytes() == (scene.clean if done.returncode == 0 else scene.earlier)
        statuses.add(done.returncode)
        scene.check_recovery()
        if "fault\n" not in done.stderr:
            break
    assert at > 50 and statuses == {0, 4}


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(4))
def test_a_run_may_be_killed_at_any_point(hr, seed):
    """The points are system calls, with a write torn, and moments in time."""
    scene = Scene(hr)
    rng = random.Random(seed)
    kills = 0
    while kills < soaked(50):
        scene.reset()
        if kills % 5:
            process = hr.start(
                *scene.command, env=fault("kill", rng.randrange(1, 130), "read,write,rename,sync", hr.folder)
            )
        else:
            process = hr.start(*scene.command)
            time.sleep(rng.uniform(0, 0.08))
            process.kill()
        kills += finish(process).returncode == -signal.SIGKILL
        scene.check_recovery(*rng.choice([[], ["--resume"]]))


LEARNERS = {"epochs": ["--epochs", 3], "finish": [], "early stopping": ["--cross", "user:*", "--param", "bits=19"]}


@pytest.mark.parametrize("options", LEARNERS.values(), ids=LEARNERS)
def test_a_killed_run_resumes_to_the_same_digest(hr, options):
    data = save_parts(with_users(table(250_000), 50_000), "data", 3)
    whole = hr.train(data, *options)
    command = ["train", data, "--target", "y", *options, "-o", hr.folder / "m.hrm", "--checkpoint-every", 0, "--resume"]
    for _ in range(2):
        assert hr.run(*command, env=fault("kill", 3, "rename", hr.folder / "m.hrm")).returncode == -signal.SIGKILL
    resumed = hr.json(*command, "--checkpoint-every", "1h", "--threads", 3)
    assert (resumed["model"]["digest"], resumed["passes"]) == (whole["model"]["digest"], whole["passes"])

    def reads(result):
        return result["cache"]["tiers"]["memory"]["hits"] + result["cache"]["tiers"]["memory"]["misses"]

    assert reads(resumed) < reads(whole)


def test_resuming_another_job_says_what_changed(hr):
    data = save(table(), "data.csv")
    command = ["train", data, "--target", "y", *JOB, "-o", hr.folder / "m.hrm", "--resume"]
    assert "no_checkpoint" in warnings(hr.json(*command))
    hr.run(*command, env=fault("kill", 2, "rename", hr.folder / "m.hrm"))
    assert "--seed" in hr.fails(2, *command, "--seed", 1)
    assert "split" in hr.fails(2, *command, "--split", 0.3)
    checkpoint = Path("m.hrm.checkpoint")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-1])
    assert "m.hrm.checkpoint" in hr.fails(3, *command)
    save(table(seed=1), data)
    assert "the data" in hr.fails(2, *command)


def test_ctrl_c_saves_a_checkpoint_and_leaves_the_earlier_model(hr):
    data = save(table(400_000), "data.parquet")
    digest = hr.digest(data, "--epochs", 2, "--seed", 1)
    hr.train(data, "--epochs", 1)
    earlier = Path("model.hrm").read_bytes()
    process = hr.paused("train", data, "--target", "y", "--epochs", 2, "--seed", 1, calls="read", path=hr.cache, at=200)
    process.send_signal(signal.SIGINT)
    process.send_signal(signal.SIGCONT)
    assert finish(process).returncode == 130
    assert Path("model.hrm").read_bytes() == earlier
    resumed = hr.train(data, "--epochs", 2, "--seed", 1, "--resume")
    assert (resumed["model"]["digest"], resumed["warnings"]) == (digest, [])


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failed_prediction_leaves_the_earlier_output(hr, name):
    hr.train(save(table(), "data.csv"))
    output = hr.folder / name
    output.write_text("earlier")
    for at in (1, 2):
        assert name in hr.fails(4, "predict", "model.hrm", "data.csv", "-o", output, env=fault("fail", at))
        assert output.read_text() == "earlier"
        assert not list(hr.folder.glob(".*"))
