import decimal
import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import save, save_parts, table, warnings, with_users


def ipc(data, path, new=pa.ipc.new_file, **options):
    with new(path, data.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(data, max_chunksize=700)


def parquet(**options):
    return lambda data, path: pq.write_table(data, path, **options)


def retyped(**types):
    return lambda data, path: pq.write_table(
        data.cast(pa.schema({f.name: types.get(f.name, f.type) for f in data.schema})), path
    )


def json_lines(data):
    return "".join(json.dumps({k: v for k, v in row.items() if v is not None}) + "\n" for row in data.to_pylist())


WRITERS = {
    "small pages and groups": parquet(
        row_group_size=777, data_page_size=200, write_batch_size=50, dictionary_pagesize_limit=300
    ),
    "pages v2": parquet(data_page_version="2.0", compression="zstd"),
    "no dictionaries": parquet(use_dictionary=False, compression="none"),
    "other encodings": parquet(
        use_dictionary=False,
        column_encoding={"count": "DELTA_BINARY_PACKED", "city": "DELTA_BYTE_ARRAY", "x": "BYTE_STREAM_SPLIT"},
    ),
    "narrow types": retyped(
        x=pa.float32(), count=pa.uint32(), y=pa.bool_(), city=pa.dictionary(pa.int8(), pa.string())
    ),
    "decimals": retyped(x=pa.decimal128(12, 4), city=pa.binary()),
    "arrow file": ipc,
    "arrow file, compressed": lambda data, path: ipc(data, path, compression="zstd"),
    "arrow stream": lambda data, path: ipc(data, path, pa.ipc.new_stream),
    "json lines": lambda data, path: Path(path).write_text(json_lines(data)),
    "json lines with NaN": lambda data, path: Path(path).write_text(
        "".join(json.dumps(row) + "\n" for row in data.to_pandas().to_dict("records"))
    ),
    "json lines, gzip": lambda data, path: Path(path).write_bytes(gzip.compress(json_lines(data).encode())),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_each_format_trains_to_the_same_model(hr, write):
    frame = table(5000)
    write(pa.Table.from_pandas(frame), "data")
    assert hr.digest("data") == hr.digest(save(frame, "data.csv"))
    assert (
        hr.predict("data", "--keep", "count")
        .astype(float)
        .equals(hr.predict("data.csv", "--keep", "count").astype(float))
    )


def test_files_of_several_partitions_agree_in_every_format(hr):
    """With 300 columns a partition has 65,536 rows, so readers start in mid-file, mid-group and mid-page."""
    frame = with_users(table(140_000), 30_000)
    frame = pd.concat(
        [
            frame,
            pd.DataFrame(
                {f"pad{i}": np.int8(i % 2) * frame.y.shift(i + 1, fill_value=0).astype("int8") for i in range(294)}
            ),
        ],
        axis=1,
    )
    frame["flag"] = frame.x > 1
    data = pa.Table.from_pandas(frame)
    pq.write_table(data, "one-group.parquet")
    pq.write_table(data, "groups.parquet", row_group_size=50_001)
    ipc(data, "data.arrow")
    import pyarrow.csv

    pyarrow.csv.write_csv(data, "data.csv")
    Path("data.csv.gz").write_bytes(gzip.compress(Path("data.csv").read_bytes(), 1))
    names = ["one-group.parquet", "groups.parquet", "data.arrow", "data.csv", "data.csv.gz"]
    assert len({hr.digest(name, "--epochs", 1) for name in names}) == 1
    assert len(hr.entries("blocks")) == 3 * len(names)
    wanted = hr.predict("data.csv.gz", "--keep", "user")
    assert list(wanted.user) == list(frame.user)
    assert all(hr.predict(name, "--keep", "user").equals(wanted) for name in names[:4])
    digest = hr.digest("data.csv.gz", "--epochs", 1)
    for path in hr.entries("blocks")[::2]:
        path.unlink()
    assert {hr.digest(name, "--epochs", 1) for name in names} == {digest}


def test_parquet_from_other_writers(hr, shared):
    """Each file gives pyarrow's rows, and trains to the model that pyarrow's reading of it does."""
    hr.train(save(table().rename(columns={"x": "k"})[["k", "y"]], "train.csv"), "-o", "by-path.hrm")
    expected = json.loads((shared / "parquet-testing/expected.json").read_text())
    assert len(expected) == 25
    for name, facts in expected.items():
        data = pq.read_table(shared / facts["file"])
        for k in (0, 1):
            for folder in ("parquet", "arrow"):
                Path(f"{folder}/k={k}/j={k}").mkdir(parents=True, exist_ok=True)
            shutil.copyfile(shared / facts["file"], f"parquet/k={k}/j={k}/data")
            ipc(data, f"arrow/k={k}/j={k}/data")
        flat = data.flatten()
        kept = [f"--keep={column}" for column in flat.column_names]
        hr.json("predict", "by-path.hrm", "parquet/k=1", *kept, "-o", "out.parquet")
        out = pq.read_table("out.parquet")
        assert len(out) == facts["rows"], name
        for column in flat.column_names:
            assert out[column].cast(flat[column].type).to_pandas().equals(flat[column].to_pandas()), (name, column)
        if facts["rows"] > 0:
            options = ["--split", 0, "--epochs", 1, "--date-order", "mdy", "--allow-leak"]
            assert hr.digest("parquet", *options, target="k") == hr.digest("arrow", *options, target="k"), name


def test_files_are_matched_by_name_and_get_one_type(hr):
    frame = table(4000)
    frame.loc[:999, "gappy"] = np.nan
    frame.loc[3000:, "city"] = None
    wanted = hr.digest(save_parts(frame, "clean", 4))
    save(frame[:1000].assign(gappy=None).astype({"count": "int32"}), "mixed/a.parquet")
    save(frame[1000:2000].astype({"count": float}).iloc[:, ::-1], "mixed/b.parquet")
    save(frame[2000:3000].rename(columns=str.upper), "mixed/c.csv")
    save(frame[:0].assign(stray=1), "mixed/c-no-rows.csv")
    save(frame[3000:].drop(columns="city"), "mixed/d.csv")
    result = hr.train("mixed")
    assert result["model"]["digest"] == wanted
    assert list(warnings(result)) == ["missing_column"]
    assert "mixed/d.csv" in warnings(result)["missing_column"] and '"city"' in warnings(result)["missing_column"]
    assert (
        hr.json("train", *sorted(Path("mixed").iterdir(), reverse=True), "mixed/*.csv", "--target", "y")["model"][
            "digest"
        ]
        == wanted
    )


def test_wild_values_give_a_finite_model(hr):
    frame = table(3000).assign(same=7, y=lambda f: f.y.astype(float))
    clean = hr.train(save(frame, "clean.csv"))["metrics"]["auc"]
    frame.loc[:5, "x"] = [np.inf, -np.inf, np.nan, 1e308, -1e308, 1e-320]
    frame.loc[10:19, "y"] = np.nan
    for ending in ("csv", "parquet"):
        result = hr.train(save(frame, f"data.{ending}"))
        assert result["rows"]["skipped"] == 10
        assert {"skipped_rows", "constant_column"} == set(warnings(result))
        assert result["metrics"]["auc"] > clean - 0.01
        assert np.isfinite(hr.predict(f"data.{ending}").probability).all()


def test_a_folder_as_spark_writes_it(hr):
    frame = table(6000).assign(
        at=lambda f: pd.Timestamp("2025-03-01") + pd.to_timedelta(f["count"], "h"), month=lambda f: f["count"] % 3
    )
    frame.loc[:200, "city"] = None
    for (city, month), rows in frame.fillna({"city": "__HIVE_DEFAULT_PARTITION__"}).groupby(["city", "month"]):
        folder = Path(f"spark/city={city.replace(' ', '%20')}/month={month:02}")
        folder.mkdir(parents=True)
        data = pa.Table.from_pandas(rows.drop(columns=["city", "month"]), preserve_index=False)
        pq.write_table(
            data, folder / "part-00000.snappy.parquet", use_deprecated_int96_timestamps=True, store_schema=False
        )
        (folder / ".part-00000.snappy.parquet.crc").write_bytes(b"crc")
    Path("spark/_SUCCESS").touch()
    save(frame, "spark/_temporary/0/part.parquet")
    flat = hr.train(save(frame, "flat.parquet"))
    for location in ("spark", "spark/*/*/*", "spark/**/*.parquet"):
        result = hr.train(location)
        assert (result["rows"], result["split"], warnings(result)) == (flat["rows"], flat["split"], {})
        assert result["metrics"] == pytest.approx(flat["metrics"], abs=2e-3)
    assert set(hr.predict("spark/city=New%20York", "--keep", "city").city) == {"New York"}


RNG = np.random.default_rng(0)
LABELS = RNG.integers(0, 2, 2000)
DAYS = RNG.integers(0, 100, 2000) * 7 + np.where(LABELS == 1, 2, RNG.integers(3, 7, 2000))
SIGNALS = {
    "weekday": pa.array(DAYS.astype("int32"), pa.date32()),
    "hour": pa.array(
        RNG.integers(0, 700, 2000) * 86400 + np.where(LABELS == 1, 12, RNG.choice([3, 20], 2000)) * 3600,
        pa.timestamp("s"),
    ),
    "time of day": pa.array((LABELS * 3600).astype("int32"), pa.time32("s")),
    "decimal": pa.array([decimal.Decimal(int(y)) / 100 for y in LABELS]),
    "struct": pa.array([{"inner": {"v": int(y)}} for y in LABELS]),
    "list of words": pa.array([[f"w{RNG.integers(9)}", "yes" if y else "no"] for y in LABELS]),
    "list of ids": pa.array([[int(RNG.integers(9)), 100 + int(y)] for y in LABELS]),
    "vector": pa.array([[RNG.random(), y * 1e6] for y in LABELS]),
    "map": pa.array([[("k", float(y))] for y in LABELS], pa.map_(pa.string(), pa.float64())),
}


@pytest.mark.parametrize("signal", SIGNALS.values(), ids=SIGNALS)
def test_each_type_is_learned_from(hr, signal):
    pq.write_table(pa.table({"signal": signal, "noise": np.arange(2000) % 997, "y": LABELS}), "data.parquet")
    assert hr.train("data.parquet", "--allow-leak")["metrics"]["auc"] > 0.999


@pytest.mark.parametrize("name", ["struct", "list of words", "list of ids", "vector"])
def test_nested_json_means_what_nested_parquet_does(hr, name):
    data = pa.table({"signal": SIGNALS[name], "noise": np.arange(2000) % 997, "y": LABELS})
    pq.write_table(data, "data.parquet")
    Path("data.jsonl").write_text(json_lines(data))
    assert hr.digest("data.jsonl", "--allow-leak") == hr.digest("data.parquet", "--allow-leak")


def test_an_unusable_column_is_named_with_the_reason(hr):
    pq.write_table(pa.Table.from_pandas(table(100)).append_column("grid", pa.array([[[1]]] * 100)), "data.parquet")
    message = warnings(hr.train("data.parquet"))["unusable_column"]
    assert '"grid"' in message and "list<" in message


def test_words_have_no_letter_case_or_punctuation(hr):
    rng = np.random.default_rng(0)
    reviews = [
        f"Order {n}: {'GREAT, thanks' if y else 'awful.'} w{rng.integers(10**6)}"
        for n, y in enumerate(np.tile(LABELS, 4))
    ]
    data = save(pd.DataFrame({"review": reviews, "noise": rng.random(8000), "y": np.tile(LABELS, 4)}), "data.csv")
    assert "--types review=text" in warnings(hr.train(data, "--types", "review=string"))["id_column"]
    assert hr.train(data)["metrics"]["accuracy"] == 1
    assert list(
        hr.predict(save(pd.DataFrame({"review": ["great!", "Awful"], "noise": 0.5}), "new.csv")).prediction
    ) == [1, 0]


def pairs(rows=4000):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"user": rng.integers(0, 6, rows), "item": rng.integers(0, 6, rows), "noise": rng.random(rows)}
    )
    return frame.assign(y=(frame.user + frame.item) % 2)


