"""Trees are the same with any resources, and after any interruption."""

import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import Headrace, fault, save, save_parts, table, warnings, with_users

# So many bins make each number 17 bytes of a binned row, so a table that is quick to learn outgrows the tight budget.
OPTIONS = ["--target", "y", "--model", "trees", "--param", "bins=4096,depth=3,rate=0.7"]
TIGHT = ["--memory", "112MiB", "--threads", 2]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A table that is taken in windows. It has a hashed category, a cross and gaps."""
    rng, rows = np.random.default_rng(0), 1_000_000
    frame = pd.DataFrame(rng.normal(size=(rows, 3)).astype("float32")).add_prefix("x")
    shop, item, user = (rng.integers(0, values, rows) for values in (30, 30, 6000))
    margin = rng.normal(size=(30, 30))[shop, item] + rng.normal(size=6000)[user] + frame.x0 + frame.x1.abs()
    for name, codes in {"shop": shop, "item": item, "user": user}.items():
        frame[name] = pd.Categorical.from_codes(codes, [f"{name}{code}" for code in range(codes.max() + 1)])
    frame = frame.assign(x1=frame.x1.mask(frame.x2 > 1), y=rng.random(rows) < expit(margin))
    return save_parts(frame, tmp_path_factory.mktemp("windows"), 6)


@pytest.fixture(scope="module")
def roomy(data, tmp_path_factory):
    """The result of a run on one thread, with a cold cache, that nothing disturbs."""
    folder = tmp_path_factory.mktemp("roomy")
    return Headrace(folder).json("train", data, *OPTIONS, "--threads", 1, "--memory", "2GiB", cwd=folder)


def binned_bytes(result):
    return result["memory"]["owners"]["binned rows"]


def test_threads_spilling_and_the_cache_change_no_bit(hr, data, roomy):
    assert "combination of categories" in roomy["model"]["size"] and roomy["metrics"]["auc"] > 0.8
    cold = hr.json("train", data, *OPTIONS, *TIGHT)
    warm = hr.json("train", data, *OPTIONS, "--threads", 4)
    assert (cold["cache"]["files_built"], warm["cache"]["files_built"]) == (6, 0)
    assert binned_bytes(cold) < 0.8 * binned_bytes(roomy) and cold["memory"]["peak_bytes"] < 112 << 20
    assert cold["model"] == warm["model"] == roomy["model"]
    assert cold["metrics"] == warm["metrics"] == roomy["metrics"]


def after_many_kills(hr, data, steps):
    """The model of a job that is killed after every few steps, so in each of its phases, and resumed."""
    kill = fault("kill", steps, "rename", hr.folder / "m.hrm.checkpoint")
    command = ["train", data, *OPTIONS, "-o", hr.folder / "m.hrm", "--resume", "--checkpoint-every", 0]
    for kills in range(20):
        done = hr.run(*command, "--threads", 1 + kills % 2, env=kill)
        if done.returncode != -signal.SIGKILL:
            break
    assert kills >= 4 and done.returncode == 0, done.stderr
    return hr.json("inspect", "m.hrm")["model"]


def test_a_killed_run_on_windows_resumes_to_the_same_model(hr, data, roomy):
    assert after_many_kills(hr, data, roomy["passes"] // 4)["digest"] == roomy["model"]["digest"]


def test_a_killed_run_on_a_small_table_resumes_to_the_same_model(hr):
    data = save(with_users(table(8000), 500), "t.parquet")
    whole = hr.json("train", data, *OPTIONS)
    assert after_many_kills(hr, data, whole["passes"])["digest"] == whole["model"]["digest"]


@pytest.mark.parametrize("stage", ["binning", "boosting"])
def test_a_full_disk_is_exit_code_4_and_loses_no_round(hr, data, roomy, stage):
    disk = hr.folder / "scratch"
    command = ["train", data, *OPTIONS, "--cache-dir", disk / "cache"]
    # This fills the cache, so that the next run writes only binned rows.
    hr.json("train", data, "--target", "y", "--epochs", 1, "--cache-dir", disk / "cache")
    earlier = Path("model.hrm").read_bytes()
    message = hr.fails(4, *command, *TIGHT, env=fault("full", 1 if stage == "binning" else 450, "write", disk))
    assert all(words in message for words in ("binned rows", "--cache-dir", "TMPDIR", "--memory"))
    assert Path("model.hrm").read_bytes() == earlier and [path.name for path in disk.iterdir()] == ["cache"]
    # With a larger budget, as it advises, the full disk does not matter.
    resumed = hr.json(*command, "--resume", "--memory", "256MiB", env=fault("full", 1, "write", disk))
    assert ("no_checkpoint" in warnings(resumed)) == (stage == "binning") and resumed["model"] == roomy["model"]
