import bz2
import csv
import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import save, table, warnings


def rich():
    rng = np.random.default_rng(1)
    frame = table(600)
    frame["price"] = rng.integers(100, 900_000_000, 600) / 100
    frame["day"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(0, 400, 600), "D")
    frame["member"] = rng.random(600) < 0.4
    frame["note"] = rng.choice(['5" disk, new', "a;b", "two\nlines", "it's", "€ 5 – ok"], 600)
    return frame


def text(frame=None, **options):
    return (rich() if frame is None else frame).to_csv(**{"index": False, **options})


def with_column(name, spell, **options):
    return text(rich().assign(**{name: rich()[name].map(spell)}), **options)


def padded():
    rows = csv.reader(text().splitlines(keepends=True))
    return "".join(
        " , ".join('"' + cell.replace('"', '""') + '"' if set(cell) & set('",\n') else cell for cell in row) + " \n"
        for row in rows
    )


def twice(compress):
    data = text().encode()
    return compress(data[:9000]) + compress(data[9000:])


DIALECTS = {
    "plain": text,
    "semicolons": lambda: text(sep=";"),
    "tabs": lambda: text(sep="\t"),
    "pipes": lambda: text(sep="|"),
    "excel hint": lambda: "sep=;\r\n" + text(sep=";", lineterminator="\r\n"),
    "crlf": lambda: text(lineterminator="\r\n"),
    "cr": lambda: text(lineterminator="\r", quoting=csv.QUOTE_NONNUMERIC),
    "no last newline": lambda: text().rstrip(),
    "all quoted": lambda: text(quoting=csv.QUOTE_ALL),
    "single quotes": lambda: text(quotechar="'", quoting=csv.QUOTE_ALL),
    "backslash escapes": lambda: text(doublequote=False, escapechar="\\"),
    "padded": padded,
    "title": lambda: "Sales report\nMade on 2026-01-02, by hand\n\n" + text(),
    "padded title": lambda: "Sales report,,,,,,,,\n,,,,,,,,\n" + text(),
    "comments": lambda: "# made by a tool, version 2\n#\n" + text(),
    "blank rows": lambda: text(rich()[:300]) + "\n  \n,,,,,,,,\n" + text(rich()[300:], header=False) + "\n,,,,,,,,\n\n",
    "repeated header": lambda: text(rich()[:300]) + text(rich()[300:]),
    "trailing separator": lambda: text(lineterminator=",\n", quoting=csv.QUOTE_NONNUMERIC),
    "bom": lambda: text().encode("utf-8-sig"),
    "utf-16": lambda: text(sep="\t").encode("utf-16"),
    "utf-32": lambda: text().encode("utf-32"),
    "decimal commas": lambda: text(sep=";", decimal=","),
    "quoted decimal commas": lambda: text(decimal=","),
    "thousands": lambda: with_column("price", "{:,.2f}".format),
    "currency": lambda: with_column("price", "${:,.2f}".format),
    "german": lambda: with_column(
        "price", lambda v: f"{v:,.2f} €".translate(str.maketrans(",.", ".,")), sep=";", decimal=","
    ),
    "french": lambda: with_column(
        "price", lambda v: f"{v:,.2f}".translate(str.maketrans(",.", "\u202f,")), sep=";", decimal=","
    ),
    "brackets": lambda: with_column("x", lambda v: f"({-v})" if v < 0 else v),
    "trailing minus": lambda: with_column("x", lambda v: f"{-v}-" if v < 0 else v),
    "percent": lambda: with_column("x", lambda v: f"{v * 100:.2f}%"),
    **{
        f"null {word}": lambda word=word: text(na_rep=word)
        for word in ["NA", "?", "null", "N/A", "NaN", "\\N", "None", "-"]
    },
    "yes and no": lambda: with_column("member", {True: "yes", False: "No"}),
    "ones and zeros": lambda: with_column("member", int),
    **{
        f"date {form}": lambda form=form: text(date_format=form)
        for form in [
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%Y/%m/%d",
            "%d-%b-%Y",
            "%B %d, %Y",
            "%Y-%m-%dT00:00:00+01:30",
            "%m/%d/%Y 12:00 AM",
        ]
    },
    "other column order": lambda: text(rich().iloc[:, ::-1]),
    "gzip": lambda: twice(gzip.compress),
    "bzip2": lambda: twice(bz2.compress),
    "zstd": lambda: twice(lambda data: pa.compress(data, "zstd", asbytes=True)),
}


