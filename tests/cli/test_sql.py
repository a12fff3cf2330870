"""Queries: their results, their cache, and their process."""

import json
import math
import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import fault, finish, save, save_parts, table, warnings

JOIN = "SELECT d.*, c.size FROM data d LEFT JOIN cities c USING (city)"


def rows(hr, query, *arguments):
    return hr.json("sql", query, *arguments)["data"]


def frame_of(hr, query, *arguments):
    hr.json("sql", query, *arguments, "-o", "out.parquet")
    return pd.read_parquet("out.parquet")


def cities(size=3):
    save(pd.DataFrame({"city": ["Oslo", "Lima", "Zürich"], "size": [1, 10, size]}), "cities.csv")
    return ["--table", "cities=cities.csv"]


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
    assert abs(first["metrics"]["auc"] - reference["linear"]) < 0.005
    assert [join["table"] for join in first["joins"]] == list(expected["joins"])
    for join in first["joins"]:
        wanted = expected["joins"][join["table"]]
        assert (join["keys"], join["matched_rows"]) == (wanted["keys"], wanted["matched_rows"])
        assert round(join["match_rate"], 4) == wanted["match_rate"]
        assert (join["duplicate_keys"], join["added_rows"]) == (len(wanted["duplicate_keys"]), 0)
    assert (first["query"]["cached"], first["query"]["reason"]) == ("whole", "it has ORDER BY")
    assert not first["warnings"]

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


def test_selecting_everything_gives_the_model_of_the_files(hr):
    for ending in ("csv", "parquet"):
        save_parts(table(), ending, 3, ending)
        assert hr.digest(ending, "--sql", "SELECT * FROM data") == hr.digest(ending)


def test_a_table_is_read_as_every_command_reads_it(hr):
    Path("t.csv").write_bytes(
        "Report\n\nzip;price;when;ok;id;country\n00501;1.234,5;31.01.2024;yes;9007199254740993;NA\n"
        "10001;N/A;01.02.2024;no;2;NO\n10002;0,1;;yes;3;Zürich\n".encode("cp1252")
    )
    assert rows(hr, "SELECT * FROM data", "t.csv", "--null", "N/A") == [
        {"zip": "00501", "price": 1234.5, "when": "2024-01-31", "ok": True, "id": 9007199254740993, "country": "NA"},
        {"zip": "10001", "price": None, "when": "2024-02-01", "ok": False, "id": 2, "country": "NO"},
        {"zip": "10002", "price": 0.1, "when": None, "ok": True, "id": 3, "country": "Zürich"},
    ]
    assert rows(hr, "SELECT max(id) AS m FROM data", "t.csv", "--types", "id=string") == [{"m": "9007199254740993"}]
    assert "Did you mean" in hr.fails(2, "sql", "FROM data", "t.csv", "--types", "zipp=string")


def test_files_are_matched_by_name_with_one_type_and_their_folders(hr):
    save(pd.DataFrame({"a": np.array([1], "int32"), "b": ["x"]}), "t/day=2026-01-01/p.parquet")
    save(pd.DataFrame({"b": ["y"], "A": [2.5]}), "t/day=2026-01-02/p.csv.gz")
    pq.write_table(pa.table({"a": [float("nan")]}), save(pd.DataFrame(), "t/day=2026-01-03/p.parquet"))
    Path("t/day=2026-01-03/q.jsonl").write_text('{"a": 4, "tags": ["u", "v"]}\n')
    assert rows(hr, "SELECT a, b, day(day) AS d, tags[2] AS tag FROM data", "t") == [
        {"a": 1, "b": "x", "d": 1, "tag": None},
        {"a": 2.5, "b": "y", "d": 2, "tag": None},
        {"a": None, "b": None, "d": 3, "tag": None},
        {"a": 4, "b": None, "d": 3, "tag": "v"},
    ]


def test_a_late_fraction_widens_a_column_and_a_late_word_names_its_line(hr):
    lines = ["n,t", *["1,2024-01-01"] * 150_000]
    Path("t.csv").write_text("\n".join([*lines, "2.5,2024-01-01 06:30:00.25"]))
    assert rows(hr, "SELECT sum(n) AS n, max(t) AS t FROM data", "t.csv") == [
        {"n": 150002.5, "t": "2024-01-01 06:30:00.25"}
    ]
    Path("t.csv").write_text("\n".join([*lines, "many,2024-01-01"]))
    assert 't.csv, line 150002, column "n"' in hr.fails(3, "sql", "SELECT sum(n) FROM data", "t.csv")
    for _ in range(2):
        assert rows(
            hr, "SELECT count(t) AS n FROM data", "t.csv", "--bad-rows", "skip", "--bad-rows-file", "bad.csv"
        ) == [{"n": 150000}]
        assert list(pd.read_csv("bad.csv").line) == [150002]
        os.remove("bad.csv")


