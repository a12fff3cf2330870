"""`--init` as a daily job uses it, and what a model records of where it came from."""

import datetime
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import save, table, warnings

import headrace

UPDATE = ["--init", "model.hrm", "-o", "model.hrm"]


def dated(rows, seed=0, start="2026-01-01", days=100):
    offsets = pd.to_timedelta(np.arange(rows) * days // rows, "D")
    return table(rows, seed).assign(order_date=pd.Timestamp(start) + offsets)


@pytest.mark.parametrize("model", ["linear", "trees", "auto"])
def test_a_month_of_daily_updates_does_no_harm_to_the_next(hr, shared, model, monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(hr.cache))
    about = json.loads((shared / "tables/index.json").read_text())["hotels"]
    parts = [pd.read_parquet(shared / f"tables/hotels/{side}.parquet") for side in ("train", "test")]
    rows = pd.concat(parts).drop(columns=about["drop"])
    month = rows.arrival_date.dt.strftime("%Y-%m")
    save(rows[month == "2017-06"], "june.parquet")
    history = save(rows[month < "2017-05"], "history.parquet")
    hr.train(history, "--model", model, "--split", 0, target="is_canceled")
    before = hr.json("evaluate", "model.hrm", "june.parquet")["metrics"]["log_loss"]
    days = [day for _, day in rows[month == "2017-05"].groupby("arrival_date")]
    replaced = [hr.json("train", save(day, "day.parquet"), *UPDATE)["replaced"] for day in days]
    assert len(replaced) == 31 and sum(replaced) >= 25
    assert hr.json("evaluate", "model.hrm", "june.parquet")["metrics"]["log_loss"] <= before


@pytest.mark.parametrize("model", ["linear", "mlp"])
def test_one_day_with_some_wrong_labels_moves_a_model_only_a_little(hr, model):
    hr.train(save(table(100_000), "old.parquet"), "--model", model, "--epochs", 1)
    day = table(200, seed=1)
    save(day.assign(y=day.y.where(day.index % 6 > 0, 1 - day.y)), "day.parquet")
    before = hr.predict("old.parquet").probability

    def move(*options):
        hr.json("train", "day.parquet", "--init", "model.hrm", "-o", "next.hrm", "--split", 0, *options)
        return (hr.predict("old.parquet", model="next.hrm").probability - before).abs().mean()

    assert 0 < move() < min(0.03, 0.4 * move("--full-step"))


BROKEN = {
    "inverted labels": (lambda rows: rows.assign(y=1 - rows.y), "labels"),
    "labels that are not filled in": (lambda rows: rows.assign(y=0), "labels"),
    "shuffled labels": (lambda rows: rows.assign(y=rows.y.to_numpy()[::-1]), "labels"),
    "another unit": (lambda rows: rows.assign(x=rows.x * 100), '"x"'),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_broken_rows_are_not_learned_from(hr, fault):
    first = hr.train(save(table(10_000), "old.parquet"))
    breaks, reason = BROKEN[fault]
    result = hr.json("train", save(breaks(table(1000, seed=1)), "new.parquet"), *UPDATE)
    assert not result["replaced"] and result["model"] == first["model"] and reason in result["kept_because"]
    assert hr.json("train", "new.parquet", *UPDATE, "--full-step")["replaced"]


def test_an_update_needs_the_models_weights(hr):
    hr.train(save(table().assign(w=2), "old.parquet"), "--weight", "w")
    assert 'no column "w"' in hr.fails(3, "train", save(table(seed=1), "new.parquet"), *UPDATE)


def test_daily_updates_learn_what_happens_late_in_the_day(hr):
    hr.train(save(dated(3000), "old.parquet"))
    day = table(1000, seed=1).assign(order_date=pd.date_range("2026-04-11", periods=1000, freq="86s"))
    day.loc[day.order_date.dt.hour >= 21, ["city", "y"]] = ["Pisa", 1]
    before = hr.predict(save(day, "day.parquet")).probability
    assert hr.json("train", "day.parquet", *UPDATE)["split"]["by"] == "random"
    assert (hr.predict("day.parquet").probability - before)[day.city == "Pisa"].mean() > 0.05


def test_a_worse_update_keeps_the_old_model(hr):
    first = hr.train(save(table(3000), "old.parquet"))
    new = table(6000, seed=1)
    options = [save(new.assign(y=1 - new.y), "new.parquet"), "--test", save(table(2000, seed=2), "test.parquet")]
    before = Path("model.hrm").read_bytes()
    result = hr.json("train", *options, *UPDATE)
    assert not result["replaced"] and Path("model.hrm").read_bytes() == before
    assert (
        result["comparison"]["old"] == result["metrics"] == hr.json("evaluate", "model.hrm", "test.parquet")["metrics"]
    )
    assert result["comparison"]["new"]["log_loss"] > result["metrics"]["log_loss"]
    assert "old model" in hr.run("train", *options, "--init", "model.hrm", "-o", "copy.hrm").stdout
    assert hr.json("inspect", "copy.hrm")["model"]["digest"] == first["model"]["digest"]
    assert hr.check("train", *options, *UPDATE, "--replace-if-better")[0] == 5


@pytest.mark.parametrize("model", ["linear", "trees", "kmeans"])
def test_the_same_rows_twice_change_nothing(hr, model):
    hr.train(save(table(2000), "old.parquet"), "--model", model, target=None if model == "kmeans" else "y")
    new = table(1000, seed=1)
    once = hr.json("train", save(new, "new.parquet"), *UPDATE)
    assert once["replaced"] and "rows_seen_before" not in warnings(once)
    before = Path("model.hrm").read_bytes()
    for again in ("new.parquet", "old.parquet", save(new.sample(frac=1, random_state=0), "shuffled.csv")):
        result = hr.json("train", again, *UPDATE)
        assert not result["replaced"] and "rows_seen_before" in warnings(result)
        assert Path("model.hrm").read_bytes() == before and result["model"] == once["model"]
    for option in (["--full-step"], ["--epochs", 2]):
        repeated = hr.json("train", "new.parquet", "--init", "model.hrm", "-o", "next.hrm", "--split", 0, *option)
        assert repeated["replaced"] and repeated["updates"] == 2


def test_partial_fit_learns_from_the_same_rows_again():
    frame = table(500)
    estimator = headrace.Classifier().partial_fit(frame[["x", "count"]], frame.y)
    first = estimator.model_.digest
    assert estimator.partial_fit(frame[["x", "count"]], frame.y).model_.digest != first


@pytest.mark.parametrize("where", [[], ["--where", "count < 40"]])
def test_a_growing_folder_gives_only_its_new_files(hr, where):
    hr.train(save(table(3000), "days/1.parquet").parent, *where)
    save(table(1000, seed=1), "days/2.parquet")
    alone = hr.json("train", "days/2.parquet", "--init", "model.hrm", "-o", "alone.hrm", *where)
    result = hr.json("train", "days", *UPDATE, *where)
    assert result["model"]["digest"] == alone["model"]["digest"] and "1.parquet" in warnings(result)["rows_seen_before"]
    assert not hr.json("train", "days", *UPDATE, *where)["replaced"]


def test_other_rows_of_a_known_file_are_new(hr):
    save(dated(4000), "all.parquet")
    hr.train("all.parquet", "--where", "order_date < '2026-03-01'")
    for day, is_new in (("2026-03-01", True), ("2026-03-02", True), ("2026-03-01", False)):
        result = hr.json("train", "all.parquet", "--where", f"order_date = '{day}'", "--split", 0, *UPDATE)
        assert result["replaced"] == is_new


@pytest.mark.parametrize("model", ["linear", "trees", "mlp", "auto"])
def test_one_small_day_is_enough_and_its_scores_replace_no_better_ones(hr, model):
    first = hr.train(save(dated(3000), "old.parquet"), "--model", model, "--split-time", "order_date")
    day = dated(40, 1, "2026-04-11", 1)
    for rows in (day, day[day.y == 0].assign(gappy=np.nan), day[:3]):
        hr.json("train", save(rows, "day.csv"), *UPDATE, "--split-time", "order_date")
    about = hr.json("inspect", "model.hrm")
    assert about["metrics"] == first["metrics"] and about["data"]["updates"] >= 2
    assert about["scored"] == {"rows": first["rows"]["test"], "updates_since": about["data"]["updates"]}
    assert about["last_update"]["dates"]["last"] == "2026-04-11" and about["origin"] == first["origin"]
    large = hr.json("train", save(dated(6000, 2, "2026-04-12"), "large.parquet"), *UPDATE)
    assert hr.json("inspect", "model.hrm")["metrics"] == large["metrics"]


def test_a_model_records_its_origin_outside_its_digest(hr):
    save(dated(2000), "my data/t.parquet")
    started = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
    first = hr.train("my data", "--drop", "gappy", "--where", "city <> 'Oslo'", "--threads", 1, "--refit")
    origin = hr.json("inspect", "model.hrm")["origin"]
    assert origin["paths"] == [str(hr.folder / "my data")]
    assert origin["dates"] == {"column": "order_date", "first": "2026-01-01", "last": "2026-04-10"}
    assert origin["split"] == first["split"] and origin["split"]["by"] == "time"
    assert started <= datetime.datetime.fromisoformat(origin["trained_at"]) <= datetime.datetime.now(datetime.UTC)
    Path("model.hrm").unlink()
    assert hr.json(*shlex.split(origin["command"])[1:])["model"] == first["model"]
    Path("my data").rename("elsewhere")
    assert hr.digest("elsewhere", "--drop", "gappy", "--where", "city <> 'Oslo'", "--refit") == first["model"]["digest"]


def test_the_report_leads_with_the_scores_and_the_origin(hr):
    hr.train(save(dated(500), "<b>.parquet"), "--report", "r.html")
    page = Path("r.html").read_text()
    places = [page.index(text) for text in ("class=figures", "headrace train", "Learning curve", "<details>", "Stages")]
    assert places == sorted(places) and "<b>.parquet" not in page
