"""Files that a release wrote open in this version. The fixtures were written by that release."""

import shutil
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT, warnings

FIXTURES = ROOT / "tests/fixtures"
ROWS = FIXTURES / "v1-rows.jsonl"
LINEAR_OPTIONS = (FIXTURES / "v1-options.txt").read_text().split()
LEARNERS = ["linear", "trees", "mlp", "kmeans", "pca"]


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_model_of_format_2_predicts_as_it_did(hr, learner):
    got = hr.predict(ROWS, model=FIXTURES / f"v2-{learner}.hrm")
    wanted = pd.read_csv(FIXTURES / "v2-predictions.csv")[learner]
    np.testing.assert_allclose(got.iloc[:, -1], wanted, atol=1e-5)
    assert hr.json("inspect", FIXTURES / f"v2-{learner}.hrm")["data"]["rows"] > 0


@pytest.mark.parametrize("learner", ["linear", "trees", "mlp", "kmeans"])
def test_a_model_of_format_2_can_be_continued(hr, learner):
    command = ["train", ROWS, "--init", FIXTURES / f"v2-{learner}.hrm", "--split", 0]
    assert not hr.json(*command)["replaced"]  # It was trained on that file.
    result = hr.json(*command, "--full-step")
    assert (result["model"]["kind"], result["updates"]) == (learner, 1)


@pytest.mark.parametrize("version", [1, 3])
def test_a_model_of_a_format_that_was_never_released_is_refused(hr, version):
    released = (FIXTURES / "v2-linear.hrm").read_bytes()
    Path("old.hrm").write_bytes(released[:8] + struct.pack("<I", version) + released[12:])
    assert "no release of headrace wrote" in hr.fails(3, "inspect", "old.hrm")


def resume(hr, learner, params):
    shutil.copy(FIXTURES / f"v1-{learner}.checkpoint", "model.hrm.checkpoint")
    command = ["--model", learner, "--param", params, "--resume"]
    assert "--seed" in hr.fails(2, "train", ROWS, "--target", "y", *command, "--seed", 1)
    result = hr.train(ROWS, *command)
    assert "no_checkpoint" not in warnings(result)
    return result


def test_a_networks_checkpoint_of_version_1_resumes(hr):
    resume(hr, "mlp", "hidden=4,embedding=2,precision=fp32")
    wanted = pd.read_csv(FIXTURES / "v2-predictions.csv").mlp
    np.testing.assert_allclose(hr.predict(ROWS).probability, wanted, atol=1e-3)


def test_a_checkpoint_of_version_1_keeps_its_trees_and_grows_the_rest(hr):
    """The release grew its trees with XGBoost, so the later ones differ."""
    released = pd.read_csv(FIXTURES / "v2-predictions.csv").trees
    assert resume(hr, "trees", "rounds=3")["model"]["size"].startswith("3 rounds")
    resumed = hr.predict(ROWS).probability
    hr.train(ROWS, "--model", "trees", "--param", "rounds=3")
    fresh = hr.predict(ROWS).probability
    assert (resumed - released).abs().mean() < 0.5 * (fresh - released).abs().mean()


def test_a_linear_checkpoint_of_version_1_resumes(hr):
    shutil.copy(FIXTURES / "v1.checkpoint", "model.hrm.checkpoint")
    assert "no_checkpoint" not in warnings(hr.train(ROWS, *LINEAR_OPTIONS, "--resume"))
    assert not Path("model.hrm.checkpoint").exists()
    wanted = pd.read_csv(FIXTURES / "v1-predictions.csv")
    assert np.allclose(hr.predict(ROWS).probability, wanted.probability, atol=1e-3)


def test_a_released_job_file_gives_the_model_of_its_options(hr):
    from_file = hr.json("train", "--config", FIXTURES / "v1-job.toml", "-o", "again.hrm")["model"]["digest"]
    assert from_file == hr.digest(ROWS, *LINEAR_OPTIONS)
