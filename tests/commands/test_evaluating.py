"""`evaluate`, `inspect` and `export`."""

from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve
from support import save, table, warnings, with_users


@pytest.mark.parametrize("target", ["y", "size"])
def test_detailed_scores_match_scikit_learn(hr, target):
    def frame_of(seed):
        frame = table(6000, seed)
        return frame.assign(size=pd.cut(frame.x + frame.y, [-9, -0.5, 1, 9], labels=["s", "m", "l"]).astype(str))

    save(frame_of(0), "train.csv")
    frame = frame_of(1)
    save(frame, "test.csv")
    hr.train("train.csv", "--drop", "size" if target == "y" else "y", target=target)
    result = hr.json("evaluate", "model.hrm", "test.csv")
    got = hr.predict("test.csv")
    truth, answers, labels = frame[target].astype(str), got.prediction.astype(str), result["classes"]
    assert result["confusion"] == metrics.confusion_matrix(truth, answers, labels=labels).tolist()
    commonest = [truth.mode()[0]] * len(truth)
    for key, wanted in (("per_class", answers), ("baseline", commonest)):
        scores = [result["per_class"][label].get(key, result["per_class"][label]) for label in labels]
        table_of = [[score[name] for score in scores] for name in ("precision", "recall", "f1", "rows")]
        np.testing.assert_allclose(
            table_of, metrics.precision_recall_fscore_support(truth, wanted, labels=labels, zero_division=0)
        )
    observed, predicted = calibration_curve(frame.y if target == "y" else truth == answers, got.probability, n_bins=10)
    np.testing.assert_allclose(
        [[item["observed"], item["predicted"]] for item in result["calibration"]], np.c_[observed, predicted], atol=1e-6
    )
    assert not result["warnings"]
    assert "true \\ predicted" in hr.run("evaluate", "model.hrm", "test.csv").stdout


@pytest.mark.parametrize("column", ["city", "count", "shop"])
def test_each_group_is_scored_beside_the_constant(hr, column):
    frame = table(6000, seed=1).assign(shop=["a", "b", None] * 2000)
    save(table(), "train.csv")
    save(frame, "test.csv")
    hr.train("train.csv")
    frame["p"] = hr.predict("test.csv").probability
    groups = hr.json("evaluate", "model.hrm", "test.csv", "--by", column)["groups"]
    wanted = list(frame.groupby(column, dropna=False))
    assert [group["value"] for group in groups] == [None if pd.isna(value) else str(value) for value, _ in wanted]
    for group, (_, rows) in zip(groups, wanted, strict=True):
        assert group["rows"] == len(rows) and group["baseline"]["auc"] == 0.5
        assert group["metrics"]["auc"] == pytest.approx(metrics.roc_auc_score(rows.y, rows.p))
        assert group["metrics"]["pr_auc"] == pytest.approx(metrics.average_precision_score(rows.y, rows.p))
        assert group["metrics"]["log_loss"] == pytest.approx(metrics.log_loss(rows.y, rows.p))
    assert "more than 1,000" in hr.fails(2, "evaluate", "model.hrm", "test.csv", "--by", "x")
    assert 'Did you mean "shop"' in hr.fails(2, "evaluate", "model.hrm", "test.csv", "--by", "shp")


@pytest.mark.parametrize(
    "split", [[], ["--stratify"], ["--split-key", "count"], ["--split-time", "id"], ["--test-where", "x > 1"]]
)
def test_rows_selects_a_side_of_the_models_split(hr, split):
    frame = table().assign(id=range(2000))
    save(frame, "t.csv")
    save(frame[::-1], "copy.parquet")
    trained = hr.train("t.csv", "--drop", "id", *split)
    for name in ("t.csv", "copy.parquet"):
        assert "--rows test" in warnings(hr.json("evaluate", "model.hrm", name))["scoring_training_rows"]
    again = split if "--test-where" in split else []
    if again:
        assert "--test-where 'x > 1'" in hr.fails(2, "evaluate", "model.hrm", "t.csv", "--rows", "test")
    result = hr.json("evaluate", "model.hrm", "copy.parquet", "--rows", "test", *again)
    assert result["metrics"] == pytest.approx(trained["metrics"]) and "scoring_training_rows" not in warnings(result)
    train, test = (hr.predict("t.csv", "--rows", side, "--keep", "id", *again).id for side in ("train", "test"))
    assert (len(train), len(test)) == (trained["rows"]["train"], trained["rows"]["test"])
    assert sorted([*train, *test]) == list(frame.id) and test.is_monotonic_increasing


