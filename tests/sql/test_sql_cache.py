"""When a query's result is reused, and when it is rebuilt."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from querying import JOIN, cities, frame_of, rows
from support import save, save_parts, table


def flights(shared, folder=None):
    source = shared / "nycflights13"
    tables = {"flights": folder or source / "flights", "weather": source / "weather.csv", "planes": "planes.csv"}
    shutil.copy(source / "planes.csv", "planes.csv")
    options = [word for name, path in tables.items() for word in ("--table", f"{name}={path}")]
    return ["train", *options, "--target", "late", "--drop", "month,day", "--test-where", "month >= 10"]


def test_the_flights_job_matches_its_references_and_rebuilds_only_for_a_change(hr, shared):
    expected = json.loads((shared / "nycflights13/expected.json").read_text())
    reference = json.loads((shared / "references.json").read_text())["flights_delay"]
    query = (shared / "nycflights13/delay.sql").read_text()
    command = flights(shared)
    first = hr.json(*command, "--sql", f"@{shared}/nycflights13/delay.sql")
    assert first["query"]["rows"] == expected["rows"]
    assert first["rows"] == {"train": reference["train_rows"], "test": reference["test_rows"], "skipped": 0}
    # The reference takes every whole number for an amount.
    amounts = ",".join(f"{name}=int" for name, kind in first["types"].items() if kind == "int")
    plain = hr.json(*command, "--sql", query, "--types", amounts, "--cache-dir", "plain")["metrics"]["auc"]
    assert abs(plain - reference["linear"]) < 0.005
    assert first["metrics"]["auc"] > plain
    assert [join["table"] for join in first["joins"]] == list(expected["joins"])
    for join in first["joins"]:
        wanted = expected["joins"][join["table"]]
        assert (join["keys"], join["matched_rows"]) == (wanted["keys"], wanted["matched_rows"])
        assert round(join["match_rate"], 4) == wanted["match_rate"]
        assert (join["duplicate_keys"], join["added_rows"]) == (len(wanted["duplicate_keys"]), 0)
    assert (first["query"]["cached"], first["query"]["reason"]) == ("whole", "it has ORDER BY")
    assert all('"temp"' in warning["message"] for warning in first["warnings"])  # Autumn is colder.

    reformatted = " ".join(line for line in query.splitlines() if not line.startswith("--")).replace("SELECT", "select")
    second = hr.json(*command, "--sql", reformatted + "; -- the end")
    assert (second["cache"]["files_built"], second["query"]["results_built"]) == (0, 0)
    assert (second["model"], second["joins"]) == (first["model"], first["joins"])

    Path("planes.csv").write_text(Path("planes.csv").read_text().replace(",55,", ",56,"))
    third = hr.json(*command, "--sql", query)
    assert third["cache"]["reasons"] == ["the query's result: planes.csv: contents changed"]
    assert third["model"]["digest"] != first["model"]["digest"]


def test_adding_december_builds_one_file(hr, shared):
    query = (shared / "nycflights13/delay.sql").read_text().split("ORDER BY")[0]
    shutil.copytree(shared / "nycflights13/flights", "months")
    os.rename("months/2013-12.parquet", "december.parquet")
    command = [*flights(shared, "months"), "--sql", query, "--epochs", 1]
    assert hr.json(*command)["cache"]["files_built"] == 11
    os.rename("december.parquet", "months/2013-12.parquet")
    result = hr.json(*command)
    assert (result["cache"]["files_built"], result["cache"]["files_reused"]) == (1, 11)
    assert result["query"] == {"rows": 327346, "cached": "per_file", "results_built": 1, "results_reused": 11}
    assert [join["matched_rows"] for join in result["joins"]] == [325819, 279017]
    assert result["model"]["digest"] == hr.json(*command, "--no-cache", "--threads", 1)["model"]["digest"]


def test_editing_a_lookup_table_rebuilds_what_depends_on_it(hr):
    save_parts(table(), "parts", 3)
    first = hr.train("parts", "--sql", JOIN, *cities())
    second = hr.train("parts", "--sql", JOIN, *cities(size=4))
    assert second["cache"]["reasons"] == [f"part-000{i}.parquet: cities.csv: contents changed" for i in range(3)]
    assert (
        first["model"]["digest"]
        != second["model"]["digest"]
        == hr.digest("parts", "--sql", JOIN, *cities(4), "--no-cache")
    )


@pytest.mark.parametrize(
    "source", ["'n.csv'", "read_csv('n.csv')", "read_csv(['n*.csv'])", "read_csv('n' || '.csv')", "n.csv"]
)
def test_a_file_named_inside_a_query_is_never_stale(hr, source):
    for value in (1, 2):
        Path("n.csv").write_text(f"a,b\n{value},x\n")
        os.utime("n.csv", (0, 0))
        assert rows(hr, f"SELECT sum(a) AS total FROM {source}") == [{"total": value}]
    tracked = "||" not in source and source != "n.csv"
    assert hr.json("sql", f"SELECT sum(a) AS total FROM {source}")["cache"]["files_reused"] == tracked


@pytest.mark.parametrize("value", ["random()", "now()", "current_timestamp", "uuid()", "ago(INTERVAL 1 DAY)"])
def test_a_volatile_result_is_never_reused(hr, value):
    save(table(20), "t.csv")
    results = [hr.json("sql", f"SELECT max({value}) AS v FROM data", "t.csv") for _ in range(2)]
    assert results[0]["data"] != results[1]["data"]
    assert results[1]["query"]["cached"] == "no" and "it calls" in results[1]["query"]["reason"]
    assert not hr.entries("result")


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("SELECT x, y FROM data WHERE count > 3", None),
        ("WITH d AS (SELECT * FROM data) SELECT x, y, size FROM cities JOIN d USING (city)", None),
        ("SELECT x, y, n FROM data JOIN (SELECT city, count(*) AS n FROM cities GROUP BY 1) USING (city)", None),
        ("SELECT x, y FROM data WHERE city IN (SELECT city FROM cities)", None),
        ("SELECT x, y FROM data WHERE x > (SELECT avg(x) FROM data)", "more than once"),
        ("SELECT x, y, rank() OVER (ORDER BY x) AS r FROM data", "window"),
        ("SELECT count, city, max(y) AS y FROM data GROUP BY ALL HAVING count(*) > 1 AND min(x) < -1", "aggregates"),
        ("SELECT DISTINCT count, y FROM data", "DISTINCT"),
        ("SELECT x, y FROM data LIMIT 900", "LIMIT"),
        ("SELECT x, y FROM cities LEFT JOIN data USING (city)", "needs all rows"),
        ("SELECT x, y FROM data UNION ALL SELECT 1, 1", "combines"),
    ],
)
def test_only_row_wise_queries_are_cached_for_each_file(hr, query, reason):
    save_parts(table(), "parts", 3)
    save(table(), "whole.parquet")
    result = hr.train("parts", "--sql", query, *cities(), "--epochs", 1)
    assert result["query"]["cached"] == ("whole" if reason else "per_file")
    assert reason is None or reason in result["query"]["reason"]
    assert result["rows"] == hr.train("whole.parquet", "--sql", query, *cities(), "--epochs", 1)["rows"]


@pytest.mark.parametrize("kind", ["result", "table"])
def test_a_damaged_result_or_staged_table_is_rebuilt(hr, kind):
    save(table(), "t.csv")
    query = "SELECT * FROM data ORDER BY x, count, gappy, city, y"
    wanted = frame_of(hr, query, "t.csv")
    for place in (100, -20):
        (entry,) = hr.entries(kind)
        damaged = bytearray(entry.read_bytes())
        damaged[place] ^= 0x10
        entry.write_bytes(damaged)
        if kind == "table":
            hr.entries("result")[0].unlink()
        pd.testing.assert_frame_equal(frame_of(hr, query, "t.csv"), wanted)
    assert hr.json("cache", "verify")["damaged"] == []
