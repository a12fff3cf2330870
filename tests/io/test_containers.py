"""Archives, workbooks, JSON lists, ORC, encodings, and what a folder holds."""

import datetime
import io
import json
import lzma
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pytest
import xlsxwriter
from querying import rows
from support import ROOT, save, table, warnings


def zipped(members, method=zipfile.ZIP_DEFLATED):
    contents = io.BytesIO()
    with zipfile.ZipFile(contents, "w", method) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return contents.getvalue()


def tarred(text):
    contents = io.BytesIO()
    with tarfile.open(fileobj=contents, mode="w:gz") as archive:
        member = tarfile.TarInfo("a.csv")
        member.size = len(text)
        archive.addfile(member, io.BytesIO(text))
    return contents.getvalue()


CSV = table().to_csv(index=False)
PACKED = {
    "from a Mac.zip": lambda: zipped({"d/": "", "d/größe.csv": CSV, "__MACOSX/d/._a": "x", "d/README.txt": "Hi"}),
    "stored.zip": lambda: zipped({"data": CSV}, zipfile.ZIP_STORED),
    "json.zip": lambda: zipped({"a.json": table().to_json(orient="records")}),
    "joined.csv.xz": lambda: lzma.compress(CSV[:999].encode()) + lzma.compress(CSV[999:].encode()),
    "list.json": lambda: table().to_json(orient="records").encode(),
    "indented": lambda: table().to_json(orient="records", indent=2).encode("utf-16"),
    "as jq prints.json": lambda: "\n".join(json.dumps(r, indent=2) for r in table().to_dict("records")).encode(),
}


@pytest.mark.parametrize("name", PACKED)
def test_packed_text_trains_to_the_same_model(hr, name):
    Path(name).write_bytes(PACKED[name]())
    assert hr.digest(name) == hr.digest(save(table(), "plain.csv"))


def flipped(contents, at):
    return contents[:at] + bytes([contents[at] ^ 1]) + contents[at + 1 :]


