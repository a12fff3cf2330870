import json

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, metrics
from support import save, save_parts, table, warnings, with_users


@pytest.mark.parametrize("name", ["adult", "flights_delay", "diamonds", "penguins", "letter"])
def test_defaults_match_an_in_memory_fit(hr, shared, name):
    spec = json.loads((shared / "references.json").read_text())[name]
    drop = ",".join(spec["drop"])
    result = hr.train(shared / spec["train"], "--test", shared / spec["test"], "--drop", drop, target=spec["target"])
    assert (result["task"], result.get("positive")) == (spec["task"], spec.get("positive"))
    assert result["rows"] == {"train": spec["train_rows"], "test": spec["test_rows"], "skipped": 0}
    assert result["baseline"][spec["metric"]] == pytest.approx(spec["constant"], abs=1e-3)
    score = result["metrics"][spec["metric"]]
    if spec["metric"] == "rmse":
        assert score <= spec["linear"] * 1.01
    else:
        assert (
            score
            >= spec["linear"] - {"auc": 0.005, "accuracy": 2 / 86 if name == "penguins" else 0.015}[spec["metric"]]
        )
    assert "leak" not in warnings(result)


@pytest.mark.parametrize("options", [["--epochs", "1"], [], ["--param", "bits=19", "--cross", "user:city"]])
def test_threads_budget_and_cache_never_change_the_model(hr, options):
    frame = with_users(table(300_000), 100_000)
    data = save_parts(frame.assign(w=frame["count"] / 7 + 0.1), "data", 3)
    settings = [
        [],
        [],
        ["--no-cache"],
        ["--threads", 1],
        ["--threads", 8],
        ["--memory", "256MiB"],
        ["--memory", "4GiB"],
    ]
    results = [hr.train(data, "--weight", "w", *options, *setting) for setting in settings]
    assert [result["cache"]["files_built"] for result in results] == [3, 0, 3, 0, 0, 0, 0]
    assert len({json.dumps([result["model"], result["metrics"]]) for result in results}) == 1
    assert results[0]["metrics"]["auc"] > 0.85
    assert hr.digest(data, "--weight", "w", *options, "--seed", 1) != results[0]["model"]["digest"]


@pytest.mark.parametrize("order", ["y", "x"], ids=["by label", "by time"])
@pytest.mark.parametrize(("rows", "files"), [(3000, 1), (400_000, 8)])
def test_sorted_rows_give_the_quality_of_shuffled_ones(hr, order, rows, files):
    frame = table(rows)
    test = save(table(50_000, seed=1), "test.parquet")
    losses = [
        hr.train(save_parts(data, name, files), "--epochs", 1, "--test", test)["metrics"]["log_loss"]
        for name, data in {"shuffled": frame, "sorted": frame.sort_values(order)}.items()
    ]
    assert losses[1] < losses[0] + (0.004 if rows < 10_000 else 0.0005)


def test_the_split_survives_other_files_orders_and_formats(hr):
    """The baseline's scores sum the test rows' labels, each its own, so equal scores mean equal sets."""
    frame = table(3000).assign(y=np.random.default_rng(0).integers(0, 10**6, 3000), big=lambda f: f["count"] + 2**30)
    other = frame.sample(frac=1, random_state=1)[frame.columns[::-1]].astype({"count": "float32"}).assign(empty=None)
    runs = [
        hr.train(save(frame, "one.parquet")),
        hr.train(save_parts(other, "csv", 4, "csv")),
        hr.train(save_parts(other, "parquet", 7), "--seed", 5, "--drop", "x"),
        hr.train("one.parquet", "--types", "count=string"),
    ]
    assert 500 < runs[0]["rows"]["test"] < 700
    for run in runs[1:]:
        assert run["rows"] == runs[0]["rows"]
        assert run["baseline"] == pytest.approx(runs[0]["baseline"], rel=1e-6)


def test_duplicates_stay_together_unless_rows_repeat_very_often(hr):
    frame = table(500)
    once = hr.train(save(frame, "once.csv"))["rows"]["test"]
    assert hr.train(save(pd.concat([frame] * 3), "thrice.csv"))["rows"]["test"] == 3 * once
    result = hr.train(save(table(5000)[["city", "y"]], "coarse.csv"))
    assert 900 < result["rows"]["test"] < 1100