def test_names_and_paths_are_never_taken_for_sql(hr):
    name = "x\"; DROP TABLE y; --'"
    save(pd.DataFrame({name: [1, 2]}), "it's [a] *?/t'.parquet")
    save(pd.DataFrame({name: [100]}), "it's a bc/t'.parquet")
    quoted = '"' + name.replace('"', '""') + '"'
    table_option = ["--table", f"{name}=it's [a] *?/t'.parquet", "--cache-dir", "ca'che [*]"]
    assert rows(hr, f"SELECT sum({quoted}) AS s FROM {quoted}", *table_option) == [{"s": 3}]


@pytest.mark.parametrize(
    ("query", "status", "words"),
    [
        ("SELECT x\nFORM data", 2, "line 2, column 6"),
        ("SELECT cty FROM data", 2, '"city"'),
        ("SELECT 1 FROM dta", 2, 'Did you mean "data"'),
        ("COPY data TO 'stolen.csv'", 2, "one SELECT"),
        ("SELECT 1; INSTALL httpfs", 2, "one SELECT"),
        ("SELECT * FROM read_xlsx('t.csv')", 2, "downloads none"),
        ("SELECT city::INT FROM data", 3, "TRY_CAST"),
        ("SELECT $1", 2, "parameters"),
        ("@absent.sql", 2, "absent.sql"),
    ],
)
def test_a_bad_query_is_explained(hr, query, status, words):
    save(table(20), "t.csv")
    assert words in hr.fails(status, "sql", query, "t.csv")
    assert not Path("stolen.csv").exists()


def large_groups(groups=3000):
    rng = np.random.default_rng(1)
    count = 600_000
    frame = pd.DataFrame(
        {"g": rng.integers(0, groups, count), "v": rng.normal(size=count) * 10.0 ** rng.integers(-3, 9, count)}
    )
    save_parts(frame, "parts", 6)
    return frame


@pytest.mark.parametrize(
    "query",
    [
        "SELECT sum(v) AS s, avg(v) FILTER (v > 0) AS m, g % 2 AS y FROM data GROUP BY g",
        "SELECT stddev(v) AS s, first(v) AS f, g % 2 AS y FROM data GROUP BY g",
        "SELECT v, sum(v) OVER (PARTITION BY g) AS s, g % 2 AS y FROM data",
        "SELECT v, s, g % 2 AS y FROM data JOIN (SELECT g, sum(v) AS s FROM data GROUP BY g) USING (g) ORDER BY y",
        "SELECT g, count(*) AS n, g % 2 AS y FROM data GROUP BY g LIMIT 500",
    ],
)
def test_threads_and_budget_do_not_change_a_querys_model(hr, query):
    large_groups()
    settings = [
        ("--threads", 1, "--memory", "256MiB"),
        ("--threads", 4, "--memory", "2GiB"),
        ("--threads", 3, "--memory", "1GiB"),
    ]
    assert len({hr.digest("parts", "--sql", query, "--epochs", 1, "--no-cache", *options) for options in settings}) == 1


def test_float_sums_are_exact(hr):
    frame = large_groups(groups=4)
    got = frame_of(hr, "SELECT g, sum(v), avg(v) AS mean, sum(g) AS n FROM data GROUP BY g ORDER BY g", "parts")
    exact = frame.groupby("g").v.apply(math.fsum)
    assert list(got.columns) == ["g", "sum(v)", "mean", "n"] and got.n.dtype == np.int64
    np.testing.assert_allclose(got["sum(v)"], exact, rtol=1e-15)
    np.testing.assert_allclose(got["mean"], exact / frame.groupby("g").size(), rtol=1e-15)
    values = "(1, 1e-300), (1, 2e-300), (2, 1e300), (3, 'inf'::DOUBLE), (4, NULL)"
    extremes = f"SELECT sum(v) AS s FROM (VALUES {values}) t(g, v) GROUP BY g ORDER BY g"
    assert [row["s"] for row in rows(hr, extremes)] == [1e-300 + 2e-300, 1e300, "inf", None]
    assert rows(hr, "SELECT sum(9223372036854775807) AS c FROM range(4)")[0]["c"] == pytest.approx(2.0**65)


