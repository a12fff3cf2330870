"""The default split, leaks, and the warning about rows that a model has seen."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import left_out, save, table, warnings

ROWS = 2000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def days(start, offsets):
    return pd.Timestamp(start) + pd.to_timedelta(offsets, "D")


def dated(rng, rows=ROWS):
    return table(rows).assign(sold=days("2025-01-01", rng.integers(0, 365, rows)))


def test_dated_rows_are_split_as_by_split_time_in_any_order(hr, rng):
    frame = dated(rng)
    frame["joined"] = days("2015-01-01", rng.integers(0, 3000, ROWS))
    frame["refunded"] = days("2026-01-01", np.where(rng.random(ROWS) < 0.2, 5, np.nan))
    result = hr.train(save(frame, "t.csv"), "--model", "mlp")
    assert (result["split"]["by"], result["split"]["column"]) == ("time", "sold")
    assert result["rows"]["test"] == (frame.sold >= result["split"]["test_from"]).sum()
    assert result["model"]["digest"] == hr.digest("t.csv", "--model", "mlp", "--split-time", "sold")
    assert hr.train(save(frame.sort_values("y"), "sorted.csv"))["split"] == result["split"]
    assert hr.train("t.csv", "--split-random")["split"] == {"by": "random"}
    assert hr.train("t.csv", "--split-key", "count")["split"] == {"by": "key", "column": "count"}
    save(table(seed=1).assign(**frame[["sold", "joined", "refunded"]]), "test.csv")
    assert hr.train("t.csv", "--test", "test.csv")["split"] == {"by": "given", "column": "sold"}


def test_rows_without_a_time_are_still_learned_from(hr, rng):
    frame = dated(rng)
    frame.loc[::30, "sold"] = pd.NaT
    result = hr.train(save(frame, "t.csv"))
    assert (result["split"]["by"], result["rows"]["skipped"]) == ("time", 0)


@pytest.mark.parametrize("count", [1, 100])
def test_the_last_date_there_is_is_not_the_latest(hr, rng, count):
    frame = dated(rng).astype({"sold": str})
    frame.loc[: count - 1, "sold"] = "9999-12-31"
    result = hr.train(save(frame, "t.csv"))
    assert result["rows"]["test"] == frame.sold.between(result["split"]["test_from"], "2026").sum() > 350


def test_a_class_of_only_the_newest_rows_is_in_the_model(hr, rng):
    frame = dated(rng).assign(y=lambda f: np.where(f.sold > "2025-11-25", "new", f.y.map({0: "left", 1: "stayed"})))
    assert "new" in hr.train(save(frame, "t.csv"))["classes"]
    assert "new" in hr.train("t.csv", "--test-where", "sold > '2025-11-01'", "--refit")["classes"]


def test_test_rows_of_one_class_are_warned_of(hr, rng):
    frame = dated(rng)
    assert "one_test_class" not in warnings(hr.train(save(frame, "mixed.csv")))
    frame.loc[frame.sold > frame.sold.quantile(0.7), "y"] = 0
    assert "one_test_class" in warnings(hr.train(save(frame, "alike.csv")))


def test_a_test_file_of_training_rows_is_warned_of(hr):
    result = hr.train(save(table(), "a.csv"), "--test", save(table().sample(400, random_state=0), "b.csv"))
    assert "scoring_training_rows" in warnings(result)


@pytest.mark.parametrize("name", ["birth_date", "DOB", "d", "last_login"])
def test_a_birth_date_is_no_event_time(hr, rng, name):
    frame = table().assign(**{name: days("1945-01-01", rng.integers(0, 60 * 365, ROWS))})
    assert hr.train(save(frame, "t.csv"))["split"] == {"by": "random"}


def test_a_long_series_is_no_list_of_births(hr):
    frame = table(600).assign(d=pd.date_range("1950-01-01", periods=600, freq="MS"))
    assert hr.train(save(frame, "t.csv"))["split"]["by"] == "time"


@pytest.mark.parametrize("copies", [2, 12])
@pytest.mark.parametrize("number", [None, "n", "Unnamed: 0", "uuid", ""])
def test_copies_stay_together_whatever_number_they_carry(hr, rng, copies, number):
    frame = pd.DataFrame(rng.normal(size=(400, 5)), columns=list("abcde")).assign(y=rng.integers(0, 2, 400))
    frame = pd.concat([frame] * copies)
    if number is not None:
        frame.insert(0, number, [f"u{i}" for i in range(len(frame))] if number == "uuid" else range(len(frame)))
    hr.train(save(frame, "t.csv"))
    tested = hr.predict("t.csv", "--rows", "test", "--keep", "a").a.value_counts()
    assert set(tested) == {copies} and 50 < len(tested) < 110


def test_rows_that_are_bound_to_repeat_are_split_one_by_one(hr, rng):
    frame = pd.DataFrame({name: rng.choice(list("pqrs"), ROWS) for name in "abc"})
    hr.train(save(frame.assign(y=(frame.a < frame.b).astype(int)), "t.csv"))
    assert len(hr.predict("t.csv", "--rows", "train", "--keep", "a,b,c").drop_duplicates(list("abc"))) == 64


def test_a_row_that_most_rows_equal_is_split_too(hr, rng):
    frame = pd.DataFrame({"x": (rng.random(ROWS) < 0.3) * rng.normal(size=ROWS), "y": rng.normal(size=ROWS)})
    assert 330 < hr.train(save(frame, "t.csv"))["rows"]["test"] < 470


def test_the_rows_of_a_query_stay_together(hr, rng):
    lines = [f"{rng.integers(2)} qid:{row // 20} 1:{rng.random():.4f}" for row in range(ROWS)]
    Path("t.svm").write_text("\n".join(lines))
    result = hr.train("t.svm", target=None)
    assert result["split"] == {"by": "key", "column": "qid"}
    assert set(hr.predict("t.svm", "--rows", "test", "--keep", "qid").qid.value_counts()) == {20}
    assert left_out(hr.train(save(table().assign(qid=np.arange(ROWS) // 20), "t.csv"))) == {"qid"}


@pytest.mark.parametrize("query", [[], ["--sql", "SELECT * FROM data"]])
def test_a_test_file_is_never_trained_on(hr, query):
    save(table(600), "t/a.csv")
    save(table(500, seed=1), "t/holdout.csv")
    Path("link.csv").symlink_to("t/holdout.csv")
    for test in ("t/holdout.csv", "link.csv"):
        assert hr.train("t", "--test", test, *query)["rows"] == {"train": 600, "test": 500, "skipped": 0}
    assert hr.train("t", "--test", "t/holdout.csv", "--refit", *query)["refit"]["rows"] == 1100
    assert "none is left" in hr.fails(2, "train", "t", "--test", "t", "--target", "y", *query)
    shutil.copy("t/holdout.csv", "copy.csv")
    assert "same contents" in hr.fails(2, "train", "t", "--test", "copy.csv", "--target", "y", *query)


@pytest.mark.parametrize("split", [["--test-where", "part = 'test'"], []])
def test_no_test_row_moves_the_model(hr, rng, split):
    training = table(300).sample(4000, replace=True, random_state=0).assign(part="train", shop=np.arange(4000) % 7)
    digests = set()
    for changes in ({}, {"x": 0.5, "count": -999, "gappy": 1e18}, {"city": "OSLO", "shop": np.arange(1000), "y": 1}):
        frame = pd.concat([training, table(1000, seed=1).assign(part="test", shop=1).assign(**changes)])
        if not split:
            frame["sold"] = days("2025-01-01", np.arange(5000) // 10)
        digests.add(hr.digest(save(frame, "t.parquet"), "--model", "mlp", "--drop", "part", *split))
    assert len(digests) == 1


RESTATEMENTS = {
    "copy": lambda rng, y: y,
    "copy with gaps": lambda rng, y: y.where(rng.random(ROWS) > 0.01),
    "words": lambda rng, y: np.where(y, rng.choice(["left", "moved"], ROWS), "stayed"),
    "date": lambda rng, y: days("2025-01-01", np.where(y, rng.integers(0, 300, ROWS), np.nan)),
    "refund": lambda rng, y: y * rng.uniform(1, 100, ROWS),
}


@pytest.mark.parametrize("kind", RESTATEMENTS)
def test_a_column_that_restates_the_label_is_an_error(hr, rng, kind):
    frame = table()
    save(frame.assign(outcome=RESTATEMENTS[kind](rng, frame.y)), "t.csv")
    message = hr.fails(3, "train", "t.csv", "--target", "y")
    assert '"outcome"' in message and "--drop outcome" in message and "--allow-leak" in message
    assert "leak" not in warnings(hr.train("t.csv", "--drop", "outcome"))
    assert '"outcome"' in warnings(hr.train("t.csv", "--allow-leak"))["leak"]


def test_amounts_and_many_classes_can_be_restated_too(hr, rng):
    price, letter = rng.lognormal(size=ROWS), rng.integers(0, 26, ROWS)
    for y, other in ((price, 100 * price), (price, -np.log(price)), ([chr(65 + i) for i in letter], letter)):
        assert '"other"' in hr.fails(3, "train", save(table().assign(y=y, other=other), "t.csv"), "--target", "y")


def test_a_date_that_nearly_restates_the_label_gets_a_warning(hr, rng):
    frame = table()
    is_dated = (frame.y == 1) & (rng.random(ROWS) < 0.99)
    assert "leak" in warnings(hr.train(save(frame.assign(left=RESTATEMENTS["date"](rng, is_dated)), "t.csv")))


def test_a_loss_does_not_restate_a_gain(hr, rng):
    change = rng.normal(size=ROWS)
    assert "leak" not in warnings(hr.train(save(table().assign(y=change.clip(0), loss=-change.clip(max=0)), "t.csv")))


def test_an_honest_strong_column_trains(hr, rng):
    frame = table()
    nearly = np.where(rng.random(ROWS) < 0.005, 1 - frame.y, frame.y)
    for columns in ({"y": (frame.x > 0).astype(int)}, {"nearly": nearly}, {"y": frame.x + rng.normal(0, 0.005, ROWS)}):
        assert hr.train(save(frame.assign(**columns), "t.csv"))["features"] >= 4


DAILY = "(SELECT day, avg(y) AS rate FROM data GROUP BY day)"
MONTHLY = "(SELECT date_trunc('month', day) AS month, avg(y) AS rate FROM data GROUP BY ALL)"
QUERIES = {
    "SELECT *, avg(y) OVER (PARTITION BY shop) AS rate FROM data": "error",
    "SELECT *, avg(y) OVER (ORDER BY day) AS rate FROM data": "error",
    "SELECT *, lag(y) OVER (ORDER BY day) AS rate FROM data": "error",
    "SELECT *, lag(y) OVER (ORDER BY day, x) AS rate FROM data": "error",
    "SELECT *, lead(y) OVER (PARTITION BY shop ORDER BY day) AS rate FROM data": "error",
    "SELECT *, avg(y) OVER (ORDER BY day ROWS BETWEEN 5 PRECEDING AND 1 PRECEDING) AS rate FROM data": "error",
    f"SELECT * FROM data JOIN {DAILY} USING (day)": "error",
    f"SELECT d.*, h.rate FROM data d ASOF JOIN {DAILY} h ON d.day >= h.day": "error",
    "SELECT *, (SELECT avg(y) FROM data h WHERE h.day <= d.day) AS rate FROM data d": "error",
    f"SELECT d.*, h.rate FROM data d ASOF JOIN {MONTHLY} h ON d.day > h.month": "error",
    "SELECT *, avg(y) OVER (ORDER BY day RANGE BETWEEN INTERVAL 7 DAY PRECEDING AND INTERVAL 0 DAY PRECEDING) AS rate "
    "FROM data": "error",
    f"SELECT d.*, h.rate FROM data d ASOF JOIN {MONTHLY} h ON date_trunc('month', d.day) > h.month": "sound",
    "SELECT *, avg(y) OVER (ORDER BY x RANGE BETWEEN 1 PRECEDING AND 0.01 PRECEDING) AS rate FROM data": "warning",
    "SELECT *, lag(y) OVER (PARTITION BY shop ORDER BY day) AS rate FROM data": "sound",
    "SELECT *, avg(y) OVER (ORDER BY day GROUPS BETWEEN 5 PRECEDING AND 1 PRECEDING) AS rate FROM data": "sound",
    "SELECT *, avg(y) OVER (ORDER BY day RANGE UNBOUNDED PRECEDING EXCLUDE GROUP) AS rate FROM data": "sound",
    f"SELECT d.*, h.rate FROM data d ASOF LEFT JOIN {DAILY} h ON d.day > h.day": "sound",
    f"WITH h AS {DAILY} SELECT d.*, h.rate FROM data d ASOF LEFT JOIN h ON h.day < d.day": "sound",
    "SELECT *, (SELECT avg(y) FROM data h WHERE h.day < d.day) AS rate FROM data d": "sound",
    f"SELECT * FROM data JOIN (SELECT day, lag(rate) OVER (ORDER BY day) AS last FROM {DAILY}) USING (day)": "sound",
    f"SELECT d.*, h.rate FROM data d LEFT JOIN {DAILY} h ON d.day = h.day + INTERVAL 1 DAY": "warning",
    "SELECT * FROM data JOIN (SELECT shop, avg(y) AS rate FROM history GROUP BY shop) USING (shop)": "warning",
}


def shops_by_day(rng):
    row = np.arange(ROWS)
    return pd.DataFrame(
        {
            "day": days("2025-01-01", row // 20),
            "shop": row % 20,
            "x": rng.normal(size=ROWS),
            "y": rng.integers(0, 2, ROWS),
        }
    )


@pytest.mark.parametrize("query", QUERIES)
def test_a_query_may_see_only_earlier_labels(hr, rng, query):
    save(shops_by_day(rng), "t.parquet")
    options = ["t.parquet", "--table", f"history={save(shops_by_day(rng), 'h.parquet')}", "--sql", query, "--epochs", 1]
    if QUERIES[query] != "error":
        assert ("target_leak" in warnings(hr.train(*options))) == (QUERIES[query] == "warning")
        return
    for _ in ("cold", "warm"):
        assert "--allow-leak" in hr.fails(2, "train", *options, "--target", "y")
    assert "target_leak" in warnings(hr.train(*options, "--allow-leak"))
    assert "target_leak" not in warnings(hr.train(*options, "--drop", "rate"))


def test_earlier_labels_leak_where_they_are_those_of_test_rows(hr, rng):
    save(shops_by_day(rng), "t.parquet")
    options = ["t.parquet", "--sql", "SELECT *, lag(y) OVER (PARTITION BY shop ORDER BY day) AS last FROM data"]
    assert "test rows" in hr.fails(2, "train", *options, "--target", "y", "--split-random")
    assert "target_leak" not in warnings(hr.train(*options, "--split-key", "shop"))


def test_training_rows_are_known_by_rows_and_not_by_files(hr, rng):
    save(dated(rng, 20_000), "t.parquet")
    hr.train("t.parquet", "--where", "sold < '2025-11-01'", "-o", "first.hrm")
    for where, is_seen in (("sold >= '2025-12-01'", False), ("sold < '2025-02-01'", True)):
        for rows in (["--where", where], ["--sql", f"SELECT * FROM data WHERE {where}"]):
            assert (
                "scoring_training_rows" in warnings(hr.json("evaluate", "first.hrm", "t.parquet", *rows))
            ) == is_seen
            updated = hr.json("train", "t.parquet", "--init", "first.hrm", *rows)
            assert ("rows_seen_before" in warnings(updated)) == is_seen