def test_nothing_is_learned_from_test_rows(hr):
    frame = table(1000)

    def train_with(**cells):
        return hr.train(save(pd.concat([frame, frame.tail(1).assign(**cells)]), "data.parquet"))

    without = hr.train(save(frame, "data.parquet"))
    tries = [train_with(city=f"Atlantis {n}", x=1e30, gappy=-1e9, count=np.nan) for n in range(25)]
    held_out = [result for result in tries if result["rows"]["train"] == without["rows"]["train"]]
    assert 0 < len(held_out) < len(tries)
    for result in tries:
        assert (result["model"]["digest"] == without["model"]["digest"]) == (result in held_out)


@pytest.mark.parametrize("options", [[], ["--epochs", "4"], ["--cross", "*:*", "--param", "bits=20"]])
def test_every_training_row_contributes(hr, options):
    """Each value is in two rows, so about one value in a hundred is in validation rows alone."""
    value = np.arange(2000) // 2
    frame = pd.DataFrame({f"c{i}": np.char.add("v", value.astype(str)) for i in range(5)})
    result = hr.train(save(frame.assign(y=value % 2), "data.csv"), "--split", 0, *options)
    assert result["rows"]["train"] == 2000
    # A value that nothing was learned about would get about the base rate. Hashed crosses let a few values collide.
    probability = hr.predict("data.csv").probability
    assert (np.where(value % 2, probability, 1 - probability) > 0.52).mean() >= (0.997 if "--cross" in options else 1)


@pytest.mark.parametrize(
    ("rare", "common", "options", "positive"),
    [
        ("fraud", "legit", [], "fraud"),
        ("legit", "fraud", [], "fraud"),
        ("No", "Yes", [], "Yes"),
        ("FALSE", "TRUE", [], "TRUE"),
        ("-1", "1", [], "1"),
        ("fraud", "legit", ["--positive", "legit"], "legit"),
        ("0.0", "1.0", ["--positive", "0"], "0.0"),
    ],
)
def test_the_positive_label_is_stated_and_spelled_as_given(hr, rare, common, options, positive):
    frame = table()
    data = save(frame.assign(y=np.where(frame.y == 1, rare, common)), "data.csv")
    assert f'probability is that of "{positive}"' in hr.run("train", data, "--target", "y", *options).stdout
    hr.json("predict", "model.hrm", data, "-o", "out.csv")
    out = pd.read_csv("out.csv", dtype={"prediction": str})
    assert set(out.prediction) == {rare, common}
    assert ((out.prediction == positive) == (out.probability > 0.5)).all()
    assert metrics.roc_auc_score(frame.y == (positive == rare), out.probability) > 0.85


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_small_differences_between_large_numbers_are_learned(hr, ending):
    seconds = np.random.default_rng(0).integers(0, 3600, 5000)
    frame = pd.DataFrame({"at": 1_790_000_000 + seconds, "y": 1_790_000_000 + seconds / 60})
    assert hr.train(save(frame, f"data.{ending}"), "--split-random")["metrics"]["rmse"] < 0.02


def test_a_column_that_separates_the_classes_gets_a_leak_warning(hr):
    frame = table()
    blurred = frame.y + np.linspace(0.1, 0.5, len(frame))
    assert "leak" not in warnings(hr.train(save(frame, "clean.csv")))
    assert '"outcome"' in warnings(hr.train(save(frame.assign(outcome=blurred), "data.csv")))["leak"]


def test_a_copy_of_a_very_rare_label_is_an_error(hr):
    rows = np.arange(400_000)
    frame = pd.DataFrame({"x": rows / 7, "odd": rows % 2, "y": (rows % 20_000 == 7).astype(int)})
    data = save_parts(frame.assign(outcome=frame.y.map({0: "stay", 1: "go"})), "data", 4)
    assert hr.fails(3, "train", data, "--target", "y").startswith('column "outcome" only restates')


def dense(rows=4000):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (rows, 8))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    y = (rng.random(rows) < 1 / (1 + np.exp(-x[:, :3] @ [1.5, -1, 0.5]))).astype(int)
    return pd.DataFrame(x).add_prefix("x"), y, rng.uniform(0.1, 3, rows) * (1 + y)


