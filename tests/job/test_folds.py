import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import linear_model, metrics
from support import save, save_parts, table


def amounts(rows=1500):

    return table(rows).assign(y=lambda frame: frame.x + np.random.default_rng(5).normal(size=rows))


def dated(days=120, rows=3000):
    frame = amounts(rows)
    return frame.assign(day=pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(rows) * days // rows, "D"))


def digests(result):
    return [fold["digest"] for fold in result["folds"]]


def test_folds_cover_the_training_rows_decode_nothing_and_leave_the_model_alone(hr):
    data = save_parts(table(4000), "data", 2)
    plain = hr.train(data)
    blocks = hr.entries("blocks")
    result = hr.train(data, "--folds", 4, "--report", "r.html")
    assert result["cache"]["files_built"] == 0 and hr.entries("blocks") == blocks
    for key in ("model", "metrics", "rows", "left_out", "reinterpreted", "warnings"):
        assert result[key] == plain[key]
    training = result["rows"]["train"]
    assert sum(fold["rows"] for fold in result["folds"]) == training
    assert all(fold["rows"] + fold["train_rows"] == training and fold["rows"] > 700 for fold in result["folds"])
    scores = [fold["metrics"]["auc"] for fold in result["folds"]]
    mean = result["fold_mean"]
    assert mean["metrics"]["auc"] == pytest.approx(np.mean(scores))
    assert mean["error_bars"]["auc"] == pytest.approx(stats.t.ppf(0.975, 3) * stats.sem(scores), rel=1e-3)
    summary = hr.run("train", data, "--target", "y", "--folds", 4).stdout
    assert all(f"{score:.4f}" in text for score in scores for text in (summary, (hr.folder / "r.html").read_text()))


@pytest.mark.parametrize("model", ["linear", "auto"])
def test_a_folds_own_rows_do_not_change_its_model_and_a_key_stays_in_one_fold(hr, model):
    frame = amounts(600).assign(customer=np.arange(600) % 60)
    options = ["--model", model, "--split-key", "customer", "--split", 0, "--folds", 3]
    before = hr.train(save(frame, "t.parquet"), *options)
    assert all(fold["rows"] % 10 == 0 for fold in before["folds"])
    own = frame.customer == 7
    changed = frame.assign(x=frame.x.mask(own, 1e4), city=frame.city.mask(own, "Pisa"), y=frame.y.mask(own, -9))
    after = hr.train(save(changed, "t.parquet"), *options)
    (same,) = np.flatnonzero(np.array(digests(before)) == digests(after))
    assert after["folds"][same]["metrics"]["rmse"] > 1.2 * before["folds"][same]["metrics"]["rmse"]


def test_stratified_folds_share_out_a_rare_class(hr):
    frame = table(1000).assign(y=np.arange(1000) % 50 == 0)
    folds = hr.train(save(frame, "t.parquet"), "--stratify", "--folds", 4)["folds"]
    assert [(fold["rows"], fold["baseline"]["pr_auc"]) for fold in folds] == [(200, pytest.approx(0.02))] * 4


def test_test_rows_take_no_part(hr):
    frame = amounts().assign(id=range(1500))
    options = ["--test-where", "id < 300", "--drop", "id", "--folds", 3]
    before = hr.train(save(frame, "t.parquet"), *options)
    after = hr.train(save(frame.assign(y=frame.y.mask(frame.id < 300, 50)), "t.parquet"), *options)
    assert after["folds"] == before["folds"]


def test_a_backtest_learns_from_the_past_up_to_the_gap_and_scores_as_scikit_learn_does(hr):
    frame = dated()[["day", "x", "y"]]
    frame["y"] += (np.arange(len(frame)) / 1500) ** 2
    data = save(frame.sample(frac=1, random_state=0), "t.parquet")
    options = ["--split-time", "day", "--drop", "day", "--split", 0, "--folds", 3, "--gap", "7d"]
    folds = hr.train(data, *options)["folds"]
    starts = [pd.Timestamp("2026-01-01") + pd.Timedelta(days=days) for days in (30, 60, 90, 120)]
    assert [pd.Timestamp(fold["from"]) for fold in folds] == starts[:3]
    for fold, start, end in zip(folds, starts, starts[1:], strict=False):
        past, own = frame[frame.day < start - pd.Timedelta(days=7)], frame[(frame.day >= start) & (frame.day < end)]
        assert (fold["train_rows"], fold["rows"]) == (len(past), len(own))
        predictions = linear_model.LinearRegression().fit(past[["x"]], past.y).predict(own[["x"]])
        assert fold["metrics"]["rmse"] == pytest.approx(metrics.root_mean_squared_error(own.y, predictions), rel=2e-3)


def test_a_cluster_cuts_the_same_folds(hr, cluster):
    data = save_parts(dated(), "data", 4)
    options = ["--epochs", 1, "--folds", 2, "--gap", "1d"]
    here, there = hr.train(data, *options), hr.train(data, *options, "--scheduler", cluster.address)
    for ours, theirs in zip(here["folds"], there["folds"], strict=True):
        assert all(ours[key] == theirs[key] for key in ("rows", "train_rows", "from"))
        assert theirs["baseline"] == pytest.approx(ours["baseline"])


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--gap", "7d"], 2, "Pass --folds 5 too"),
        (["--folds", 3, "--gap", "7d", "--split-random"], 2, "needs a split by time"),
        (["--folds", 3, "--gap", 7], 2, "with its unit"),
        (["--folds", 3, "--gap", "7d", "--split-time", "count"], 2, "That column has numbers"),
        (["--folds", 3, "--gap", "60d"], 3, "fold 1 of 3: no row is left to learn from"),
        (["--folds", 100], 3, 'too few values of "day"'),
        (["--folds", 10, "--split-key", "city", "--split", 0], 3, "it has no rows"),
    ],
)
def test_folds_that_cannot_be_cut_are_refused(hr, options, status, message):
    assert message in hr.fails(status, "train", save(dated(), "t.parquet"), "--target", "y", *options)
