"""The same cells mean the same in every format, to the reader, to --where and to SQL."""

import datetime
import decimal
import io
import json
import struct
import uuid
from pathlib import Path

import deltalake
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from querying import rows
from support import ROOT, save, soaked, table, warnings

ROWS = 300


def random_columns(rng):
    """By the least capable format that holds them: text, JSON, ORC or Delta, and the rest."""

    def ints(high, low=0):
        return rng.integers(low, high, ROWS)

    def decimals(scale):
        return [decimal.Decimal(int(n)).scaleb(-scale) for n in ints(10**18, -(10**18) + 1) * (ints(9) > 0)]

    def stamps(unit, zone=None):
        per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[unit]
        return pa.array(ints(1_800_000_000 * per_second, 1_500_000_000 * per_second), pa.timestamp(unit, zone))

    uuids = [rng.bytes(16) for _ in range(5)]
    text = {
        "int": pa.array(ints(10**6, -(10**6))),
        "float": pa.array(rng.normal(size=ROWS).round(4)),
        "flag": pa.array(ints(2) == 1),
        "word": pa.array(rng.choice(["Oslo", "New York", "Zürich", 'a "b", c', "東京"], ROWS)),
        "code": pa.array([f"{n:05}" for n in ints(40)]),
        "day": pa.array(ints(21_000, 15_000).astype("int32"), pa.date32()),
        "stamp": stamps("s"),
    }
    nested = {
        "tags": pa.array([[f"t{n}" for n in rng.choice(9, size)] for size in ints(4)]),
        "weeks": pa.array(rng.integers(0, 9, (ROWS, 3)).tolist()),
        "vector": pa.array(rng.normal(size=(ROWS, 3)).round(3).tolist()),
        "answer": pa.array(rng.choice(["N/A", "null", "good", "bad"], ROWS)),
        "amount_as_text": pa.array(rng.normal(size=ROWS).round(4).astype(str)),
        "day_as_text": pa.array((np.datetime64("2020-01-01") + ints(2000)).astype(str)),
        "day_as_number": pa.array(20_240_101 + ints(12) * 100 + ints(28)),
        "long": pa.array(ints(2**62)),
    }
    typed = {
        "small": pa.array(ints(100).astype("int8")),
        "single": pa.array(rng.normal(size=ROWS).astype("float32")),
        "id": pa.array(decimals(0), pa.decimal128(18, 0)),
        "money": pa.array(decimals(18), pa.decimal128(38, 18)),
        "instant": stamps("us", "UTC"),
        "point": pa.array([{"u": int(n), "v": f"v{n}"} for n in ints(9)]),
    }
    rest = {
        "uuid": pa.array([uuids[n] for n in ints(5)], pa.uuid()),
        "nanoseconds": stamps("ns"),
        "zoned_nanoseconds": stamps("ns", "UTC"),
        "huge": pa.array(decimals(2), pa.decimal256(50, 2)),
        "wait": pa.array(ints(10**12, -(10**12)), pa.duration(rng.choice(["s", "ms", "us", "ns"]))),
        "waits": pa.array(rng.integers(0, 999, (ROWS, 2)).tolist(), pa.list_(pa.duration("ms"))),
        "clock": pa.array(ints(86_400 * 10**6), pa.time64("us")),
        "unsigned": pa.array(ints(2**62).astype("uint64") * 4),
        "half": pa.array(rng.normal(size=ROWS).astype("float16")),
        "coded": pa.array(rng.choice(["x", "y"], ROWS)).dictionary_encode(),
    }
    return [text, text | nested, text | nested | typed, text | nested | typed | rest]


def write_json(data, path, is_list):
    records = [json.dumps(row, default=str, indent=1 if is_list else None) for row in data.to_pylist()]
    Path(path).write_text("[" + ",".join(records) + "]" if is_list else "\n".join(records))


def write_ipc(data, path):
    with pa.ipc.new_file(path, data.schema) as writer:
        writer.write_table(data, max_chunksize=70)


def as_frame(data):
    return data.to_pandas(integer_object_nulls=True)