@pytest.mark.parametrize("cross", ["user:item", "u*:?tem", "*:*"])
def test_crosses_learn_what_no_single_column_shows(hr, cross):
    data, types = save(pairs(), "data.csv"), ["--types", "user=string,item=string"]
    assert hr.train(data, *types)["metrics"]["auc"] < 0.6
    assert hr.train(data, *types, "--cross", cross)["metrics"]["auc"] == 1
    assert list(hr.predict(data).prediction) == list(pairs().y)


def test_vowpal_wabbit_text(hr):
    lines = [
        f"{2 * r.y - 1} 'r{r.Index}|user u{r.user} |item:2 i{r.item}:0.5 | noise:{r.noise:.3f}\n"
        for r in pairs().itertuples()
    ]
    Path("data.txt").write_text("".join(lines))
    result = hr.train("data.txt", "--cross", "u*:i*", target=None)
    assert (result["positive"], result["features"], result["metrics"]["auc"]) == ("1", 3, 1)
    Path("new.vw").write_text("'first |user u1 |item i2\nsecond|item i1 unseen |user u1\n")
    assert hr.predict("new.vw", "--keep", "tag")[["tag", "prediction"]].values.tolist() == [
        ["first", 1],
        ["second", -1],
    ]


@pytest.mark.parametrize(
    ("line", "same"),
    [
        ("{y} |f :{a} :{b}", "{y} |f 0:{a} 1:{b}"),
        ("{y} |f a:{a} |f :{b}", "{y} |f a:{a} 0:{b}"),
        ("row {a}\t{y} |f a:{a}\tb:{b}", "{y} |f a:{a} b:{b}"),
    ],
)
def test_vowpal_wabbit_lines_mean_what_they_do_there(hr, line, same):
    """VW 9.10's --audit gives each pair of lines the same features."""
    values = np.random.default_rng(0).random((500, 2)).round(3)
    for name, form in (("a.vw", line), ("b.vw", same)):
        Path(name).write_text("".join(form.format(y=a - b, a=a, b=b) + "\n" for a, b in values))
    assert hr.digest("a.vw", target=None) == hr.digest("b.vw", target=None)


