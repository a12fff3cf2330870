"""A query means what it means in DuckDB, however it is run."""

import math
import random
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from querying import rows
from support import save, save_parts, soaked

TABLES = {"a": 60, "b": 25, "c": 7}


def write_tables(seed):
    """Three tables that share `k` and `g`. Their other columns carry the table's name, and `t` has no ties."""
    rng = np.random.default_rng(seed)
    reference = duckdb.connect()
    for name, count in TABLES.items():
        frame = pd.DataFrame(
            {
                "k": pd.Series(rng.integers(0, 8, count), dtype="Int64").mask(rng.random(count) < 0.1),
                "g": rng.choice(["customer_0001", "customer_0002", "customer_0003", "Zürich"], count),
                f"{name}_t": rng.permutation(count) * 3 + 1,
                f"{name}_x": pd.Series(rng.normal(size=count).round(3)).mask(rng.random(count) < 0.1),
                f"{name}_day": (pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(0, 99, count), "D")).date,
                f"{name}_ok": rng.random(count) < 0.5,
            }
        )
        ending = "csv" if name == "c" else "parquet"
        save_parts(frame, name, 3 if name == "a" else 1, ending)
        reference.execute(f"CREATE TABLE {name} AS FROM '{name}/*.{ending}'")
    return reference, [word for name in TABLES for word in ("--table", f"{name}={name}")]


def source(choose):
    """What stands after FROM, and the tables whose columns it shows."""
    text, visible = "a", ["a"]
    for name in ["b", "c"][: choose([0, 1, 1, 2, 2])]:
        side = choose(["", "LEFT", "RIGHT", "FULL"])
        is_first = name == "b"
        join = choose(
            [
                f"{side} JOIN {name} ON a.k = {name}.k",
                f"{side} JOIN {name} ON a_x < {name}_x AND a.g = {name}.g",
                f"CROSS JOIN {name}",
                f"CROSS JOIN {name}",
                f"SEMI JOIN {name} ON a.k = {name}.k",
                f"ANTI JOIN {name} ON a.k = {name}.k + 3",
                f"ASOF {choose(['', 'LEFT'])} JOIN {name} ON a.g = {name}.g AND a_t >= {name}_t",
                f"CROSS JOIN LATERAL (FROM {name} WHERE {name}.k = a.k) AS {name}",
                *([f"NATURAL {side} JOIN {name}", f"{side} JOIN {name} USING (k)"] * 2),
                *([f"POSITIONAL JOIN {name}"] if is_first else [f", {name}"]),
            ]
        )
        text += f" {join}"
        visible += [] if join.startswith(("SEMI", "ANTI")) else [name]
    return text, visible


def generated_query(seed):
    choose = random.Random(seed).choice
    from_clause, visible = source(choose)

    def number():
        name = choose(visible)
        constant = choose(["2.", "1e3", "0.5", "3", "-1.50", "2::FLOAT"])
        return choose(
            [f"{name}_x", f"{name}_x * {constant}", f"{name}_t // {constant}", f"{name}_t", f"{name}_ok::INT"]
        )

    def other():
        name = choose(visible)
        return choose([f"{name}.g", f"{name}_day", f"{name}.k", f"{name}.g || '-' || {name}_t", f"{name}_day + 1"])

    def aggregate():
        call = choose(
            [
                f"{choose(['sum', 'avg', 'sum', 'median', 'stddev_pop'])}({number()})",
                f"sum(DISTINCT {number()})",
                f"{choose(['min', 'max', 'count'])}({other()})",
                "count(*)",
            ]
        )
        return call + choose(["", "", f" FILTER (WHERE {number()} > 0)"])

    def window():
        over = f"PARTITION BY {other()} ORDER BY {choose(visible)}_t"
        frame = choose(["", " RANGE BETWEEN 9 PRECEDING AND CURRENT ROW"])
        return choose([f"sum({number()}) OVER ({over}{frame})", f"avg({number()}) OVER ()", f"rank() OVER ({over})"])

    where = choose(["", f" WHERE {number()} > 0", f" WHERE {other()} IS NOT NULL", " WHERE a.k IN (SELECT k FROM b)"])
    body = f"FROM {from_clause}{where}"
    return choose(
        [
            f"SELECT 1 AS one, {number()} AS n, {other()} AS o {body}",
            f"SELECT DISTINCT 1 AS one, {other()} AS o, {other()} AS p {body}",
            f"SELECT 1 AS one, {aggregate()} AS n, {aggregate()} AS m {body}",
            f"SELECT 1 AS one, {other()} AS o, {aggregate()} AS n, {aggregate()} AS m {body} GROUP BY ALL",
            f"SELECT 1 AS one, a.g, {aggregate()} AS n {body} GROUP BY ROLLUP (a.g) HAVING count(*) > 1",
            f"SELECT 1 AS one, {other()} AS o, {window()} AS w, {window()} AS v {body}",
            f"WITH w AS (SELECT a_t, {number()} AS n {body}) SELECT 1 AS one, * FROM w ORDER BY a_t, n LIMIT 9",
            f"SELECT 1 AS one, name, value FROM (SELECT sum(a_x), avg({number()} / 2.) {body}) "
            "UNPIVOT (value FOR name IN (COLUMNS(*)))",
            f"SELECT 1 AS one, json_keys(to_json(s))[2] AS o FROM (SELECT count(*), sum(a_x / 2.) {body}) AS s",
            f"SELECT 1 AS one, {number()}::DOUBLE AS n {body} UNION ALL SELECT 1, sum(b_x) FROM b",
        ]
    )


