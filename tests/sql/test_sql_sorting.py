"""Results that are too wide and large for DuckDB's sort, which headrace sorts itself."""

from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest
from support import fault, finish, tree_peak_mib

SMALL = ["--memory", "200MiB"]
ROWS = 169_000
TABLE = f"""
SELECT id, (hash(id) % 7)::INTEGER AS few, CASE WHEN id % 11 > 0 THEN md5((id % 5000)::VARCHAR) END AS text,
       CASE id % 13 WHEN 0 THEN 'inf'::DOUBLE WHEN 1 THEN -0.0::DOUBLE WHEN 2 THEN NULL WHEN 3 THEN '-inf'::DOUBLE
            ELSE (hash(id, 1) % 2001)::DOUBLE / 1000 - 1 END AS real,
       ['Zoë', 'zoe', '', 'Zoe', chr(1), '東京'][id % 6 + 1] AS name, id % 3 = 0 AS flag,
       (id / 7)::DECIMAL(30, 4) AS amount,
       DATE '2026-01-01' + (id % 400)::INTEGER AS day, TIMESTAMPTZ '2026-01-01 00:00:00Z' + to_seconds(id) AS moment,
       CASE WHEN id % 5 > 0 THEN [nullif(x, 1) FOR x IN range(id % 4)] END AS items,
       CASE WHEN id % 9 > 0 THEN {{'a': id % 2, 'b': [[id::VARCHAR, NULL], []]}} END AS nested,
       unhex(md5(id::VARCHAR)) AS bytes, (hash(id, 2) % 2)::INTEGER AS y, (id % 100)::FLOAT AS single
FROM range({ROWS}) AS t(id) ORDER BY hash(id, 3)"""
WITH_NANS = "SELECT * REPLACE (CASE WHEN id % 13 = 0 THEN 'NaN'::DOUBLE ELSE real END AS real) FROM data"


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    path = tmp_path_factory.mktemp("sorting") / "wide.parquet"
    duckdb.sql(f"COPY ({TABLE}) TO '{path}' (ROW_GROUP_SIZE 10000)")
    return path


def is_sorted_by_headrace(path):
    return not pq.read_metadata(path).created_by.startswith("DuckDB")


def assert_same_rows(path, query, table):
    database = duckdb.connect()
    database.execute(f"CREATE VIEW data AS FROM '{table}'; COPY ({query}) TO 'wanted.parquet'")
    found, wanted = (database.sql(f"FROM '{name}'") for name in (path, "wanted.parquet"))
    assert (found.columns, found.types) == (wanted.columns, wanted.types)
    as_text = "SELECT replace(t::VARCHAR, '-0.0,', '0.0,') FROM '{}' t"  # DuckDB's writer keeps only one of the zeros.
    found, wanted = (database.sql(as_text.format(name)).fetchall() for name in (path, "wanted.parquet"))
    assert found == wanted


@pytest.mark.parametrize(
    "query",
    [
        "FROM data ORDER BY text, id",
        "FROM data ORDER BY ALL DESC",
        f"{WITH_NANS} ORDER BY real DESC, name NULLS FIRST, 1 DESC",
        "FROM data ORDER BY items DESC NULLS FIRST, nested, amount",
        "SELECT * EXCLUDE (id) FROM data d WHERE few > 0 ORDER BY day, -d.id",
        "SELECT * REPLACE (-id AS id), id AS old FROM data ORDER BY few, id",
        "SELECT * REPLACE (-id AS id), id AS old FROM data ORDER BY few, id + 0",
        "SELECT *, uuid '00000000-0000-0000-0000-000000000001' AS u, to_days(few) AS span, MAP {name: few} AS pairs "
        "FROM data ORDER BY id",
        "FROM data WHERE flag UNION ALL FROM data WHERE NOT flag ORDER BY single, moment",
        "FROM data ORDER BY (few % 2)::VARCHAR::ENUM('1', '0'), bytes",
        "SELECT d.* FROM data d JOIN data e ON e.id = d.id + 1 ORDER BY few, id",
        "SELECT DISTINCT * FROM data ORDER BY few, id",
        "SELECT *, count(*) FROM data GROUP BY ALL ORDER BY count(*), id",
        "FROM data WHERE few > 7 ORDER BY id",
    ],
)
def test_a_wide_sort_gives_the_rows_and_types_of_duckdb(hr, wide, query):
    hr.json("sql", query, wide, "-o", "out.parquet", *SMALL)
    assert is_sorted_by_headrace("out.parquet") or pq.read_metadata("out.parquet").num_rows == 0
    assert_same_rows("out.parquet", query, wide)
    assert not list(hr.cache.glob(".headrace-work-*"))


