"""`compare`, and `train --replace-if-better`."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import log_loss, ndcg_score, root_mean_squared_error
from support import ROOT, save, table, warnings

import headrace

FIXTURES = ROOT / "tests/fixtures"


def row_losses(hr, model, data, frame):
    probability = hr.predict(data, model=model).probability.to_numpy()
    return -np.log(np.where(frame.y == 1, probability, 1 - probability))


@pytest.fixture
def pair(hr):
    """A model, one that lacks a column, and fresh rows."""
    save(table(5000), "train.parquet")
    hr.train("train.parquet", "-o", "full.hrm")
    hr.train("train.parquet", "-o", "less.hrm", "--drop", "city", "--model", "trees")
    frame = table(6000, seed=1)
    save(frame, "new.parquet")
    return frame


def test_the_interval_is_that_of_a_paired_test(hr, pair):
    status, result = hr.check("compare", "full.hrm", "less.hrm", "new.parquet")
    old, new = (row_losses(hr, model, "new.parquet", pair) for model in ("full.hrm", "less.hrm"))
    assert (status, result["verdict"]) == (5, "worse") and not result["warnings"]
    assert (result["old"]["log_loss"], result["new"]["log_loss"]) == pytest.approx((old.mean(), new.mean()))
    difference, expected = result["difference"], stats.ttest_rel(new, old).confidence_interval()
    assert difference["value"] == pytest.approx((new - old).mean())
    assert difference["high"] - difference["low"] == pytest.approx(expected.high - expected.low, rel=0.3)
    assert result["cache"]["files_built"] == 1

    status, reverse = hr.check("compare", "less.hrm", "full.hrm", "new.parquet", "--threads", 1, "--no-cache")
    assert (status, reverse["verdict"]) == (0, "better") and reverse["difference"]["high"] < 0
    assert hr.json("compare", "full.hrm", "full.hrm", "new.parquet")["verdict"] == "same"
    assert "worse than the old one" in hr.run("compare", "full.hrm", "less.hrm", "new.parquet").stdout


def test_groups_get_verdicts_of_their_own(hr, pair):
    _, result = hr.check("compare", "full.hrm", "less.hrm", "new.parquet", "--by", "city")
    old, new = (row_losses(hr, model, "new.parquet", pair) for model in ("full.hrm", "less.hrm"))
    groups = {group["value"]: group for group in result["groups"]}
    assert {city: group["difference"]["value"] for city, group in groups.items()} == pytest.approx(
        pd.Series(new - old).groupby(pair.city).mean().to_dict()
    )
    assert groups["Lima"]["verdict"] == "worse" and groups["Lima"]["rows"] == (pair.city == "Lima").sum()


def test_a_pipe_serves_both_models(hr, pair):
    with save(pair, "new.csv").open() as rows:
        piped = hr.check("compare", "full.hrm", "less.hrm", "-", stdin=rows)[1]
    assert piped["difference"] == hr.check("compare", "full.hrm", "less.hrm", "new.parquet")[1]["difference"]


def test_copies_of_a_row_add_no_evidence(hr, pair):
    def width(frame):
        difference = hr.check("compare", "less.hrm", "full.hrm", save(frame, "t.parquet"))[1]["difference"]
        return difference["high"] - difference["low"]

    assert width(pd.concat([pair[:600]] * 10)) == pytest.approx(width(pair[:600]))


def test_an_equally_good_model_is_seldom_worse_and_a_loss_of_two_percent_is_found(hr, monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(hr.cache))

    def rows(count, seed):
        rng = np.random.default_rng(seed)
        signal = rng.normal(size=count)
        views = {name: signal + 0.5 * rng.normal(size=count) for name in ("a", "b")}
        views["worse"] = views["a"] + 0.26 * rng.normal(size=count)
        return pd.DataFrame({**views, "y": rng.random(count) < 1 / (1 + np.exp(-2 * signal))})

    many = rows(400_000, 1000)
    models = {name: headrace.train(many[[name, "y"]], "y", model="linear", epochs=2) for name in ("a", "b", "worse")}
    losses = {name: log_loss(many.y, model.predict(many)["probability"]) for name, model in models.items()}
    assert losses["worse"] / losses["a"] == pytest.approx(1.02, abs=0.003)
    verdicts = {"b": [], "worse": []}
    for seed in range(200):
        trial = rows(20_000, seed)
        for name, found in verdicts.items():
            found.append(headrace.compare(models["a"], models[name], trial, no_cache=True).verdict)
    assert verdicts["b"].count("worse") <= 10 and verdicts["worse"].count("worse") >= 198


def test_models_of_different_losses_are_compared_by_rmse(hr):
    def sales(seed):
        frame = table(4000, seed)
        return frame.assign(y=np.random.default_rng(seed).poisson(np.exp(1 + frame.x)))

    save(sales(0), "train.parquet")
    hr.train("train.parquet", "--loss", "poisson", "-o", "old.hrm")
    hr.train("train.parquet", "--loss", "squared", "-o", "new.hrm")
    status, result = hr.check("compare", "old.hrm", "new.hrm", save(new := sales(1), "new.parquet"))
    old_rmse, new_rmse = (
        root_mean_squared_error(new.y, hr.predict("new.parquet", model=name).prediction)
        for name in ("old.hrm", "new.hrm")
    )
    assert status == 5 and result["difference"]["metric"] == "rmse"
    assert result["difference"]["value"] == pytest.approx(new_rmse - old_rmse, rel=1e-4)


def test_rankings_are_compared_by_their_groups(hr):
    def searches(seed):
        return table(4000, seed).assign(query=np.arange(4000) // 10)

    options = [save(searches(0), "train.parquet"), "--task", "ranking", "--group", "query"]
    hr.train(*options, "-o", "old.hrm")
    hr.train(*options, "-o", "new.hrm", "--drop", "x")
    status, result = hr.check("compare", "old.hrm", "new.hrm", save(new := searches(1), "new.parquet"))
    labels = new.y.to_numpy().reshape(-1, 10)
    relevant = labels.any(axis=1)
    old_ndcg, new_ndcg = (
        ndcg_score(labels[relevant], hr.predict("new.parquet", model=name).score.to_numpy().reshape(-1, 10)[relevant])
        for name in ("old.hrm", "new.hrm")
    )
    assert status == 5 and result["difference"]["value"] == pytest.approx(old_ndcg - new_ndcg, abs=1e-4)


def test_models_that_read_a_column_in_different_ways_each_get_their_own_reading(hr, pair):
    hr.train("train.parquet", "--types", "count=string", "-o", "text.hrm")
    result = hr.check("compare", "text.hrm", "full.hrm", "new.parquet")[1]
    assert result["old"] == hr.json("evaluate", "text.hrm", "new.parquet")["metrics"]
    held_out = hr.json("evaluate", "full.hrm", "train.parquet", "--rows", "test")
    trained = hr.check("train", "train.parquet", "--target", "y", "-o", "text.hrm", "--replace-if-better")[1]
    assert trained["comparison"]["new"] == held_out["metrics"]


def test_a_released_model_can_be_compared(hr):
    old, rows = FIXTURES / "v2-linear.hrm", FIXTURES / "v1-rows.jsonl"
    hr.train(rows, "--allow-leak", target=hr.json("inspect", old)["target"])
    result = hr.check("compare", old, "model.hrm", rows)[1]
    assert result["old"] == hr.json("evaluate", old, rows)["metrics"]


def test_what_cannot_be_compared_is_refused_and_training_rows_get_a_warning(hr, pair):
    hr.train("train.parquet", "-o", "other.hrm", target="x")
    assert 'predicts "y", and the new one "x"' in hr.fails(2, "compare", "full.hrm", "other.hrm", "new.parquet")
    message = hr.fails(2, "train", "train.parquet", "--target", "y", "-o", "other.hrm", "--replace-if-better")
    assert "leave out --replace-if-better" in message
    options = ["train", "train.parquet", "--target", "y", "--replace-if-better"]
    assert "there are none" in hr.fails(2, *options, "--split", 0)
    assert "scoring_training_rows" in warnings(hr.check("compare", "full.hrm", "less.hrm", "train.parquet")[1])
    assert not hr.check("compare", "full.hrm", "less.hrm", "train.parquet", "--rows", "test")[1]["warnings"]


def test_only_a_model_that_is_as_good_replaces_the_old_one(hr):
    command = ["train", save(table(8000), "t.parquet"), "--target", "y", "--replace-if-better", "-o", "m.hrm"]
    status, first = hr.check(*command, "--drop", "city")
    assert (status, first["replaced"]) == (0, True) and "comparison" not in first
    before = Path("m.hrm").read_bytes()
    status, worse = hr.check(*command, "--drop", "city,x", "--refit")
    assert (status, worse["replaced"], worse["comparison"]["verdict"]) == (5, False, "worse")
    assert Path("m.hrm").read_bytes() == before and not list(Path().glob("*.checkpoint*"))
    assert (worse["model"], worse["metrics"]) == (first["model"], first["metrics"])
    status, better = hr.check(*command)
    assert (status, better["replaced"]) == (0, True) and hr.json("inspect", "m.hrm")["model"] == better["model"]
    assert hr.check(*command, "--seed", 1)[1]["replaced"]


@pytest.mark.parametrize("is_dated", [False, True])
def test_a_model_that_has_learned_the_test_rows_does_not_win_by_that(hr, is_dated):
    frame = table(4000)
    if is_dated:
        frame["order_date"] = pd.date_range("2026-01-01", periods=len(frame), freq="h")
    command = ["train", save(frame, "t.parquet"), "--target", "y", "--model", "trees", "--param", "rounds=60"]
    command += ["--refit", "--replace-if-better"]
    first = hr.json(*command)
    again = hr.json(*command)
    assert again["replaced"] and not again["comparison"]["difference"]["paired"]
    assert again["comparison"]["old"] == first["metrics"]
    assert hr.check(*command, "--drop", "x")[0] == 5


def test_a_retrained_model_is_judged_on_the_rows_after_the_old_one(hr):
    frame = table(12_000).assign(order_date=pd.date_range("2026-01-01", periods=12_000, freq="10min").floor("D"))
    is_new = frame.order_date >= "2026-03-19"
    frame.loc[is_new, "y"] = frame.y[is_new].where(frame.index[is_new] % 4 > 0, 1 - frame.y[is_new])  # A harder week.
    command = ["train", "history", "--target", "y", "--model", "trees", "--refit", "--replace-if-better"]
    save(frame[~is_new], "history/old.parquet")
    hr.json(*command)
    save(frame[is_new], "history/new.parquet")
    old = hr.json("evaluate", "model.hrm", "history/new.parquet")["metrics"]
    result = hr.json(*command)
    assert result["replaced"] and result["comparison"]["difference"]["paired"] and result["comparison"]["old"] == old
    assert result["split"]["test_from"] == "2026-03-19" and result["refit"]["rows"] == len(frame)


def test_a_cluster_gives_the_same_difference(hr, cluster, pair):
    alone = headrace.compare("full.hrm", "less.hrm", "new.parquet")
    shared = headrace.compare("full.hrm", "less.hrm", "new.parquet", client=cluster.client)
    assert shared.verdict == "worse" and shared.difference.high == pytest.approx(alone.difference.high)
    shutil.copy("full.hrm", "live.hrm")
    options = {"model": "linear", "drop": "x", "output": "live.hrm", "replace_if_better": True}
    kept = headrace.train("train.parquet", "y", client=cluster.client, **options)
    assert not kept.report.replaced and kept.digest == alone.models.old.digest
