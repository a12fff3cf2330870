"""What scripts/release_fixtures.py stored with a release opens, whole, in this version.

A manifest records what that release got from each file. Learners may be tuned, so training need not repeat it exactly.
"""

import json
import pickle
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, warnings

FIXTURES = ROOT / "tests/fixtures"
MANIFESTS = {
    path.name.removesuffix("-manifest.json"): json.loads(path.read_text())
    for path in sorted(FIXTURES.glob("*-manifest.json"))
}


class StoredModel:
    def __init__(self, release, name):
        self.name = f"{release}-{name}"
        self.recorded = MANIFESTS[release]["models"][name]
        self.kind = self.recorded["inspected"]["model"]["kind"]
        self.path = FIXTURES / f"{self.name}.hrm"
        self.rows, self.new_rows = (FIXTURES / f"{release}-{rows}.parquet" for rows in ("rows", "new-rows"))


MODELS = [StoredModel(release, name) for release, manifest in MANIFESTS.items() for name in manifest["models"]]


def for_each_model(condition=lambda model: True):
    return pytest.mark.parametrize(
        "model", [pytest.param(model, id=model.name) for model in MODELS if condition(model)]
    )


def assert_holds(got, recorded, place="the result"):
    """A later version may add keys, at any depth."""
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            assert key in got, f"{place} lacks {key}"
            assert_holds(got[key], value, f"{place}/{key}")
    elif isinstance(recorded, list):
        assert len(got) == len(recorded), place
        for index, value in enumerate(recorded):
            assert_holds(got[index], value, f"{place}/{index}")
    else:
        assert got == (pytest.approx(recorded, rel=1e-5, abs=1e-9) if isinstance(recorded, float) else recorded), place


@pytest.mark.parametrize("release", MANIFESTS)
def test_a_release_stored_a_model_and_a_checkpoint_of_each_learner(release):
    models = [StoredModel(release, name) for name in MANIFESTS[release]["models"]]
    kinds = {model.kind for model in models if model.recorded["has_checkpoint"]}
    assert kinds >= {"auto", "linear", "trees", "mlp", "kmeans", "pca"}


@for_each_model()
def test_a_stored_model_gives_the_same_predictions_intervals_and_contributions(hr, model):
    hr.json("predict", model.path, model.new_rows, *model.recorded["predict"], "-o", "got.csv")
    wanted = pd.read_csv(FIXTURES / f"{model.name}-predictions.csv")
    pd.testing.assert_frame_equal(pd.read_csv("got.csv")[wanted.columns], wanted, rtol=1e-5, atol=1e-5)


@for_each_model()
def test_a_stored_model_keeps_its_record(hr, model):
    assert_holds(hr.json("inspect", model.path, *model.recorded["inspect"]), model.recorded["inspected"])


@for_each_model()
def test_a_stored_model_keeps_its_drift_profile(hr, model):
    rows = pd.read_parquet(model.rows)
    rows.assign(price=rows.price * 100, plan="Basic").to_parquet("changed.parquet")
    status, result = hr.check("drift", model.path, "changed.parquet")
    inputs = {feature["name"] for feature in model.recorded["inspected"]["features"]}
    assert status == 5
    assert {column["name"] for column in result["columns"] if column["drifted"]} == inputs & {"price", "plan"}


@for_each_model(lambda model: model.recorded["has_onnx"])
def test_a_stored_model_can_be_exported(hr, model):
    inputs = hr.json("export", model.path, "--format", "onnx", "-o", "model.onnx")["inputs"]
    assert set(inputs) >= {feature["name"] for feature in model.recorded["inspected"]["features"]}


@for_each_model(lambda model: model.kind != "pca")
def test_a_stored_model_can_be_updated(hr, model):
    result = hr.json("train", model.rows, "--init", model.path, "--full-step", "--split", 0)
    updates = model.recorded["inspected"]["data"]["updates"]
    assert (result["model"]["kind"], result["updates"]) == (model.kind, updates + 1)


@for_each_model(lambda model: model.recorded["has_checkpoint"])
def test_a_stored_checkpoint_resumes(hr, model):
    command = ["train", model.rows, *model.recorded["train"], "--resume"]
    stored, checkpoint = FIXTURES / f"{model.name}.checkpoint", Path("model.hrm.checkpoint")
    # Only a job that reads the saved state can notice that some of it is gone.
    checkpoint.write_bytes(stored.read_bytes()[:-1])
    assert "cannot resume" in hr.fails(3, *command)

    shutil.copy(stored, checkpoint)
    result, uninterrupted = hr.json(*command), model.recorded["trained"]
    assert "no_checkpoint" not in warnings(result) and not checkpoint.exists()
    assert_holds(result["rows"], uninterrupted["rows"])
    losses = {"log_loss", "rmse", "inertia", "explained_variance"} & uninterrupted["metrics"].keys()
    assert losses
    for loss in losses:
        assert result["metrics"][loss] == pytest.approx(uninterrupted["metrics"][loss], rel=0.25)


@pytest.mark.parametrize("release", MANIFESTS)
def test_a_pickled_model_predicts_as_it_did_and_keeps_its_report(hr, release):
    model = pickle.loads((FIXTURES / f"{release}-model.pickle").read_bytes())
    recorded = MANIFESTS[release]["pickles"]
    got = model.predict(FIXTURES / f"{release}-new-rows.parquet", no_cache=True)["probability"].to_pylist()
    assert got == pytest.approx(recorded["model"], abs=1e-5)
    assert model.metrics.auc == model.inspect().metrics.auc == recorded["auc"]


@pytest.mark.parametrize("release", MANIFESTS)
def test_a_pickled_estimator_predicts_as_it_did(hr, release):
    estimator = pickle.loads((FIXTURES / f"{release}-estimator.pickle").read_bytes())
    rows = pd.read_parquet(FIXTURES / f"{release}-new-rows.parquet")[estimator.feature_names_in_]
    assert estimator.predict_proba(rows)[:, 1] == pytest.approx(MANIFESTS[release]["pickles"]["estimator"], abs=1e-5)
    assert estimator.get_params()["model"] == "linear"


@pytest.mark.parametrize("release", MANIFESTS)
def test_a_stored_job_file_means_the_same_job(hr, release):
    assert_holds(hr.json("train", "--config", FIXTURES / f"{release}-job.toml"), MANIFESTS[release]["job"])