@pytest.mark.parametrize("write", DIALECTS.values(), ids=DIALECTS)
def test_each_dialect_trains_to_the_same_model(hr, write):
    contents = write()
    Path("data.csv").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    wanted, got = hr.train(save(rich(), "data.parquet")), hr.train("data.csv")
    assert wanted["features"] == 8
    assert (got["rows"], got["model"]) == (wanted["rows"], wanted["model"])
    assert hr.predict("data.csv", "--blank-rows", "skip").equals(hr.predict("data.parquet"))


def test_standard_input_is_read(hr):
    with save(table(), "data.csv").open() as stream:
        assert hr.digest("-", stdin=stream) == hr.digest("data.csv")


def test_a_file_without_a_header_gets_numbered_columns(hr):
    Path("data.csv").write_text(text(table(), header=False))
    result = hr.train("data.csv", "--split", 0, target="column_5")
    assert result["rows"]["train"] == 2000
    assert "--header" in warnings(result)["no_header"]


def test_every_detection_has_an_override(hr):
    Path("data.csv").write_bytes(
        (
            "1:2:3:4:5\n" + text(table(), sep=":", quotechar="~", quoting=csv.QUOTE_ALL, decimal=",", na_rep="gone")
        ).encode("cp1252")
    )
    options = [
        "--skip-rows",
        1,
        "--separator",
        ":",
        "--quote",
        "~",
        "--header",
        "yes",
        "--decimal",
        ",",
        "--thousands",
        "none",
    ]
    assert hr.digest(
        "data.csv", *options, "--null", "gone", "--encoding", "windows-1252", "--format", "csv"
    ) == hr.digest(save(table(), "a.csv"))


def test_repeated_empty_and_row_name_columns(hr):
    Path("data.csv").write_text(text(table(), index=True, header=["x", "x", "", "gappy", "y"]))
    result = hr.train("data.csv")
    assert result["features"] == 4
    assert '"x_2", "column_4"' in warnings(result)["renamed_column"]
    assert "row_names" in warnings(result)
    assert list(hr.predict("data.csv", "--keep", "x_2").x_2) == list(table()["count"])


def test_day_and_month_are_never_guessed(hr):
    frame = table().assign(
        day=lambda f: pd.to_datetime({"year": 2025, "month": f["count"] % 12 + 1, "day": f["count"] % 11 + 1})
    )
    Path("data.csv").write_text(text(frame, date_format="%d/%m/%Y"))
    message = hr.fails(3, "train", "data.csv", "--target", "y")
    assert "data.csv, line" in message and '"day"' in message and "--date-order" in message
    assert hr.digest("data.csv", "--date-order", "dmy") == hr.digest(save(frame, "data.parquet"))
    assert hr.train("data.csv", "--drop", "day")["features"] == 4


def test_one_late_date_settles_the_order(hr):
    frame = table(60_000).assign(day=pd.to_datetime(["2025-01-02"] * 59_999 + ["2025-03-25"]))
    Path("data.csv").write_text(text(frame, date_format="%m/%d/%Y"))
    assert hr.digest("data.csv", "--epochs", 1) == hr.digest(save(frame, "data.parquet"), "--epochs", 1)


def test_a_comma_that_could_be_either_mark_is_not_guessed(hr):
    frame = table()[["count", "y"]].assign(size=lambda f: 1000 + f["count"] * 37 + f.y)
    Path("data.csv").write_text(text(frame.assign(size=frame["size"].map("{:,}".format))))
    assert "--decimal" in hr.fails(3, "train", "data.csv", "--target", "y")
    assert hr.digest("data.csv", "--thousands", ",") == hr.digest(save(frame, "data.parquet"))


def test_na_among_country_codes_is_namibia(hr):
    frame = table().assign(country=lambda f: np.where(f.y == 1, "NA", np.where(f.x > 0, "ZA", None)))
    assert hr.train(save(frame, "data.csv"), "--drop", "x,count", "--allow-leak")["metrics"]["auc"] == 1
    assert hr.predict(save(frame[frame.y == 1].head(1), "one.csv")).prediction[0] == 1
    assert hr.train("data.csv", "--allow-leak", target="country")["classes"] == ["NA", "ZA"]


