"""No row is lost or invented, and a few odd cells do not erase a column."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from querying import rows
from support import save, table, warnings


def described(hr, *arguments):
    result = hr.json("describe", *arguments)
    return result["rows"], {column["name"] for column in result["columns"]}


@pytest.mark.parametrize(
    "names",
    [
        [0],
        [0, 1],
        [0, 1, 2],
        [1, 2, 3],
        [400.5, 401.2, 402.1, 402.8],
        ["country", 10, 25, 75, 90],
        ["country", 2019, 2020],
        ["country", 2023, 2022, 2020],
        ["country", "2026-01-01", "2026-02-01"],
    ],
    ids=str,
)
@pytest.mark.parametrize("has_index", [False, True])
def test_a_header_of_numbers_years_or_dates_is_a_header(hr, names, has_index):
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(50, 9, 300).round(3) for name in names} | {"country": [f"c{n}x" for n in range(300)]}
    pd.DataFrame(columns)[names].to_csv("t.csv", index=has_index)
    count, found = described(hr, "t.csv")
    assert count == 300 and found >= set(map(str, names))


@pytest.mark.parametrize(
    "lines",
    [
        [f"{n},{n + 1},{n + 2}" for n in range(1, 100)],
        [f"{n},{2 * n + 1}" for n in range(99)],
        ["1,2,3", *(f"{n},{n * 37 % 999 + 4},{n * 91 % 999 + 4}" for n in range(2, 100))],
        ["0,0.5,1", *(f"{n / 7},{n * 37 % 99 / 99},{n * 91 % 99 / 99}" for n in range(1, 99))],
        [f"name{n}x,{2000 + n % 20},{2021 + n % 3}" for n in range(99)],
        [f"{['red', 'green', 'blue'][n % 3]},{['small', 'large'][n % 2]}" for n in range(99)],
        [f"a remark of {chr(97 + n % 26)}{chr(97 + n // 26)},{['keep', 'toss'][n % 2]}" for n in range(99)],
    ],
    ids=["counting", "from zero", "rising", "evenly spaced", "years", "categories", "remarks"],
)
def test_a_first_row_that_is_like_the_others_is_data(hr, lines):
    Path("t.csv").write_text("\n".join(lines))
    assert described(hr, "t.csv")[0] == 99


def test_a_column_of_labels_may_be_named_for_one_of_them(hr):
    Path("t.csv").write_text("text,spam\n" + "".join(f"message {n},{['ham', 'spam'][n % 2]}\n" for n in range(99)))
    assert described(hr, "t.csv") == (99, {"text", "spam"})


def test_rows_that_equal_a_header_of_numbers_are_data(hr):
    pd.DataFrame(np.random.default_rng(0).integers(0, 3, (500, 3))).to_csv("t.csv", index=False)
    assert described(hr, "t.csv") == (500, {"0", "1", "2"})


@pytest.mark.parametrize("row", ["S0,<0.5,<0.1", "Ann,unknown,refused", ",unknown,none given"])
def test_an_odd_first_row_is_not_taken_for_units(hr, row):
    Path("t.csv").write_text(f"site,a,b\n{row}\n" + "".join(f"S{n},{n / 7},{n / 3}\n" for n in range(1, 50)))
    assert described(hr, "t.csv", "--types", "a=string,b=string")[0] == 50


def test_a_first_row_that_could_be_either_is_refused(hr):
    Path("t.csv").write_text("shop,2025\n" + "".join(f"s{n}x,{n * 997}\n" for n in range(30)))
    assert "--header yes" in hr.fails(3, "describe", "t.csv")
    assert [described(hr, "t.csv", "--header", answer)[0] for answer in ("yes", "no")] == [30, 31]


def shops(count):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": rng.choice(["north", "south"], count), "year": rng.integers(2000, 2025, count)})
    return frame.assign(staff=rng.integers(2, 30, count), y=rng.normal(200, 50, count).round(1))


TOTALS = {
    "named": lambda body, f: f"{body}Grand Total,,{f.staff.sum()},{f.y.sum():.1f}\n",
    "unnamed": lambda body, f: f"{body},,{f.staff.sum()},{f.y.sum():.1f}\n",
    "in another language": lambda body, f: f"{body}Yhteensä,,{f.staff.sum()},{f.y.sum():.0f}\n",
    "named among numbers": lambda body, f: f'{body},Total,{f.staff.sum()},"{f.y.sum():,.1f}"\n',
    "set off, with means and a note": lambda body, f: (
        f"{body},,,\nSum,,{f.staff.sum()},{f.y.sum():.1f}\nMean,,{f.staff.mean():.1f},{f.y.mean():.2f}\nSource: us,,,\n"
    ),
    "notes": lambda body, f: f"{body},,,\nData from database: WDI,,,\nLast updated: today\n",
    "first": lambda body, f: body.replace("\n", f"\nAll,,{f.staff.sum()},{f.y.sum():.1f}\n", 1),
    "units": lambda body, f: body.replace("\n", "\n,,[people],[EUR]\n", 1),
}


@pytest.mark.parametrize("count", [12, 20_000])
@pytest.mark.parametrize("add", TOTALS.values(), ids=TOTALS)
def test_rows_of_totals_or_units_are_left_out(hr, add, count):
    frame = shops(count)
    Path("t.csv").write_text(add(frame.to_csv(index=False), frame))
    result = hr.train("t.csv", "--epochs", 1)
    assert {"totals_row", "units_row"} & warnings(result).keys()
    assert result["model"]["digest"] == hr.digest(save(frame, "clean.csv"), "--epochs", 1)


def test_totals_that_cannot_be_left_out_are_refused(hr):
    frame = shops(120_000)
    Path("t.csv.gz").write_bytes(gzip.compress(TOTALS["named"](frame.to_csv(index=False), frame).encode(), 1))
    assert "t.csv.gz, line 120002" in hr.fails(3, "train", "t.csv.gz", "--target", "y")
    Path("t.csv").write_text(TOTALS["named"](frame[:300].to_csv(index=False), frame[:200]))
    assert "t.csv, line 302" in hr.fails(3, "train", "t.csv", "--target", "y")
    assert described(hr, "t.csv", "--totals-row", "keep")[0] == 301


@pytest.mark.parametrize("last", ["Mean Machine,42,42", "Total Recall,9000,8000", "large,{0},{0}"])
def test_a_last_row_that_only_resembles_totals_is_data(hr, last):
    values = [1, 1, 2, 4, 8, 16] if "{" in last else [40, 44] * 15
    lines = [f"n{n}x,{value},{value}\n" for n, value in enumerate(values)]
    Path("t.csv").write_text("name,a,b\n" + "".join(lines) + last.format(sum(values)))
    assert described(hr, "t.csv")[0] == len(values) + 1


@pytest.mark.parametrize("values", [[1, 2, 3], [1, 1, 2, 4, 8, 16, 32], [*range(1, 40), 10**6], [0] * 30 + [1, 1]])
def test_a_last_row_that_only_happens_to_be_large_is_data(hr, values):
    assert described(hr, save(pd.DataFrame({"x": values}), "t.csv"))[0] == len(values)


def test_predict_refuses_one_file_that_lacks_a_column(hr):
    hr.train(save(table(), "t.csv"))
    save(table(5), "new/a.csv")
    save(table(5).rename(columns={"count": "Counts"}), "new/b.csv")
    message = hr.fails(3, "predict", "model.hrm", "new", "-o", "out.csv")
    assert 'new/b.csv lacks 1 column that the model needs: "count"' in message and '"Counts"' in message
    assert "new/b.csv lacks" in hr.fails(3, "predict", "model.hrm", "new", "--sql", "FROM data", "-o", "out.csv")
    wanted = hr.predict(save(table(5).assign(count=None), "blank.csv"))
    assert hr.predict("new", "--allow-unknown")[5:].reset_index(drop=True).equals(wanted)
    assert hr.predict("new/b.csv", "--allow-unknown").equals(wanted)


def incomes(count=2000, seed=0):
    rng = np.random.default_rng(seed)
    income = rng.normal(50, 10, count).round(2)
    return pd.DataFrame({"income": income, "y": income + rng.normal(size=count)})


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize("share", [0.03, 0.3])
def test_words_among_numbers_are_missing_values(hr, ending, share):
    frame = incomes()
    is_word = np.random.default_rng(1).random(2000) < share
    words = frame.assign(income=frame.income.astype(object).mask(is_word, np.resize(["unknown", "#DIV/0!"], 2000)))
    path = save(words.astype({"income": str}), f"t.{ending}")
    if ending == "jsonl":
        words.to_json(path, orient="records", lines=True, double_precision=15)
    result = hr.train(path)
    assert "--types income=string" in warnings(result)["words_as_missing"]
    assert result["model"]["digest"] == hr.digest(save(frame.assign(income=frame.income.mask(is_word)), "clean.csv"))
    assert hr.digest(path, "--sql", "FROM data") == result["model"]["digest"]
    Path("new.csv").write_text("income,other\nrefused,1\n,2\n")
    assert hr.predict("new.csv").prediction.nunique() == 1
    query = "SELECT count(*) AS n FROM data WHERE income IN ('unknown', '#DIV/0!')"
    assert rows(hr, query, path) == [{"n": is_word.sum()}]
    assert "--null" in hr.fails(3, "train", path, "--target", "income")


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["2", "3", "4", "more"], "string"),
        (["7.5", "8", "8.5", "9", "S", "M"], "string"),
        ([f"{n:03}.{n % 10}" for n in range(0, 400, 9)], "string"),
        ([f"{n / 7:07.2f}" for n in range(2000)], "float"),
        (["05.25", *(f"{n / 7:.2f}" for n in range(1999))], "float"),
        ([*(f"{n / 7:.2f}" for n in range(1999)), "007"], "float"),
        ([f"{23000 + n}{'A' * (n % 12 == 0)}" for n in range(1000)], "string"),
        (["Dec-2014", "Mar 2021", "03/2019"], "time"),
        (["pending"] * 9 + [f"2025-{n % 12 + 1:02}-{n % 28 + 1:02}" for n in range(91)], "time"),
    ],
    ids=[
        "codes",
        "sizes",
        "padded codes",
        "padded amounts",
        "one padded",
        "one padded whole",
        "stock",
        "months",
        "dates",
    ],
)
def test_odd_cells_leave_a_column_its_kind(hr, cells, kind):
    frame = incomes().assign(odd=np.resize(cells, 2000))
    assert hr.train(save(frame, "t.csv"))["types"]["odd"] == kind


def test_whole_numbers_with_words_are_numbers_through_a_query_too(hr):
    ages = (
        pd.Series(np.random.default_rng(0).integers(18, 90, 2000)).astype(str).mask(np.arange(2000) % 7 == 3, "unknown")
    )
    data = save(incomes().assign(age=ages), "t.csv")
    assert hr.digest(data, "--sql", "FROM data") == hr.digest(data)


def test_damaged_numbers_are_refused_and_do_not_make_a_column_text(hr):
    frame = incomes().astype({"income": str})
    frame.loc[30::25, "income"] += " kg"
    assert 'line 32, column "income"' in hr.fails(3, "train", save(frame, "t.csv"), "--target", "y")


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("cells", [["unknown", "51.5", "unknown"], ["-"] * 3, ["51", "51", "51"]])
def test_one_small_file_does_not_erase_a_column(hr, ending, cells):
    save(incomes(), f"t/big.{ending}")
    save(pd.DataFrame({"income": cells, "y": 50.5}), f"t/small.{ending}")
    result = hr.train("t")
    assert result["types"] == {"income": "float"} and result["metrics"]["r2"] > 0.98


@pytest.mark.parametrize("count", [2000, 140_000])
def test_a_bad_cell_in_a_dropped_column_stops_nothing(hr, count):
    frame = table(count).assign(serial=np.arange(count).astype(str))
    frame.loc[160, "serial"] = "x160"
    data = save(frame, "t.csv")
    for options in ([], [], ["--bad-rows", "skip"]):
        result = hr.train(data, "--drop", "serial", "--epochs", 1, *options)
        assert result["rows"]["train"] + result["rows"]["test"] == count
    assert hr.json("evaluate", "model.hrm", data, "--rows", "test")["metrics"] == result["metrics"]
    # The cache has the cell as missing, and must not hide it from a job that uses the column.
    for options in ([], ["--drop", "serial", "--split-time", "serial"], ["--drop", "serial", "--where", "serial > 5"]):
        assert 'line 162, column "serial"' in hr.fails(3, "train", data, "--target", "y", *options)


def weekends(form):
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(0, 6 * 10**7, 900), "s")
    when = when if "%S" in form else when.normalize()
    return pd.DataFrame({"at": when.strftime(form), "y": 50.5 * (when.dayofweek >= 5) + when.day}), when


@pytest.mark.parametrize(
    "form",
    [
        "%Y%m%d",
        "%Y%m%d%H%M%S",
        "%Y%m%dT%H%M%SZ",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%a %b %e %H:%M:%S +0000 %Y",
        "%d%b%Y:%H:%M:%S",
    ],
)
def test_usual_forms_of_dates_are_times(hr, form):
    frame, when = weekends(form)
    assert hr.digest(save(frame, "t.csv")) == hr.digest(save(frame.assign(at=when), "t.parquet"))


@pytest.mark.parametrize(
    "form", ["%d-%m-%y", "%y-%m-%d", "%Y-%m-%d %H:%M:%S CST", "%Y年%m月%d日", "%Y_%m_%d %H:%M:%S.%f"]
)
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_dates_of_an_unknown_form_ask_for_their_format(hr, form, ending):
    frame, when = weekends(form)
    data = save(frame, f"t.{ending}")
    message = hr.fails(3, "train", data, "--target", "y")
    assert frame["at"][0] in message and "--date-format" in message
    assert hr.json("describe", data)["rows"] == 900
    wanted = hr.digest(save(frame.assign(at=when), "clean.parquet"))
    assert hr.digest(data, "--date-format", form.replace("CST", "%Z")) == wanted
    assert hr.predict(data).equals(hr.predict("clean.parquet"))


@pytest.mark.parametrize("spell", ["1.{}.10", "10.0.{}.12", "ORD-2024-01-{:02}", "555-01{:02}", "{} Main Street"])
def test_other_text_with_digits_is_not_taken_for_dates(hr, spell):
    frame = incomes().assign(code=[spell.format(n % 9 + 1) for n in range(2000)])
    assert hr.train(save(frame, "t.csv"))["types"]["code"] == "string"