REFUSED = {
    "two.zip": (lambda: zipped({"train.csv": CSV, "test.csv": CSV}), ['"train.csv", "test.csv"', "Unpack"]),
    "flipped.zip": (lambda: flipped(zipped({"a.csv": CSV}, zipfile.ZIP_STORED), 5003), ["damaged"]),
    "cut.zip": (lambda: zipped({"a.csv": CSV})[:-90], ["damaged"]),
    "cut.xz": (lambda: lzma.compress(CSV.encode())[:-90], ["damaged"]),
    "a.tar.gz": (lambda: tarred(CSV.encode()), ["tar archive"]),
    "a.avro": (lambda: b"Obj\x01\x04\x14avro.codec", ["Avro", "Parquet"]),
    "a.xls": (lambda: b"\xd0\xcf\x11\xe0" + bytes(600), [".xls", "Save it as .xlsx"]),
    "cut.json": (lambda: table().to_json(orient="records").rpartition("{")[0].encode(), ["does not close"]),
    "columns.json": (lambda: table(9).to_json().encode(), ['orient="records"']),
    "split.json": (lambda: table(9).to_json(orient="split", indent=1).encode(), ['under "data"']),
    "bad.json": (lambda: b'[\n {"y": 1,\n "x": 2},\n {"y": oops}\n]', ["line 4"]),
    "far.orc": (lambda: pd.DataFrame({"to": np.array(["9999-12-31"], "M8[us]")}).to_orc(), ["1678 to 2261"]),
    "cut.orc": (lambda: table().to_orc()[:-9], ["damaged"]),
    "entities.xlsx": (lambda: zipped({"xl/workbook.xml": '<!DOCTYPE a [<!ENTITY b "c">]><a/>'}), ["document type"]),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_is_refused_with_the_cause(hr, name):
    write, words = REFUSED[name]
    Path(name).write_bytes(write())
    message = hr.fails(3, "train", name, "--target", "y")
    assert all(word in message for word in [name, *words]), message


def test_a_json_list_may_be_one_line_of_any_length(hr):
    frame = table(140_000)
    frame.to_json("t.json", orient="records")
    assert Path("t.json").stat().st_size > 8 << 20
    assert hr.digest("t.json", "--epochs", 1) == hr.digest(save(frame, "t.parquet"), "--epochs", 1)


def test_orc_is_read_in_partitions_that_start_within_stripes(hr):
    """With 300 columns a partition has 65,536 rows."""
    frame = table(140_000)
    frame = frame.join(pd.DataFrame({f"pad{i}": frame.y.shift(i + 1, fill_value=0).astype("int8") for i in range(295)}))
    pyarrow.orc.write_table(pa.Table.from_pandas(frame), "t.orc", stripe_size=1 << 20, compression="snappy")
    assert pyarrow.orc.ORCFile("t.orc").nstripes > 1
    assert hr.digest("t.orc", "--epochs", 1) == hr.digest(save(frame, "t.parquet"), "--epochs", 1)
    assert list(hr.predict("t.orc", "--keep", "x").x) == list(frame.x)


def test_orc_without_the_systems_time_zones_is_not_called_damaged(hr):
    pd.DataFrame({"at": pd.date_range("2026-01-01", periods=3)}).to_orc("t.orc")
    done = hr.run("describe", "t.orc", env={"TZDIR": str(hr.folder / "none")})
    assert done.returncode == 3 and "t.orc" in done.stderr and "tzdata" in done.stderr
    assert "damaged" not in done.stderr


def test_a_damaged_file_is_named_even_if_its_library_crashes(hr):
    contents = bytearray((ROOT / "tests/fixtures/seed.orc").read_bytes())
    contents[11] = 0  # Within the first stripe's row index.
    Path("t.orc").write_bytes(contents)
    done = hr.run("describe", "t.orc")
    assert done.returncode != 0
    assert "t.orc" in done.stderr
    assert "damaged" in done.stderr


@pytest.mark.parametrize("options", [{}, {"constant_memory": True}, {"date_1904": True}], ids=str)
def test_a_workbooks_cells_keep_their_values(hr, options):
    with xlsxwriter.Workbook("t.xlsx", options) as book:
        book.add_worksheet("empty")
        book.add_worksheet("hidden").write_row(0, 0, ["a", "b"])
        book.worksheets()[1].hide()
        sheet = book.add_worksheet("data")
        style = {code: book.add_format({"num_format": code}) for code in (14, "d.m.yy h:mm", "[h]:mm", '0.0 "days"')}
        sheet.write(0, 1, "A title")
        sheet.write_row(2, 1, ["note", "day", "at", "clock", "days", "ok", "ratio", "zip", "escapes"])
        for row in (3, 5):
            sheet.write_rich_string(row, 1, "two\nlines, ", book.add_format({"bold": True}), '"bold" <&>')
            sheet.write_datetime(row, 2, datetime.date(1999, 12, row), style[14])
            sheet.write_datetime(row, 3, datetime.datetime(2026, 1, 31, 8, 30, 15, 250_000), style["d.m.yy h:mm"])
            sheet.write_datetime(row, 4, datetime.timedelta(hours=26), style["[h]:mm"])
            sheet.write(row, 5, 1.234, style['0.0 "days"'])
            sheet.write(row, 6, row == 3)
            sheet.write_formula(row, 7, "=1/A1", None, 0.3 if row == 3 else "#DIV/0!")
            sheet.write_string(row, 8, "00501")
            sheet.write_string(row, 9, "a\r_x000D_")
    same = {"note": 'two\nlines, "bold" <&>', "at": "2026-01-31 08:30:15.25", "clock": 93_600, "days": 1.234}
    same["escapes"] = "a\r_x000D_"
    for option in ([], ["--decimal", ","]):
        assert rows(hr, "FROM data", "t.xlsx", *option) == [
            same | {"day": "1999-12-03", "ok": True, "ratio": 0.3, "zip": "00501"},
            same | {"day": "1999-12-05", "ok": False, "ratio": None, "zip": "00501"},
        ]


def test_a_workbook_with_several_sheets_needs_one_named(hr):
    with pd.ExcelWriter("t.xlsx", engine="openpyxl") as book:
        table(300).to_excel(book, sheet_name="2025", index=False)
        table(200, seed=1).to_excel(book, sheet_name="Next year", index=False)
    assert '--sheet with one of "2025", "Next year"' in hr.fails(3, "train", "t.xlsx", "--target", "y")
    assert "no sheet" in hr.fails(2, "train", "t.xlsx", "--target", "y", "--sheet", "2024")
    for name, frame in (("2025", table(300)), ("next year", table(200, seed=1))):
        assert hr.digest("t.xlsx", "--sheet", name) == hr.digest(save(frame, "t.csv"))


def test_a_workbooks_faults_name_their_row(hr):
    book = openpyxl.Workbook()
    for row in [["x", "note", "y"], *([n / 7, "two\nlines", n] for n in range(300))]:
        book.active.append(row)
    for cell, words in (("12,5O", 'line 200, column "x"'), ("=C200*2", "line 200, column 1: the formula")):
        book.active["A200"] = cell
        book.save("t.xlsx")
        assert words in hr.fails(3, "train", "t.xlsx", "--target", "y")
    pd.DataFrame({"a": [1, 2], "b": ["=A2*2", "=A3*2"]}).to_excel("t.xlsx", index=False, engine="xlsxwriter")
    assert "never been computed" in hr.fails(3, "describe", "t.xlsx")


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("windows-1252", "€ Zürich"),
        ("latin-1", "Zürich"),
        ("cp1251", "Москва"),
        ("shift_jis", "東京表"),
        ("gb18030", "北京"),
    ],
)
def test_other_encodings_must_be_named(hr, encoding, word):
    Path("t.csv").write_text("city,n\n" + "Oslo,1\n" * 50_000 + f"{word},2\n" * 50_000, encoding=encoding)
    message = hr.fails(3, "sql", "FROM data", "t.csv")
    assert "t.csv, line 50002" in message and "--encoding" in message
    query = "SELECT city, count(*) AS n FROM data WHERE n = 2 GROUP BY 1"
    assert rows(hr, query, "t.csv", "--encoding", encoding) == [{"city": word, "n": 50_000}]