def test_postal_codes_stay_text(hr):
    frame = table().assign(zip=lambda f: np.where(f.y == 1, "00501", np.where(f.x > 0, "501", "10001")))
    assert hr.train(save(frame, "data.csv"), "--drop", "x,count", "--allow-leak")["metrics"]["auc"] == 1
    hr.json("predict", "model.hrm", "data.csv", "--keep", "zip", "-o", "out.csv")
    assert (
        list(pd.read_csv("out.csv", dtype=str).zip)
        == list(hr.predict("data.csv", "--keep", "zip").zip)
        == list(frame.zip)
    )


def test_integers_for_a_million_rows_and_then_a_fraction(hr):
    frame = pd.DataFrame({"n": np.arange(1_100_000) % 977, "y": np.arange(1_100_000) % 2})
    Path("data.csv").write_text(text(frame) + "2.5,1\n")
    whole = pd.concat([frame, pd.DataFrame({"n": [2.5], "y": [1]})])
    assert hr.digest("data.csv", "--epochs", 1) == hr.digest(save(whole, "data.parquet"), "--epochs", 1)


def test_a_column_that_is_empty_for_a_long_time_gets_its_type(hr):
    frame = table(60_000).assign(late=[None] * 59_000 + ["a", "b"] * 500)
    assert hr.digest(save(frame, "data.csv"), "--epochs", 1) == hr.digest(save(frame, "data.parquet"), "--epochs", 1)


@pytest.mark.parametrize("rows", [100, 90_000])
@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("0.5,12O,Oslo,1,1", ['column "count"', '"12O"', "--types count=string"]),
        ("0.5,12,Oslo,1", ["4 cells", "5 columns"]),
        ("0.5,12,Oslo,Norway,1,1", ["6 cells"]),
    ],
)
def test_a_bad_row_stops_the_run_or_goes_to_a_side_file(hr, rows, row, words):
    frame = table(rows).replace("Lima", "Li\nma")
    head = text(frame[:-10])
    Path("data.csv").write_text(head + "\n" + row + "\n" + text(frame[-10:], header=False))
    line = head.count("\n") + 2
    message = hr.fails(3, "train", "data.csv", "--target", "y")
    assert all(word in message for word in [f"data.csv, line {line}", "--bad-rows skip", *words]), message
    for _ in ("cold", "warm"):
        result = hr.train("data.csv", "--bad-rows", "skip", "--epochs", 1)
        assert result["rows"]["skipped"] == 1
        assert pd.read_csv("model.hrm.bad-rows.csv")[["file", "line", "row"]].values.tolist() == [
            ["data.csv", line, row]
        ]
        Path("model.hrm.bad-rows.csv").unlink()
    assert result["model"]["digest"] == hr.digest(save(frame, "clean.csv"), "--epochs", 1)
    assert hr.predict("data.csv", "--bad-rows", "skip", "--keep", "x").equals(hr.predict("clean.csv", "--keep", "x"))
    assert len(pd.read_csv("predictions.parquet.bad-rows.csv")) == 1


def test_a_quote_that_never_closes_is_an_error_even_when_skipping(hr):
    Path("data.csv").write_text(text(table()) + '1,2,"Oslo,3,1\n' + text(table(), header=False))
    assert "line 2002" in hr.fails(3, "train", "data.csv", "--target", "y", "--bad-rows", "skip")


@pytest.mark.parametrize(
    ("name", "contents", "words"),
    [
        ("long.csv", lambda: b"a,y\n1,0\n" + b"x" * 9_000_000 + b",1\n", ["line 3", "8 MiB"]),
        (
            "wide.csv",
            lambda: (",".join(f"c{i}" for i in range(40_000)) + "\n" + "1," * 39_999 + "1\n").encode(),
            ["32,768"],
        ),
        ("deep.jsonl", lambda: b'{"a":' * 100 + b"1" + b"}" * 100, ["line 1", "nested"]),
        (
            "bomb.csv.zst",
            lambda: pa.compress(b"a,y\n1,0\n" + (b" " * 9999 + b"\n") * 40_000, "zstd", asbytes=True),
            ["expands"],
        ),
        ("cut.csv.gz", lambda: gzip.compress(text().encode())[:-500], ["cut short"]),
        ("cut.parquet", lambda: table().to_parquet()[:-20], ["damaged"]),
        ("sheet.xlsx", lambda: b"PK\x03\x04" + bytes(100), ["damaged"]),
        ("list.json", lambda: b"[[1, 2], [3, 4]]", ["a list of objects"]),
        ("no-mark.csv", lambda: text().encode("utf-16-be"), ["--encoding utf-16le or utf-16be"]),
        ("noise.bin", lambda: np.random.default_rng(0).bytes(5000), ["not text"]),
    ],
)
def test_limits_and_wrong_files_are_refused_by_name(hr, name, contents, words):
    Path(name).write_bytes(contents())
    message = hr.fails(3, "train", name, "--target", "y")
    assert all(word in message for word in [name, *words]), message