def test_the_join_report_counts_matches_and_names_the_keys_that_multiply_rows(hr):
    left = table()
    right = pd.DataFrame({"city": ["Oslo"] * 40 + ["Lima"] * 2 + ["Paris"] * 3, "n": range(45)})
    save(left, "left.csv")
    save(right, "right.csv")
    joined = left[left.x > 0].merge(right, on="city")
    for source in (
        "data d JOIN r USING (city) WHERE",
        "data d, r WHERE r.city = d.city AND",
        "data NATURAL JOIN r WHERE",
    ):
        result = hr.json("sql", f"SELECT n FROM {source} x > 0", "left.csv", "--table", "r=right.csv")
        (join,) = result["joins"]
        assert join["rows"] == (left.x > 0).sum()
        assert join["matched_rows"] == left[left.x > 0].city.isin(right.city).sum()
        assert join["matched_rows"] + join["added_rows"] == len(joined) == result["rows"]
        assert join["skewed_keys"] == [
            {"key": "Oslo", "rows": 40},
            {"key": "Lima", "rows": 2},
            {"key": "Paris", "rows": 3},
        ]
        assert '"Oslo" (40 rows)' in warnings(result)["join_explosion"]


def test_a_large_join_is_measured_on_a_sample(hr):
    keys = np.random.default_rng(0).integers(0, 1000, 3_000_000)
    save_parts(pd.DataFrame({"k": keys}), "parts", 2)
    save(pd.DataFrame({"k": [*range(750), 7, 7]}), "right.parquet")
    (join,) = hr.json("sql", "SELECT count(*) FROM data JOIN r USING (k)", "parts", "--table", "r=right.parquet")[
        "joins"
    ]
    assert join["estimated"] and join["rows"] == len(keys) and join["skewed_keys"] == [{"key": "7", "rows": 3}]
    assert join["match_rate"] == pytest.approx(0.75, abs=0.01)


def test_the_warning_comes_before_a_join_explodes(hr):
    save(pd.DataFrame({"k": ["hot"] * 300_000, "v": range(300_000)}), "t.parquet")
    process = hr.start("sql", "SELECT max(xor(a.v, b.v)) FROM data a JOIN data b USING (k)", "t.parquet")
    line = process.stderr.readline()
    process.send_signal(signal.SIGINT)
    assert finish(process).returncode == 130
    assert "90,000,000,000" in line and '"hot"' in line


@pytest.mark.parametrize(
    ("query", "leaks"),
    [
        ("SELECT x, y, avg(y) OVER (PARTITION BY city) AS rate FROM data", True),
        ("SELECT x, y, rate FROM data JOIN (SELECT city, avg(y) AS rate FROM data GROUP BY 1) USING (city)", True),
        ("SELECT count, x > 0 AS y, max(x) OVER (PARTITION BY count) AS top FROM data", True),
        (
            "SELECT x, y, n FROM data JOIN (SELECT count, count(*) n FROM data WHERE y = 1 GROUP BY 1) USING (count)",
            True,
        ),
        ("SELECT x, y, avg(x) OVER (PARTITION BY city) AS m FROM data", False),
        ("SELECT avg(x) AS x, min(y) AS y FROM data GROUP BY round(x, 2)", False),
    ],
)
def test_aggregating_the_target_is_warned_of(hr, query, leaks):
    save(table(), "t.parquet")
    assert ("before the split" in str(hr.train("t.parquet", "--sql", query, "--epochs", 1)["warnings"])) == leaks


