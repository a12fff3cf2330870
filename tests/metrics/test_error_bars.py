import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support import save, table

SCORES = {
    "auc": lambda rows: metrics.roc_auc_score(rows.y, rows.probability),
    "pr_auc": lambda rows: metrics.average_precision_score(rows.y, rows.probability),
    "log_loss": lambda rows: metrics.log_loss(rows.y, rows.probability),
    "accuracy": lambda rows: (rows.y == rows.prediction).mean(),
    "rmse": lambda rows: metrics.root_mean_squared_error(rows.y, rows.prediction),
    "mae": lambda rows: metrics.mean_absolute_error(rows.y, rows.prediction),
    "r2": lambda rows: metrics.r2_score(rows.y, rows.prediction),
}


def bootstrap(rows, name):
    return 1.96 * np.std([SCORES[name](rows.sample(frac=1, replace=True, random_state=seed)) for seed in range(150)])


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_they_match_a_bootstrap(hr, task):
    frame = table(6000)
    if task == "regression":
        frame["y"] = frame.x + np.random.default_rng(1).normal(size=6000)
    data, test = save(frame[:3000], "t.parquet"), save(frame[3000:].sort_values("y"), "test.parquet")
    result = hr.train(data, "--test", test)
    bars, rows = result["error_bars"], hr.predict(test, "--keep", "y")
    assert bars.keys() == result["metrics"].keys()
    for name in bars.keys() & SCORES.keys():
        assert bars[name] == pytest.approx(bootstrap(rows, name), rel=0.3), name
    assert hr.json("evaluate", "model.hrm", test, "--threads", 1)["error_bars"] == bars
    assert hr.json("inspect", "model.hrm")["error_bars"] == bars
    summary = hr.run("train", data, "--target", "y", "--test", test, "--report", "r.html").stdout
    assert all(f"± {bar:.4f}" in summary for bar in bars.values())
    assert (hr.folder / "r.html").read_text().count("(95%)") == len(bars)


def test_rows_that_share_the_splits_key_count_as_one(hr):
    frame = table(3000).assign(customer=range(3000))
    once = hr.train(save(frame, "t.parquet"), "--split-key", "customer")
    repeated = hr.train(save(frame.loc[frame.index.repeat(16)], "t.parquet"), "--split-key", "customer")
    assert repeated["error_bars"]["log_loss"] == pytest.approx(once["error_bars"]["log_loss"], rel=0.3)


def test_copies_of_a_row_count_as_one(hr):
    frame = table(1500)
    once = hr.train(save(frame, "t.parquet"))
    repeated = hr.train(save(frame.loc[frame.index.repeat(16)], "t.parquet"))
    assert repeated["error_bars"]["log_loss"] == pytest.approx(once["error_bars"]["log_loss"], rel=0.3)


def test_rows_of_one_day_count_together_under_a_split_by_time(hr):
    day = np.arange(12_000) // 60
    frame = table(12_000).assign(date=pd.Timestamp("2026-01-01") + pd.to_timedelta(day, "D"))
    frame["y"] = frame.x + np.random.default_rng(5).normal(size=200)[day]
    result = hr.train(save(frame, "t.parquet"))
    rows = hr.predict("t.parquet", "--keep", "y")[day >= 160]
    daily = (rows.y - rows.prediction).abs().groupby(day[day >= 160]).mean()
    assert result["error_bars"]["mae"] == pytest.approx(2.02 * daily.sem(), rel=0.35)


def test_a_score_that_one_row_decides_has_none(hr):
    test = table(200, seed=1).assign(y=(np.arange(200) == 0).astype(int))
    result = hr.train(save(table(), "t.parquet"), "--test", save(test, "test.parquet"))
    assert "auc" in result["metrics"] and "auc" not in result["error_bars"] and "log_loss" in result["error_bars"]


def test_a_rankings_bar_is_over_its_groups(hr):
    frame = table(4000).assign(query=np.arange(4000) // 20)
    result = hr.train(save(frame[:2000], "t.parquet"), "--group", "query", "--test", save(frame[2000:], "test.parquet"))
    groups = hr.predict("test.parquet", "--keep", "query,y").groupby("query")
    scores = [metrics.ndcg_score([rows.y], [rows.score], k=10) for _, rows in groups if rows.y.any()]
    assert result["error_bars"]["ndcg"] == pytest.approx(1.984 * np.std(scores, ddof=1) / len(scores) ** 0.5, rel=0.01)


def test_a_perfect_score_on_few_rows_is_not_called_certain(hr):
    frame = table(300).assign(x=lambda rows: rows.x + 20 * rows.y)
    result = hr.train(save(frame, "t.csv"), "--allow-leak")
    assert result["metrics"]["accuracy"] == 1 and result["error_bars"]["accuracy"] == 3 / result["rows"]["test"]