@pytest.mark.parametrize(("penalty", "ratio"), [("l2", 0), ("l1", 1)])
@pytest.mark.parametrize(("options", "tolerance"), [([], 0.002), (["--epochs", "30"], 0.04)])
def test_penalties_and_weights_match_scikit_learn(hr, penalty, ratio, options, tolerance):
    x, y, weights = dense()
    hr.train(
        save(x.assign(y=y, w=weights), "data.parquet"),
        "--split",
        0,
        "--weight",
        "w",
        "--param",
        f"{penalty}=0.03",
        *options,
    )
    reference = linear_model.LogisticRegression(C=1 / (0.03 * weights.sum()), l1_ratio=ratio, solver="saga", tol=1e-7)
    wanted = reference.fit(x, y, sample_weight=weights).predict_proba(x)[:, 1]
    got = hr.predict("data.parquet").probability
    assert np.abs(got - wanted).max() < tolerance
    if penalty == "l1" and not options:
        assert (hr.predict(save(x.assign(x7=5.0), "moved.parquet")).probability == got).all()


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_scores_match_scikit_learn(hr, task):
    frame = table(6000).assign(w=lambda f: 1 + f["count"] % 3)
    frame["y"] = {"binary": frame.y, "multiclass": frame.y + (frame.gappy > 0), "regression": frame.y * 9 + frame.x}[
        task
    ]
    train, test = frame[:3000], frame[3000:]
    result = hr.train(save(train, "train.csv"), "--test", save(test, "test.parquet"), "--weight", "w", "--task", task)
    assert result["task"] == task
    assert hr.json("evaluate", "model.hrm", "test.parquet")["metrics"] == result["metrics"]
    out = hr.predict("test.parquet", "--all-probabilities")
    scorers = {
        "auc": (metrics.roc_auc_score, "probability"),
        "pr_auc": (metrics.average_precision_score, "probability"),
        "log_loss": (metrics.log_loss, [name for name in out if name.startswith("probability_")]),
        "accuracy": (metrics.accuracy_score, "prediction"),
        "rmse": (metrics.root_mean_squared_error, "prediction"),
        "mae": (metrics.mean_absolute_error, "prediction"),
        "r2": (metrics.r2_score, "prediction"),
    }
    if task != "regression":
        came_true = test.y.to_numpy() == (1 if task == "binary" else out.prediction)
        gaps = ((out.probability - came_true) * test.w.to_numpy()).groupby(out.probability // 0.1).sum()
        assert result["metrics"].pop("calibration_error") == pytest.approx(gaps.abs().sum() / test.w.sum(), abs=1e-6)
    assert len(result["metrics"]) == {"binary": 4, "multiclass": 2, "regression": 3}[task]
    for name, score in result["metrics"].items():
        scorer, columns = scorers[name]
        assert score == pytest.approx(scorer(test.y, out[columns], sample_weight=test.w), rel=1e-6), name


def test_heavy_tails_are_learned_on_either_scale(hr):
    rng = np.random.default_rng(0)
    amount = np.exp(rng.normal(5, 1.5, 20_000))
    for signal in (np.log(amount), amount / amount.std()):
        frame = pd.DataFrame({"amount": amount, "y": signal + rng.normal(0, 0.1, len(amount))})
        assert hr.train(save(frame, "data.parquet"))["metrics"]["mae"] < 0.1


def test_early_stopping_keeps_a_large_model_from_overfitting(hr):
    rng = np.random.default_rng(0)
    frame = table(120_000).assign(
        **{f"noise{i}": np.char.add("n", rng.integers(0, 40_000, 120_000).astype(str)) for i in range(3)}
    )
    data = save(frame, "data.parquet")
    stopped = hr.train(data)
    assert stopped["passes"] < 15
    assert stopped["metrics"]["log_loss"] < hr.train(data, "--epochs", 30)["metrics"]["log_loss"] - 0.01


def test_regression_follows_a_heavy_tail_to_its_end(hr):
    rng = np.random.default_rng(0)
    amount = np.exp(rng.normal(0, 2.5, 50_000))
    frame = pd.DataFrame({"amount": amount, "y": amount + rng.normal(size=len(amount))})
    assert hr.train(save(frame, "data.parquet"))["metrics"]["rmse"] < 1.05


def test_inputs_that_repeat_do_not_stop_training_early(hr):
    rng = np.random.default_rng(0)
    user = rng.zipf(1.15, 40_000) % 20_000
    label = np.where(rng.random(40_000) < 0.7, user % 30, rng.integers(0, 30, 40_000))
    frame = pd.DataFrame({"user": np.char.add("u", user.astype(str)), "y": np.char.add("k", label.astype(str))})
    job = [save(frame[:28_000], "train.parquet"), "--test", save(frame[28_000:], "test.parquet")]
    assert hr.train(*job)["metrics"]["log_loss"] < hr.train(*job, "--epochs", 30)["metrics"]["log_loss"]


def test_labels_too_large_for_a_float_are_never_merged(hr):
    frame = table().assign(y=lambda f: f.y + 1234567890123458782)
    assert "--types y=string" in hr.fails(3, "train", save(frame, "data.parquet"), "--target", "y")
    assert hr.train("data.parquet", "--types", "y=string")["classes"] == ["1234567890123458782", "1234567890123458783"]