def test_a_model_takes_a_query_or_joined_rows_and_never_runs_its_own(hr):
    frame = table().assign(id=range(2000))
    save_parts(frame, "parts", 2)
    hr.train("parts", "--sql", JOIN, *cities(), "--drop", "id")
    assert JOIN.encode() in Path("model.hrm").read_bytes()
    save(frame.merge(pd.read_csv("cities.csv"), how="left"), "joined.parquet")
    through_sql = hr.predict("parts", "--sql", JOIN, *cities(), "--keep", "id")
    pd.testing.assert_frame_equal(through_sql, hr.predict("joined.parquet", "--keep", "id"))
    scores = hr.json("evaluate", "model.hrm", "--sql", JOIN, "--table", "data=parts", *cities())["metrics"]
    assert scores == pytest.approx(hr.json("evaluate", "model.hrm", "joined.parquet")["metrics"])
    assert "never run" in hr.fails(3, "predict", "model.hrm", "parts", "-o", "p.csv")


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("WITH a AS (FROM data ORDER BY id DESC) SELECT * FROM a LIMIT 3", [1999, 1998, 1997]),
        ("FROM (FROM data ORDER BY id DESC)", range(1999, -1, -1)),
        ("WITH a AS (FROM data) SELECT * FROM a WHERE id > 5", range(6, 2000)),
        ("SELECT *, avg(x) OVER (PARTITION BY city) AS m FROM data", range(2000)),
    ],
)
def test_predictions_come_in_the_order_that_a_query_implies(hr, query, wanted):
    save_parts(table().assign(id=range(2000)), "parts", 3)
    hr.train("parts", "--drop", "id")
    assert list(hr.predict("parts", "--sql", query, "--keep", "id").id) == list(wanted)


def test_uncommon_forms_and_types_keep_their_values(hr):
    save_parts(pd.DataFrame({"x": range(9)}), "parts", 3)
    assert (
        rows(hr, "SELECT (SELECT max(data.x)) AS a FROM data", "parts")
        == rows(hr, "SELECT x.max() AS a FROM data", "parts")
        == [{"a": 8}]
    )
    assert rows(hr, "SELECT TIMESTAMP '2026-01-01' - TIMESTAMP '2026-01-02' AS gap WHERE true") == [{"gap": "-1 day"}]
    hr.json("sql", "SELECT ['a,b', NULL] AS l, MAP {'k': [1.5::DOUBLE]} AS m", "-o", "out.csv")
    assert list(map(json.loads, pd.read_csv("out.csv").iloc[0])) == [["a,b", None], {"k": [1.5]}]
    Path("j.jsonl").write_text('{"u": {"age": 30}}\n{"u": null}\n')
    assert rows(hr, "FROM data", "j.jsonl") == [{"u.age": 30}, {"u.age": None}]
    assert '"user.age"' in hr.fails(2, "sql", "SELECT u.age FROM data", "j.jsonl")
    assert "input files" in hr.fails(2, "sql", "SELECT count(*) FROM out.csv", "-o", "out.csv")
    for values in ("('1.10', 1), ('1.1', 2)", "('N/A', 1), ('b', 2)"):
        assert "partition_value" in warnings(
            hr.json("sql", f"FROM (VALUES {values}) t(k, v)", "-o", "keyed", "--partition-by", "k")
        )


def test_results_are_printed_or_written(hr):
    frame = table(500).assign(note="=1+1")
    save(frame, "t.parquet")
    done = hr.run("sql", "SELECT city, count(*) AS n FROM data GROUP BY 1 ORDER BY 1 LIMIT 2", "t.parquet", "--quiet")
    counts = frame.city.value_counts()
    assert done.stdout == f"city        n\n--------  ---\nLima      {counts['Lima']}\nNew York  {counts['New York']}\n"
    assert "500 rows" in hr.run("sql", "FROM data", "t.parquet").stdout
    for query in ("FROM data", "FROM data WHERE count >= 0"):
        pd.testing.assert_frame_equal(frame_of(hr, query, "t.parquet"), frame)
        assert "formula_escaped" in warnings(hr.json("sql", query, "t.parquet", "-o", "out.csv"))
        pd.testing.assert_frame_equal(pd.read_csv("out.csv"), frame.assign(note="'=1+1"))
    assert len(frame_of(hr, "FROM data WHERE false", "t.parquet").columns) == len(frame.columns)
    assert "input files" in hr.fails(2, "sql", "FROM data", "t.parquet", "-o", "t.parquet")