def assert_same_rows(got, wanted, query):
    def plain(cell):
        is_number = hasattr(cell, "__float__") and not isinstance(cell, bool)
        return float(cell) if is_number else cell

    def in_order(table):
        cells = [tuple(map(plain, row)) for row in table]
        return sorted(cells, key=lambda row: [f"{round(c, 5) + 0:.5f}" if type(c) is float else str(c) for c in row])

    assert len(got) == len(wanted), query
    for ours, theirs in zip(in_order(got), in_order(wanted), strict=True):
        for a, b in zip(ours, theirs, strict=True):
            are_close = type(a) is type(b) is float and math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-9)
            assert are_close or a == b, query


def rows_in(path, names):
    return [tuple(row.values()) for row in pq.read_table(path, columns=names).to_pylist()]


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(soaked(200)))
def test_generated_queries_give_duckdbs_rows(hr, seed):
    reference, tables = write_tables(seed)
    for attempt in range(100):
        query = generated_query(seed * 100 + attempt)
        try:
            answer = reference.execute(query)
            break
        except duckdb.BinderException:  # Such as a natural join after one that has doubled a name.
            continue
    names, wanted = [column[0] for column in answer.description], answer.fetchall()
    for options in ([], [], ["--no-cache", "--threads", 1]):
        result = hr.json("sql", query, *tables, *options, "-o", "out.parquet")
        assert [column["name"] for column in result["columns"]] == names
        assert_same_rows(rows_in("out.parquet", names), wanted, query)
    # A model's rows take further rewrites, which give them an order.
    hr.train(save(pd.DataFrame({"one": [1, 2, 3], "y": [1.5, 2.5, 4]}), "tiny.csv"), "--split", 0)
    hr.json("predict", "model.hrm", "--sql", query, *tables, "--keep", ",".join(names), "-o", "kept.parquet")
    assert_same_rows(rows_in("kept.parquet", names), wanted, query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*), sum(b_x) FROM (SELECT DISTINCT k FROM a) CROSS JOIN (SELECT g FROM c) NATURAL LEFT JOIN b",
        "SELECT \"part-0000\".c_t // 2., 1e999 > c_x AS low FROM 'c/part-0000.csv' "
        "CROSS JOIN a LEFT JOIN b ON a.k = b.k",
        "SELECT max(COLUMNS('^g$')), min(COLUMNS('^g$')) FROM b",
        "SELECT g.max() FROM b",
        "SELECT (SELECT max(g) FROM read_parquet('b/*.parquet'))",
        "SELECT max FROM (SUMMARIZE SELECT g FROM b)",
        "SELECT sum(COLUMNS('_[tx]$')) FROM a",
        "SELECT count(*) FROM (UNPIVOT (SELECT g, a_x, a_t FROM a) ON COLUMNS(* EXCLUDE g))",
        "PIVOT (SELECT k, g, a_x FROM a) ON g IN ('Zürich') USING sum(a_x), avg(a_x)",
        'SELECT "sum(a_x)" + 00.50 FROM (SELECT sum(a_x) FROM a)',
    ],
)
def test_forms_that_duckdb_misprints_or_takes_from_statistics(hr, query):
    reference, tables = write_tables(0)
    reference.execute("SET disabled_optimizers = 'statistics_propagation'")
    answer = reference.execute(query)
    names, wanted = [column[0] for column in answer.description], answer.fetchall()
    result = hr.json("sql", query, *tables, "-o", "out.parquet")
    assert result["columns"][0]["name"] == names[0]
    assert_same_rows(rows_in("out.parquet", None), wanted, query)


def test_a_condition_is_run_as_it_was_written(hr):
    save(pd.DataFrame({"n": range(10)}), "t/day=1/a.csv")
    save(pd.DataFrame({"n": range(10)}), "t/day=2/a.csv")
    assert hr.json("describe", "t", "--where", "n // 2. = 0.5 AND day // 2. = 0.5 -- halves")["rows"] == 1
    assert rows(hr, "SELECT count(*) AS n FROM data WHERE n // 2. = 0.5", "t") == [{"n": 2}]


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl"])
def test_a_files_own_column_is_tested_and_not_its_folders_value(hr, ending):
    for folder, city in (("New+York", "New York"), ("7", "Paris")):
        frame = pd.DataFrame({"city": city, "x": range(5)})
        path = save(frame, f"t/city={folder}/a.{ending}")
        if ending == "jsonl":
            frame.to_json(path, orient="records", lines=True)
    for where, count in (("city = 'New York'", 5), ("city <> 'New York'", 5), ("city IN ('New York', 'Paris')", 10)):
        assert hr.json("describe", "t", "--where", where)["rows"] == count
    assert "none" in hr.fails(3, "train", "t", "--target", "x", "--where", "city = 'New+York'")
    Path("t/city=7").rename("elsewhere")
    save(pd.DataFrame({"x": range(3)}), f"t/city=Lima/b.{'parquet' if ending == 'parquet' else 'csv'}")
    assert hr.json("describe", "t", "--where", "city IN ('Lima', 'New York')")["rows"] == 8
    save(pd.DataFrame({"city": "New York", "x": range(2)}), "t/city=Lima/c.parquet")
    save(pd.DataFrame({"x": range(3)}), "t/city=Lima/d.parquet")
    assert hr.json("describe", "t", "--where", "city = 'New York'")["rows"] == 7
