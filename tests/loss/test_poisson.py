"""--loss poisson, against scikit-learn."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance, root_mean_squared_error
from support import SIMULATED_GPU, save, save_parts

import headrace

POISSON = ["--loss", "poisson"]


def claims(rows=6000, seed=0, base=-1.0):
    """Counts, and the rates that they were drawn from."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.uniform(-2, 2, rows).round(3), "region": rng.choice(list("abcd"), rows)})
    rate = np.exp(base + 0.8 * frame.x + 0.7 * (frame.region == "b"))
    return frame.assign(y=rng.poisson(rate)), rate


def test_an_unpenalised_linear_fit_matches_scikit_learn(hr):
    frame = claims()[0].assign(w=np.random.default_rng(1).uniform(0.5, 2, 6000).round(2))
    result = hr.train(save(frame, "t.parquet"), *POISSON, "--split", 0, "--param", "l2=0", "--weight", "w")
    features = pd.get_dummies(frame[["x", "region"]], dtype=float)
    reference = PoissonRegressor(alpha=0, tol=1e-10, max_iter=1000).fit(features, frame.y, sample_weight=frame.w)
    assert result["task"] == "regression"
    np.testing.assert_allclose(hr.predict("t.parquet").prediction, reference.predict(features), rtol=5e-3)


@pytest.mark.parametrize("base", [-5.0, -1.0, 6.0], ids=["rare", "small", "large"])
@pytest.mark.parametrize("model", ["linear", "mlp", "auto"])
def test_counts_of_any_size_are_learned_and_scored(hr, model, base):
    training, (test, rate) = claims(30_000, 0, base)[0], claims(10_000, 1, base)
    save(test, "test.parquet")
    result = hr.train(save(training, "t.parquet"), *POISSON, "--model", model, "--test", "test.parquet")
    predicted = hr.predict("test.parquet").prediction
    deviance = mean_poisson_deviance(test.y, predicted)
    constant = mean_poisson_deviance(test.y, np.full(len(test), training.y.mean()))
    best = mean_poisson_deviance(test.y, rate)
    assert predicted.min() > 0 and constant - deviance > 0.8 * (constant - best)
    assert result["metrics"]["deviance"] == pytest.approx(deviance, rel=1e-4)
    assert result["baseline"]["deviance"] == pytest.approx(constant, rel=1e-4)
    assert result["metrics"]["rmse"] == pytest.approx(root_mean_squared_error(test.y, predicted), rel=1e-4)


def test_the_loss_goes_with_the_model_into_updates_and_exports(hr):
    frame = claims()[0]
    hr.train(save(frame, "t.parquet"), *POISSON)
    assert "deviance" in hr.train(save(claims(seed=1)[0], "new.parquet"), "--init", "model.hrm")["metrics"]
    assert "poisson" in hr.fails(2, "train", "new.parquet", "--init", "model.hrm", "--loss", "squared")
    assert hr.json("inspect", "model.hrm")["options"]["loss"] == "poisson"
    hr.json("export", "model.hrm", "-o", "m.onnx")
    feed = {"x": frame[["x"]].to_numpy(), "region": frame[["region"]].to_numpy(object)}
    exported = onnxruntime.InferenceSession("m.onnx").run(None, feed)[0]
    np.testing.assert_allclose(exported[:, 0], hr.predict("t.parquet").prediction, rtol=1e-5)


@pytest.mark.parametrize("model", ["linear", "mlp"])
def test_a_gpu_and_a_cluster_give_the_deviance_of_one_cpu(hr, cluster, model):
    command = [save_parts(claims(20_000)[0], "data", 4), *POISSON, "--model", model, "--epochs", 3]
    wanted = pytest.approx(hr.train(*command)["metrics"]["deviance"], rel=0.01)
    assert hr.train(*command, "--device", "cuda", env=SIMULATED_GPU)["metrics"]["deviance"] == wanted
    assert hr.train(*command, "--scheduler", cluster.address)["metrics"]["deviance"] == wanted


def test_the_estimator_takes_the_loss(hr):
    frame, rate = claims()
    estimator = headrace.Regressor(loss="poisson", cache_dir=hr.cache).fit(frame[["x", "region"]], frame.y)
    np.testing.assert_allclose(estimator.predict(frame[["x", "region"]]), rate, rtol=0.15)


def test_what_cannot_be_learned_is_explained(hr):
    frame = claims()[0]
    save(frame.assign(y=frame.y - 1), "negative.csv")
    message = hr.fails(3, "train", "negative.csv", "--target", "y", *POISSON)
    assert "negative.csv" in message and "no label below 0" in message and "-1" in message
    save(frame, "t.csv")
    assert "--loss" in hr.fails(2, "train", "t.csv", "--target", "region", *POISSON)
    assert "the same label, 0" in hr.fails(3, "train", save(frame.assign(y=0), "zero.csv"), "--target", "y", *POISSON)


@pytest.mark.parametrize("step", [1, 0.0001], ids=["counts", "many values"])
def test_a_negative_test_label_is_an_error(hr, step):
    frame = claims()[0]
    frame["y"] = frame.y + step * (frame.index % (2 if step == 1 else 5000))
    hr.train(save(frame, "t.parquet"), *POISSON)
    save(frame.assign(y=frame.y.mask(frame.index == 77, -2)), "test.parquet")
    assert "a row has -2" in hr.fails(3, "evaluate", "model.hrm", "test.parquet")
    assert "a row has -2" in hr.fails(3, "train", "t.parquet", "--target", "y", *POISSON, "--test", "test.parquet")


def test_the_default_penalty_keeps_rare_counts_from_being_overfitted(hr):
    def with_noise(seed):
        frame = claims(30_000, seed, base=-4.0)[0]
        return frame.assign(
            agent=np.char.add("a", np.random.default_rng(seed + 5).integers(0, 800, 30_000).astype(str))
        )

    options = [save(with_noise(0), "t.parquet"), *POISSON, "--test", save(with_noise(1), "test.parquet")]
    without_noise = hr.train(*options, "--drop", "agent")["metrics"]["deviance"]
    assert hr.train(*options)["metrics"]["deviance"] < 1.02 * without_noise