@pytest.mark.parametrize(
    "query",
    [
        "FROM data ORDER BY name COLLATE NOCASE, id",
        "FROM data ORDER BY to_days(few * 10) - to_months(y), id",
        "FROM data ORDER BY text, id LIMIT 10",
        "SELECT * EXCLUDE (few), unnest({'few': -few}) FROM data ORDER BY few, id",
        "SELECT * EXCLUDE (few), inner_one.few FROM (SELECT *, {'few': -few} AS inner_one FROM data) ORDER BY few, id",
        "SELECT *, -few AS few FROM data ORDER BY few, id",
    ],
)
def test_orders_that_a_key_cannot_give_are_left_to_duckdb(hr, wide, query):
    hr.json("sql", query, wide, "-o", "out.parquet", "--memory", "256MiB")
    assert not is_sorted_by_headrace("out.parquet")
    assert_same_rows("out.parquet", query, wide)


@pytest.mark.parametrize("name", ["draw", "random()"])
def test_a_random_number_that_is_selected_is_the_one_that_sorts(hr, wide, name):
    selected = "random() AS draw" if name == "draw" else name
    hr.json("sql", f"SELECT *, {selected} FROM data ORDER BY random()", wide, "-o", "out.parquet", *SMALL)
    assert is_sorted_by_headrace("out.parquet")
    assert pq.read_table("out.parquet", columns=[name]).to_pandas()[name].is_monotonic_increasing


def test_a_filter_finds_the_nans_of_a_sorted_result(hr, wide):
    hr.json("sql", f"{WITH_NANS} ORDER BY id", wide, "-o", "out.parquet", *SMALL)
    assert duckdb.sql("SELECT count(*) FROM 'out.parquet' WHERE real > 5").fetchall() == [(ROWS // 13,)]


def test_rows_with_equal_keys_come_in_one_order(hr, wide):
    orders = []
    for threads in (1, 2):
        hr.json("sql", "FROM data ORDER BY few", wide, "-o", "out.parquet", "--memory", "256MiB", "--threads", threads,
                "--no-cache")  # fmt: skip
        orders.append(pq.read_table("out.parquet", columns=["id"]))
    assert orders[0] == orders[1]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * EXCLUDE (nested, bytes) FROM data ORDER BY few DESC",
        "SELECT * EXCLUDE (nested, bytes) FROM data JOIN range(7) AS t(few) USING (few)",
        "SELECT DISTINCT * EXCLUDE (nested, bytes) FROM data",
    ],
)
def test_the_budget_does_not_change_a_model_of_a_sorted_query(hr, wide, query):
    options = ["--sql", query, "--epochs", 1, "--split-random"]
    small = hr.digest(wide, *options, *SMALL)
    assert [is_sorted_by_headrace(entry) for entry in hr.entries("result")] == [True]
    hr.json("cache", "clear")
    assert hr.digest(wide, *options, "--memory", "2GiB") == small
    assert [is_sorted_by_headrace(entry) for entry in hr.entries("result")] == [False]


@pytest.mark.parametrize("memory", ["200MiB", "2GiB"])
def test_partitions_keep_the_order_of_their_rows(hr, wide, memory):
    hr.json("sql", "FROM data", wide, "--partition-by", "few", "-o", "parts", "--memory", memory)
    table = pq.read_table(wide, columns=["id", "few"]).to_pandas()
    for few, rows in table.groupby("few"):
        assert pq.read_table(f"parts/few={few}", columns=["id"])["id"].to_pylist() == rows.id.tolist()


def test_long_rows_are_sorted_within_the_budget(hr, wide):
    query = "SELECT *, repeat(text, CASE WHEN id % 20000 = 1 THEN 100000 ELSE 30 END) AS long FROM data ORDER BY -id"
    process = hr.start("sql", query, wide, "-o", "out.parquet", "--memory", "256MiB")
    assert tree_peak_mib(process) < 256
    assert finish(process).returncode == 0 and is_sorted_by_headrace("out.parquet")
    lengths = "SELECT id, md5(long) FROM {}"
    duckdb.sql(f"CREATE OR REPLACE VIEW data AS FROM '{wide}'")
    assert duckdb.sql(lengths.format("'out.parquet'")).fetchall() == duckdb.sql(lengths.format(f"({query})")).fetchall()


def test_a_disk_that_fills_during_the_sort_harms_nothing(hr, wide):
    Path("out.parquet").write_text("earlier")
    full = {**fault("full", 1, "write", hr.cache / "#"), "TMPDIR": str(hr.cache)}  # Unnamed files start with #.
    message = hr.fails(4, "sql", "FROM data ORDER BY id", wide, "-o", "out.parquet", *SMALL, env=full)
    assert "the disk filled up" in message and "--cache-dir" in message
    assert Path("out.parquet").read_text() == "earlier"
    assert not list(hr.cache.glob(".headrace-work-*")) and not hr.entries("result")