def test_partitions_are_even_and_lose_nothing(hr):
    frame = table(60_000).assign(id=range(60_000))
    frame.loc[::7, "city"] = None
    frame.loc[::11, "city"] = "a/b=c"
    save_parts(frame, "tiny", 200)
    result = hr.json("sql", "FROM data", "tiny", "-o", "sized", "--partition-size", "200KiB")
    sizes = [path.stat().st_size for path in Path("sized").glob("*.parquet")]
    assert result["files"] == len(sizes) > 2 and min(sizes) > 130 * 1024 and max(sizes) < 240 * 1024
    pd.testing.assert_frame_equal(
        pd.concat(map(pd.read_parquet, sorted(Path("sized").glob("*.parquet"))), ignore_index=True), frame
    )

    assert hr.json("sql", "FROM data", "tiny", "-o", "sized", "--partition-by", "city,y")["files"] == 12
    assert not list(Path("sized").glob("*.parquet"))
    pd.testing.assert_frame_equal(frame_of(hr, "FROM data ORDER BY id", "sized")[frame.columns], frame)
    Path("sized/notes.txt").write_text("mine")
    assert "notes.txt" in hr.fails(2, "sql", "FROM data", "tiny", "-o", "sized", "--partition-by", "y")
    assert Path("sized/notes.txt").exists()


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


def children(process):
    tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(child) for task in tasks for child in task.read_text().split()]


def resident_mib(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 2**20


def tree_peak_mib(process):
    peak = 0
    while process.poll() is None:
        try:
            peak = max(peak, sum(map(resident_mib, [process.pid, *children(process)])))
        except OSError:
            continue
        time.sleep(0.002)
    return peak


LARGE = "(SELECT range AS id, md5(range::VARCHAR) || md5((-range)::VARCHAR) AS text FROM range(4000000))"
SORT = f"SELECT * FROM {LARGE} ORDER BY text"


@pytest.mark.parametrize(
    "query",
    [
        SORT,
        f"SELECT text, count(*) FROM {LARGE} GROUP BY 1",
        f"SELECT a.text, b.text FROM {LARGE} a JOIN {LARGE} b USING (id)",
    ],
)
def test_a_query_beyond_the_budget_spills_and_finishes(hr, query):
    process = hr.start("sql", query, "-o", "out.parquet", "--memory", "256MiB", "--json")
    peak = tree_peak_mib(process)
    done = finish(process)
    assert done.returncode == 0, done.stderr
    assert peak < 256 and json.loads(done.stdout)["memory"]["peak_bytes"] < 256 * 2**20
    assert pq.read_metadata("out.parquet").num_rows == 4_000_000
    assert not list(hr.cache.glob(".headrace-work-*"))


def test_a_query_that_cannot_fit_says_so_within_the_budget(hr):
    process = hr.start(
        "sql", "SELECT length(string_agg(repeat(range::VARCHAR, 100))) FROM range(2000000)", "--memory", "256MiB"
    )
    assert tree_peak_mib(process) < 256
    done = finish(process)
    assert done.returncode == 4 and "--memory 512MiB" in done.stderr


def test_a_full_spill_disk_is_exit_code_4_and_harms_nothing(hr):
    Path("out.parquet").write_text("earlier")
    full = fault("full", 3, "write", hr.cache / ".headrace-work-")
    assert "--cache-dir" in hr.fails(4, "sql", SORT, "-o", "out.parquet", "--memory", "256MiB", env=full)
    assert Path("out.parquet").read_text() == "earlier"
    assert not list(hr.cache.glob(".headrace-work-*")) and not hr.entries("result")


def spilling(hr):
    """A run, and its child, which has stopped at its first write."""
    process = hr.start(
        "sql",
        SORT,
        "-o",
        "out.parquet",
        "--memory",
        "256MiB",
        env=fault("stop", 1, "write", hr.cache / ".headrace-work-"),
    )
    assert process.stderr.readline() == "fault\n"
    (child,) = children(process)
    while state_of(child) != "T":
        time.sleep(0.01)
    return process, child


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2]
    except OSError:
        return "Z"


def test_a_killed_child_is_reported(hr):
    process, child = spilling(hr)
    os.kill(child, signal.SIGKILL)
    done = finish(process)
    assert done.returncode == 4 and "was killed" in done.stderr
    assert not list(hr.cache.glob(".headrace-work-*")) and not Path("out.parquet").exists()


def test_the_child_ends_with_its_parent(hr):
    process, child = spilling(hr)
    process.kill()
    process.wait()
    os.kill(child, signal.SIGCONT)
    finish(process)  # Its standard error stays open for as long as the child lives.
    assert not Path("out.parquet").exists() and not hr.entries("result")
    assert rows(hr, "SELECT 1 AS one") == [{"one": 1}]
    assert not list(hr.cache.glob(".headrace-work-*"))