FORMATS = {
    "t.csv": (0, lambda data, path: as_frame(data).to_csv(path, index=False)),
    "t.tsv.xz": (0, lambda data, path: as_frame(data).to_csv(path, index=False, sep="\t")),
    "t.csv.zip": (0, lambda data, path: as_frame(data).to_csv(path, index=False)),
    "t.xlsx": (0, lambda data, path: as_frame(data).to_excel(path, index=False)),
    "t.jsonl": (1, lambda data, path: write_json(data, path, False)),
    "t.json": (1, lambda data, path: write_json(data, path, True)),
    "t.orc": (2, lambda data, path: pyarrow.orc.write_table(data, path, compression="zstd")),
    "delta": (2, lambda data, path: deltalake.write_deltalake(path, data)),
    "t.arrow": (3, lambda data, path: write_ipc(data, path)),
    "t.parquet": (3, lambda data, path: pq.write_table(data, path, row_group_size=110, write_page_checksum=True)),
}


def comparable(cell):
    """A value as SQL has it. Durations are seconds, and text formats have no type for a day in JSON."""
    if isinstance(cell, list):
        return list(map(comparable, cell))
    if isinstance(cell, datetime.timedelta):
        return pytest.approx(pd.Timedelta(cell) / pd.Timedelta(1, "s"), rel=1e-15)
    if isinstance(cell, datetime.date):
        stamp = pd.Timestamp(cell)
        return stamp.tz_localize(None) if stamp.tz else stamp
    return cell


@pytest.mark.soak
@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("seed", range(soaked(10)))
def test_a_random_table_has_the_same_values_for_the_reader_and_for_sql(hr, seed, name):
    rng = np.random.default_rng(seed)
    level, write = FORMATS[name]
    columns = random_columns(rng)[level]
    kept = [key for key in columns if seed == 0 or rng.random() < 0.6]
    with_gaps = {key: columns[key].take(pa.array(range(ROWS), mask=rng.random(ROWS) < 0.1)) for key in kept}
    data = pa.table(with_gaps | {"y": rng.normal(size=ROWS).round(5)})
    write(data, name)
    pq.write_table(data, "reference.parquet")

    # What a model learns covers every cell as the reader has it.
    learned = [
        hr.train(source, *query, "--split", 0, "--epochs", 1)
        for source, query in ((name, []), (name, ["--sql", "FROM data"]), ("reference.parquet", []))
    ]
    assert learned[0]["types"].keys() >= set(kept) - {"point"}
    assert len({result["model"]["digest"] for result in learned}) == 1

    hr.json("sql", "FROM data", name, "-o", "out.parquet")
    out = pq.read_table("out.parquet")
    for key in kept:
        wanted = data[key].to_pylist()
        if key == "huge":
            wanted = [cell if cell is None else pytest.approx(float(cell), rel=1e-15) for cell in wanted]
        if key == "day_as_text" and name.startswith("t.json"):
            wanted = [cell and pd.Timestamp(cell) for cell in wanted]
        if key == "amount_as_text" and name.startswith("t.json"):
            wanted = [cell and float(cell) for cell in wanted]
        assert list(map(comparable, out[key].to_pylist())) == list(map(comparable, wanted)), key


def test_durations_are_seconds_in_any_unit(hr):
    seconds = np.arange(1, 201)
    for unit in ("ms", "ns"):
        waits = pa.array(seconds, pa.duration("s")).cast(pa.duration(unit))
        pq.write_table(pa.table({"wait": waits, "y": seconds * 0.5}), save(pd.DataFrame(), f"t/{unit}.parquet"))
    assert hr.json("describe", "t", "--where", "wait > 150")["rows"] == 100
    hr.train("t")
    assert hr.run("predict", "model.hrm", "t/ns.parquet", "--keep", "wait").stdout.splitlines()[3].startswith("3,")


def test_a_uuid_is_its_text(hr):
    shops = [uuid.UUID(int=n * 7**40) for n in (1, 2)]
    which = np.arange(200) % 2
    cells = pa.array([shops[n].bytes for n in which], pa.uuid())
    # Only Parquet's own type says that these are UUIDs, as in the files of Spark and DuckDB.
    pq.write_table(pa.table({"shop": cells, "y": which * 100.5}), "t.parquet", store_schema=False)
    hr.train("t.parquet", "--task", "regression", "--split", 0)
    new = save(pd.DataFrame({"shop": map(str, shops)}), "new.csv")
    assert list(hr.predict(new).prediction) == pytest.approx([0, 100.5], abs=2)
    assert hr.run("predict", "model.hrm", "t.parquet", "--keep", "shop").stdout.split()[1].startswith(f"{shops[0]},")