def test_vowpal_wabbit_namespaces_keep_their_case_and_text_is_a_value(hr):
    Path("t").mkdir()
    Path("t/1.vw").write_text("10 |a x |c city:paris\n11 |a x |c city:info\n" * 50)
    Path("t/2.vw").write_text("20 |A x |c city:paris\n21 |A x |c city:info\n" * 50)
    hr.train("t", "--split", 0, "--task", "regression", target=None)
    assert list(hr.predict("t/1.vw").prediction[:2]) == pytest.approx([10, 11], abs=0.1)
    assert list(hr.predict("t/2.vw").prediction[:2]) == pytest.approx([20, 21], abs=0.1)


def test_vowpal_wabbit_weights(hr):
    Path("data.vw").write_text("1 3 |a x\n-1 |a x\n1 1.0 |a z\n-1 3 |a z\n" * 500)
    hr.train("data.vw", "--split", 0, target=None)
    assert list(hr.predict("data.vw").probability[:4]) == pytest.approx([0.75, 0.75, 0.25, 0.25], abs=0.005)


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("1:2:0.4 | a", "contextual bandit"),
        ("shared | a\n0:1:0.5 | b", "multi-line"),
        ("1:0 2:1 | a", "cost-sensitive"),
        ("1 | a:3b", "not a number"),
    ],
)
def test_other_vowpal_wabbit_examples_are_refused_by_name(hr, line, word):
    Path("data.vw").write_text("1 | a\n-1 | b\n" + line + "\n")
    message = hr.fails(3, "train", "data.vw")
    assert "data.vw, line 3" in message and word in message


def test_sparse_values_far_from_zero_are_learned(hr):
    years = np.random.default_rng(0).integers(1990, 2011, 3000)
    Path("data.svm").write_text("".join(f"{int(year > 2000)} 1:{year} 2:{n % 700}\n" for n, year in enumerate(years)))
    assert hr.train("data.svm", target=None)["metrics"]["log_loss"] < 0.15


def test_libsvm_text_matches_the_same_table_as_csv(hr):
    from sklearn.datasets import dump_svmlight_file

    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 12)) * (rng.random((6000, 12)) < 0.4)
    y = x @ rng.normal(size=12) + rng.normal(0, 0.1, 6000)
    x *= 10.0 ** np.arange(-5, 7)
    dump_svmlight_file(x, y, "data.txt", comment="made for a test", query_id=np.arange(6000) // 10)
    result = hr.train("data.txt", target=None)
    assert result["task"] == "regression"
    assert result["metrics"]["rmse"] < 0.11
    hr.train(save(pd.DataFrame(x).add_prefix("x").assign(y=y), "data.csv"), "-o", "dense.hrm")
    assert (
        np.abs(hr.predict("data.txt").prediction - hr.predict("data.csv", model="dense.hrm").prediction).mean() < 0.02
    )