@pytest.mark.parametrize("model", ["linear", "trees"])
def test_drift_and_a_useless_model_are_warned_of(hr, model):
    save(table(5000), "t.csv")
    assert not hr.train("t.csv", "--model", model)["warnings"]
    later = table(seed=1)
    for column, value in (("x", later.x + 2), ("city", "Pisa"), ("gappy", np.nan)):
        save(later.assign(**{column: value}), "later.csv")
        message = warnings(hr.json("evaluate", "model.hrm", "later.csv"))["drift"]
        assert message.count('"') == 2 and f'"{column}"' in message
    save(table(5000).assign(y=np.random.default_rng(3).integers(0, 2, 5000)), "noise.csv")
    assert "no_better_than_baseline" in warnings(hr.train("noise.csv", "--model", model))


@pytest.mark.parametrize("model", ["linear", "trees", "mlp"])
def test_inspect_says_what_a_model_is(hr, model):
    frame = table(8000)
    save(frame, "t.csv")
    trained = hr.train("t.csv", "--model", model, "--seed", 3, "--sql", "SELECT * FROM data", "--param", "l2=0.001")
    about = hr.json("inspect", "model.hrm")
    assert (about["model"], about["metrics"], about["baseline"]) == (
        trained["model"],
        trained["metrics"],
        trained["baseline"],
    )
    assert {feature["name"]: feature["type"] for feature in about["features"]} == trained["types"]
    assert list(about["importance"])[0] == "x" and list(about["importance"])[-1] == "gappy"
    assert sum(about["importance"].values()) == pytest.approx(1)
    assert about["options"] == {"seed": "3", "param l2": "0.001"} and about["sql"] == "SELECT * FROM data"
    assert about["data"]["rows"] == trained["rows"]["train"]
    assert "4 known values" in hr.run("inspect", "model.hrm").stdout
    fingerprints = []
    for rows in (frame, frame, frame[1:]):
        hr.train(save(rows, f"{len(fingerprints)}.csv"), "--epochs", 1)
        fingerprints.append(hr.json("inspect", "model.hrm")["data"]["fingerprint"])
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]


def mixed(seed):
    frame = table(3000, seed)
    rng = np.random.default_rng(seed)
    frame["amount"] = np.exp(rng.normal(size=3000) * 2 + frame.y).round(2)
    frame["when"] = pd.Timestamp("2023-06-01") + pd.to_timedelta(rng.integers(0, 4e7, 3000), "s")
    frame["level"] = frame.x * 30 + 100 + frame.when.dt.month * 5 + frame.when.dt.hour
    frame.loc[::50, "city"] = None
    return frame


@pytest.mark.parametrize(
    "options",
    [
        *(
            ["--model", model, *task]
            for model in ("linear", "trees", "mlp")
            for task in (["--target", "y", "--threshold", 0.3], ["--target", "city"], ["--target", "level"])
        ),
        ["--model", "kmeans"],
        ["--model", "pca", "--param", "components=3"],
    ],
)
def test_onnx_runtime_reproduces_the_exported_model(hr, options):
    save(mixed(0), "t.parquet")
    frame = mixed(1)
    frame.loc[:5, ["city", "x", "amount"]] = ["Pisa", np.nan, np.inf]
    frame.loc[6:9, "when"] = pd.NaT
    save(frame, "new.parquet")
    hr.json("train", "t.parquet", *options, "--epochs", 8)
    exported = hr.json("export", "model.hrm", "--format", "onnx", "-o", "m.onnx")
    frame["when"] = (frame.when - pd.Timestamp(0)).dt.total_seconds()
    feed = {
        name: frame[[name]].fillna("").to_numpy(object) if name == "city" else frame[[name]].to_numpy(float)
        for name in exported["inputs"]
    }
    got = onnxruntime.InferenceSession("m.onnx").run(exported["outputs"], feed)
    wanted = hr.predict("new.parquet")
    assert exported["outputs"] == list(wanted.columns)
    for name, values in zip(wanted, got, strict=True):
        if wanted[name].dtype == float:
            np.testing.assert_allclose(values[:, 0], wanted[name], rtol=1e-5, atol=1e-5)
        else:
            assert list(map(str, values[:, 0])) == list(map(str, wanted[name]))


def test_what_cannot_be_exported_is_said_plainly(hr):
    save(with_users(table(40_000), 200_000), "t.parquet")
    hr.train("t.parquet", "--epochs", 1, "--types", "user=text")
    assert "--drop user" in hr.fails(2, "export", "model.hrm", "--format", "onnx", "-o", "m.onnx")
    assert "only trees" in hr.fails(2, "export", "model.hrm", "--format", "xgboost", "-o", "m.json")
    hr.train("t.parquet", "--epochs", 1, "--drop", "user", "--cross", "city:x")
    assert "without --cross" in hr.fails(2, "export", "model.hrm", "--format", "onnx", "-o", "m.onnx")
    assert not list(Path().glob("m.*"))