def test_decimals_keep_every_digit_as_categories_and_in_csv(hr):
    ids = pa.array([decimal.Decimal(10**17 + n % 2) for n in range(200)], pa.decimal128(18, 0))
    zeros = pa.array([decimal.Decimal(0)] * 200, pa.decimal128(38, 18))
    pq.write_table(pa.table({"id": ids, "zero": zeros, "y": np.arange(200) % 2}), "t.parquet")
    assert hr.train("t.parquet", "--types", "id=string")["metrics"]["auc"] == 1
    written = hr.run("sql", "SELECT id, zero FROM data LIMIT 2", "t.parquet", "-o", "-").stdout
    assert written.split()[2] == "100000000000000001,0.000000000000000000"


def test_nanoseconds_in_text_reach_sql(hr):
    Path("t.csv").write_text("at,n\n2026-01-31 08:30:00.123456789,1\n1969-12-31T23:59:59.9999999Z,2\n")
    assert [row["at"] for row in rows(hr, "FROM data", "t.csv")] == [
        "2026-01-31 08:30:00.123456789",
        "1969-12-31 23:59:59.9999999",
    ]


def test_sql_verifies_page_checksums_and_reads_every_encoding(hr):
    data = pa.table({"x": range(1000, 1200)})
    pq.write_table(data, "split.parquet", use_dictionary=False, column_encoding={"x": "BYTE_STREAM_SPLIT"})
    pq.write_table(data, "t.parquet", write_page_checksum=True, compression="none", use_dictionary=False)
    for name in ("split.parquet", "t.parquet"):
        assert rows(hr, "SELECT sum(x) AS s FROM data", name) == [{"s": 219_900}]
    assert len(hr.entries("table")) == 1
    Path("t.parquet").write_bytes(Path("t.parquet").read_bytes().replace(struct.pack("<q", 1100), bytes(8)))
    for command in (["sql", "SELECT sum(x) FROM data"], ["sql", "FROM data"], ["describe", "--where", "x > 5"]):
        assert "t.parquet is damaged" in hr.fails(3, *command, "t.parquet")


def test_text_in_parquet_is_typed_for_learning_and_stays_text_elsewhere(hr):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "amount": rng.normal(50, 10, 900).round(2).astype(str),
            "cents": rng.integers(0, 10**7, 900).astype(str),
            "day": pd.date_range("2020-01-01", periods=900).strftime("%d/%m/%Y"),
            "store": rng.integers(1, 200, 900).astype(str),
        }
    )
    data = save(frame.assign(y=frame.amount.astype(float) * 2 + rng.normal(0, 0.1, 900)), "t.parquet")
    result = hr.train(data, "--test-where", "amount LIKE '4%'")
    assert result["types"] == {"amount": "float", "cents": "int", "day": "time", "store": "string"}
    assert result["metrics"]["r2"] > 0.999 and result["rows"]["test"] == frame.amount.str.startswith("4").sum()
    again = hr.json("evaluate", "model.hrm", data, "--rows", "test", "--test-where", "amount LIKE '4%'")
    assert again["metrics"] == result["metrics"]
    assert hr.predict(data, "--keep", "amount,day")[["amount", "day"]].equals(frame[["amount", "day"]])
    assert {column["type"] for column in hr.json("sql", "SELECT * EXCLUDE y FROM data", data)["columns"]} == {"VARCHAR"}


def test_n_a_is_a_value_where_there_are_real_nulls(hr):
    answers = pd.Series(np.resize(np.array(["N/A", None, "good"]), 600))
    frame = pd.DataFrame({"answer": answers, "y": np.resize([10.5, 20.5, 30.5], 600)})
    Path("new.csv").write_text("answer,other\nN/A,1\n,2\nNA,3\n")
    for options, wanted in (([], [10.5, 20.5, 20.5]), (["--null", "N/A,NA"], [15.5] * 3)):
        hr.train(save(frame, "t.parquet"), "--task", "regression", "--split", 0, *options)
        assert list(hr.predict("new.csv").prediction) == pytest.approx(wanted, abs=0.3)


