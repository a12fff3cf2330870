"""Queries: their inputs, results, warnings and output."""

import json
import math
import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from querying import JOIN, cities, frame_of, rows
from support import finish, save, save_parts, table, warnings


def test_selecting_everything_gives_the_model_of_the_files(hr):
    for ending in ("csv", "parquet"):
        save_parts(table(), ending, 3, ending)
        assert hr.digest(ending, "--sql", "SELECT * FROM data") == hr.digest(ending)


def test_a_table_is_read_as_every_command_reads_it(hr):
    Path("t.csv").write_bytes(
        "Report\n\nzip;price;when;ok;id;country\n00501;1.234,5;31.01.2024;yes;9007199254740993;NA\n"
        "10001;N/A;01.02.2024;no;2;NO\n10002;0,1;;yes;3;Zürich\n".encode("utf-16")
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
    assert (
        "before the split" in str(hr.train("t.parquet", "--sql", query, "--epochs", 1, "--allow-leak")["warnings"])
    ) == leaks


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


def test_sql_does_not_say_that_it_left_out_a_nested_column_which_it_has(hr):
    nested = pa.table({"items": [[{"price": 1}], []]})
    pq.write_table(nested, "nested.parquet")
    assert hr.json("sql", "FROM data", "nested.parquet", "-o", "out.parquet")["warnings"] == []
    assert pq.read_table("out.parquet").to_pylist() == nested.to_pylist()