def test_csv_spectrum(hr, shared):
    hr.train(save(table().rename(columns={"x": "k"})[["k", "y"]], "train.csv"))
    Path("k=1").mkdir()
    files = sorted((shared / "csv-spectrum/csvs").iterdir())
    assert len(files) == 12
    for file in files:
        Path("k=1/data.csv").write_bytes(file.read_bytes())
        if file.stem == "location_coordinates":  # Its JSON disagrees with it at the source.
            wanted = list(csv.DictReader(file.read_text().splitlines()))
        else:
            wanted = json.loads((shared / f"csv-spectrum/json/{file.stem}.json").read_text())
        hr.json("predict", "model.hrm", "k=1", "--keep", ",".join(wanted[0]), "-o", "out.csv", "--raw-csv")
        with open("out.csv", newline="") as stream:
            assert [{name: row[name] for name in wanted[0]} for row in csv.DictReader(stream)] == wanted, file.name


def test_labels_spelled_differently_in_the_test_file(hr, shared):
    adult = shared / "adult"
    results = [
        hr.train(adult / "train.csv", "--test", adult / name, target="income")
        for name in ("test.csv", "test_dotted_labels.csv")
    ]
    assert results[0]["metrics"] == results[1]["metrics"]


def test_an_ordinary_row_that_is_called_a_total_gets_a_warning(hr):
    Path("data.csv").write_text(text(table()[["city", "x", "y"]]) + "Total,3.5,1\n")
    assert list(warnings(hr.train("data.csv"))) == ["totals_row"]


@pytest.mark.parametrize("separator", ["\t", ","])
def test_two_stray_quotes_never_swallow_the_rows_between(hr, separator):
    frame = table(900).assign(city=lambda f: f.city.mask(f.index == 400, '"hi there').mask(f.index == 700, 'so 5"'))
    Path("data.csv").write_text(text(frame, sep=separator, quoting=csv.QUOTE_NONE, quotechar="~"))
    message = hr.fails(3, "train", "data.csv", "--target", "y")
    assert "line 402" in message and "--quote none" in message
    assert hr.digest("data.csv", "--quote", "none") == hr.digest(save(frame, "data.parquet"))


def test_na_among_longer_codes_is_a_value_where_blanks_mark_the_gaps(hr):
    frame = table().assign(city=lambda f: f.city.map({"Lima": "NA", "Oslo": "EMEA", "Zürich": "APAC"}))
    assert hr.digest(save(frame, "data.csv")) == hr.digest(save(frame, "data.parquet"))


@pytest.mark.parametrize(
    ("spell", "kind"),
    [
        (lambda n: f"{1980 + n // 12}-{n % 12 + 1:02}", "time"),
        (lambda n: f"{pd.Timestamp('2020-01-01') + pd.Timedelta(days=n):%d%b%Y}", "time"),
        (lambda n: f"{n // 60:02}:{n % 60:02}:00", "float"),
        (lambda n: f" $({500 - n}.50)", "float"),
    ],
    ids=["months", "SAS dates", "times of day", "accounting"],
)
def test_other_spellings_are_not_taken_for_categories(hr, spell, kind):
    result = hr.train(save(pd.DataFrame({"x": map(spell, range(400)), "y": range(400)}), "data.csv"), "--split-random")
    assert result["types"] == {"x": kind}
    assert result["metrics"]["r2"] > 0.999


def test_a_model_remembers_how_values_were_written(hr):
    frame = table().assign(day=lambda f: pd.to_datetime({"year": 2025, "month": f["count"] % 12 + 1, "day": 3}))
    frame["x"] = (frame.x.abs() + 1).round(3)
    Path("data.csv").write_text(text(frame, sep=";", decimal=",", na_rep="-999", date_format="%d/%m/%Y"))
    hr.train("data.csv", "--null=-999", "--decimal", ",", "--date-order", "dmy")
    assert hr.predict("data.csv").equals(hr.predict(save(frame, "data.parquet")))