@pytest.mark.parametrize("query", [[], ["--sql", "FROM data"]])
def test_a_label_such_as_na_is_never_dropped_silently(hr, query):
    frame = table(900).assign(y=lambda f: f.pop("city").map({"Oslo": "Europe", "Lima": "NA"}).fillna("Asia"))
    message = hr.fails(3, "train", save(frame, "t.csv"), "--target", "y", *query)
    assert '"NA" could be a class' in message
    as_class = ["--null", ""] if query else ["--classes", "NA"]
    assert " ".join(as_class).strip() in message
    assert hr.train("t.csv", *query, *as_class)["classes"] == ["Asia", "Europe", "NA"]
    assert hr.json("evaluate", "model.hrm", "t.csv")["rows"]["test"] == 900
    assert hr.train("t.csv", *query, "--null", "NA")["rows"]["skipped"] == (frame.y == "NA").sum()
    assert hr.train(save(frame, "t.parquet"), *query)["classes"] == ["Asia", "Europe", "NA"]


@pytest.mark.parametrize(
    "values",
    [
        "'NA', 'N/A', '', ' a ', NULL, '__HIVE_DEFAULT_PARTITION__', 'a/b=c+%20', '..'",
        "'1.10', '1.1', '007'",
        "'1', '2'",
        "1::TINYINT, -2, NULL",
        "1.50::DECIMAL(9, 2), 2",
        "0.1::DOUBLE, 2",
        "DATE '2026-01-02', NULL",
        "TIMESTAMP '2026-01-02', TIMESTAMP '2026-01-02 03:04:05.678'",
        "true, false",
    ],
)
def test_partitions_read_back_unchanged(hr, values):
    query = f"SELECT unnest([{values}]) AS k, generate_subscripts([{values}], 1) AS n"
    assert hr.json("sql", query, "-o", "out", "--partition-by", "k")["warnings"] == []
    wanted, got = hr.json("sql", query), hr.json("sql", "SELECT k, n FROM data ORDER BY n", "out")
    assert (got["columns"], got["data"]) == (wanted["columns"], wanted["data"])
    assert hr.json("describe", "out/*/*.parquet", "--where", f"k = [{values}][1]")["rows"] == 1


@pytest.mark.parametrize("ending", ["parquet", "jsonl"])
def test_lists_of_integers_of_one_length_are_vectors_and_sets(hr, ending):
    weeks = np.random.default_rng(0).integers(0, 12, (3000, 4))
    y = 2.0 * weeks[:, 3] - weeks[:, 0] + 30 * (weeks == 7).sum(axis=1)

    def write(lists, name):
        frame = pd.DataFrame({"weeks": lists, "y": y[: len(lists)]})
        frame.to_parquet(name) if ending == "parquet" else frame.to_json(name, orient="records", lines=True)
        return name

    assert hr.train(write(weeks.tolist(), "t"))["metrics"]["r2"] > 0.999
    # The model says what a list is, whatever the new rows' lengths suggest.
    assert hr.predict(write([weeks[0].tolist(), [1]], "new")).prediction[0] == pytest.approx(y[0], abs=0.5)


def test_sparks_vectors_are_read_dense_and_sparse(hr):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 6)) * (rng.random((2000, 6)) < 0.5)
    dense = [{"type": 1, "size": None, "indices": None, "values": row.tolist()} for row in x]
    sparse = [
        {"type": 0, "size": 6, "indices": row.nonzero()[0].tolist(), "values": row[row != 0].tolist()} for row in x
    ]
    y = x @ np.arange(6)
    pq.write_table(pa.table({"features": dense[:1000] + sparse[1000:], "y": y}), "spark.parquet")
    pq.write_table(pa.table({"features": x.tolist(), "y": y}), "plain.parquet")
    assert hr.digest("spark.parquet") == hr.digest("spark.parquet", "--sql", "FROM data") == hr.digest("plain.parquet")


def test_a_model_of_format_version_2_reads_cells_as_it_did(hr):
    """Its columns have N/A, numbers as text, lists of integers, UUIDs, long decimals and Spark's vectors."""
    fixtures = ROOT / "tests/fixtures"
    done = hr.run("predict", fixtures / "v2-cells.hrm", fixtures / "v2-cells.parquet")
    assert done.stderr.count("warning") == 0
    wanted = pd.read_csv(fixtures / "v2-cells-predictions.csv")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(done.stdout)), wanted, atol=1e-5)
    updated = hr.json("train", fixtures / "v2-cells.parquet", "--init", fixtures / "v2-cells.hrm")
    assert "new_categories" not in warnings(updated)
    assert np.corrcoef(hr.predict(fixtures / "v2-cells.parquet").prediction, wanted.prediction)[0, 1] > 0.99