def test_a_byte_order_mark_names_the_encoding_and_invalid_bytes_name_their_line(hr):
    for encoding in ("utf-8-sig", "utf-16", "utf-32"):
        Path("t.csv").write_text("city,n\n𝄞 Москва,1\n", encoding=encoding)
        assert rows(hr, "FROM data", "t.csv", "--encoding", "cp1252") == [{"city": "𝄞 Москва", "n": 1}]
    Path("t.csv").write_bytes(b"city,n\nOslo,1\n\x81 ,2\n")
    assert "line 3: the text is not shift_jis" in hr.fails(3, "sql", "FROM data", "t.csv", "--encoding", "shift_jis")
    Path("t.csv").write_text("n,city\n2,אילת", encoding="cp1255")  # iconv holds a last letter back.
    assert rows(hr, "FROM data", "t.csv", "--encoding", "cp1255") == [{"n": 2, "city": "אילת"}]
    for name in ("klingon", "utf-8//IGNORE"):
        assert "iconv -l" in hr.fails(2, "sql", "FROM data", "t.csv", "--encoding", name)


def test_a_data_file_in_a_folder_is_read_or_refused(hr):
    frame = pd.DataFrame({"x": np.arange(5) / 2})
    for name in ("a.csv", "b.csv.zip", "c.csv.xz", "licenses_sold.csv", "000001_0"):
        save(frame, f"t/{name}")
    frame.to_excel("t/d.xlsx", index=False)
    frame.to_orc("t/e.orc")
    for name in ("README", "notes.md", "run.log", "_SUCCESS", "~$d.xlsx"):
        Path("t", name).write_text("no data")
    result = hr.json("describe", "t")
    assert result["rows"] == 35 and "notes.md" in warnings(result)["files_ignored"]
    for name, contents, words in [
        ("f.avro", b"Obj\x01\x00", "Avro"),
        ("f.export", b"x\n1\n", "whether t/f.export is data"),
        ("g.log", b"x\n1\n", "whether t/g.log is data"),
        ("a.zip", zipped({"a.csv": "x\n1\n"}), "same rows as t/a.csv"),
        ("dictionary.csv", b"column,meaning\nx,a half\n", "none of the columns"),
    ]:
        Path("t", name).write_bytes(contents)
        assert words in hr.fails(3, "describe", "t")
        Path("t", name).unlink()
