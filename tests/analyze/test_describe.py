import numpy as np
import pandas as pd
import pytest
from support import save, save_parts, table, warnings, with_users

import headrace


def by_name(result):
    return {column["name"]: column for column in result["columns"]}


def check_numbers(column, values):
    for key, wanted in {"min": values.min(), "max": values.max(), "mean": values.mean(), "std": values.std()}.items():
        assert column[key] == pytest.approx(wanted, rel=1e-9, abs=1e-12), (column["name"], key)
    if values.std() > 0:
        assert column["skew"] == pytest.approx(values.skew(), rel=1e-6, abs=1e-9)
        assert column["kurtosis"] == pytest.approx(values.kurt(), rel=1e-6, abs=1e-9)
    slack = column["errors"].get("rank", 0)
    for share, value in column["quantiles"].items():
        low, high = values.quantile([max(float(share) - slack, 0), min(float(share) + slack, 1)])
        assert low - 1e-9 * abs(low) <= value <= high + 1e-9 * abs(high), (column["name"], share)
    counts, _ = np.histogram(values, column["histogram"]["edges"])
    assert np.abs(np.cumsum(counts) - np.cumsum(column["histogram"]["counts"])).max() <= slack * len(values)


def check_against_pandas(result, frame):
    assert result["rows"] == len(frame)
    assert [column["name"] for column in result["columns"]] == list(frame)
    for name, column in by_name(result).items():
        values, errors = frame[name].dropna(), column["errors"]
        assert column["nulls"] == len(frame) - len(values), name
        assert abs(column["distinct"] - values.nunique()) <= errors.get("distinct", 0), name
        if column["type"] == "time":
            assert pd.Timestamp(column["max"]) == pd.Timestamp(values.max()).tz_localize(None)
            continue
        counts = values.value_counts()
        for top, most in zip(column["top"], counts, strict=False):
            assert 0 <= counts[top["value"]] - top["count"] <= errors.get("top", 0), name
            assert most - top["count"] <= errors.get("top", 0), name
        assert column["top"] or counts.max() <= 2 * errors["top"]
        if column["type"] in ("int", "float"):
            check_numbers(column, values.astype(float))
    paired = result["correlations"]["columns"]
    numbers = list(frame[paired].select_dtypes("number"))
    ours = pd.DataFrame(result["correlations"]["pearson"], paired, paired, dtype=float).loc[numbers, numbers]
    np.testing.assert_allclose(ours, frame[numbers].corr(), atol=1e-9)
    assert result["duplicate_rows"] == frame.duplicated().sum()


@pytest.mark.parametrize("name", ["adult/train.csv", "diamonds/train.csv", "penguins/train.csv", "letter/train.csv"])
def test_small_public_tables_agree_with_pandas(hr, shared, name):
    frame = pd.read_csv(shared / name, skipinitialspace=True, na_values="?")
    result = hr.json("describe", shared / name)
    check_against_pandas(result, frame)
    assert not any(column["errors"] for column in result["columns"])


def test_the_flights_agree_with_pandas(hr, shared):
    folder = shared / "nycflights13/flights"
    frame = pd.concat(map(pd.read_parquet, sorted(folder.glob("*.parquet"))), ignore_index=True)
    check_against_pandas(hr.json("describe", folder), frame)


@pytest.fixture
def large(hr):
    rng = np.random.default_rng(1)
    frame = with_users(table(300_000), 10**9).assign(
        amount=rng.lognormal(size=300_000), stamp=1.7e9 + rng.random(300_000) * 3600, key=rng.permutation(300_000)
    )
    return frame, save_parts(frame, "parts", 3)


def test_estimates_are_marked_and_within_their_bounds(hr, large):
    frame, folder = large
    result = hr.json("describe", folder)
    check_against_pandas(result, frame)
    columns = by_name(result)
    assert 0 < columns["amount"]["errors"]["rank"] < 0.02
    assert 0 < columns["user"]["errors"]["distinct"] < 0.05 * frame.user.nunique()
    assert columns["user"]["top"][0]["value"] == frame.user.mode()[0]
    assert not columns["count"]["errors"]
    text = hr.run("describe", folder).stdout
    assert "estimated: distinct within" in text and "█" in text


def test_threads_budget_and_cache_change_nothing_and_only_a_changed_file_is_read(hr, large):
    frame, folder = large
    answer = lambda result: [result[key] for key in ("rows", "columns", "correlations", "duplicate_rows")]  # noqa: E731
    first = hr.json("describe", folder, "--target", "y")
    for options in (["--threads", 1, "--no-cache", "--memory", "192MiB"], ["--threads", 4]):
        again = hr.json("describe", folder, "--target", "y", *options)
        assert answer(again) == answer(first)
    assert again["cache"]["files_built"] == 0
    save(frame.iloc[:10].assign(x=1e6), folder / "part-0001.parquet")
    changed = hr.json("describe", folder, "--target", "y")
    assert changed["cache"]["files_built"] == 1 and by_name(changed)["x"]["max"] == 1e6
    assert hr.peak_mib("describe", folder, "--no-cache", "--memory", "192MiB") < 192


def test_what_would_trouble_a_model_is_flagged(hr):
    frame = table(6000).assign(row_id=np.arange(6000), same="a", rare=lambda rows: (rows.x > 1.8).astype(int))
    frame["told"] = frame.rare.map({0: "no", 1: "yes"})
    frame.loc[4000:, "gappy"] += 5
    frame = pd.concat([frame, frame.iloc[-7:]])
    result = hr.json("describe", save_parts(frame.drop(columns="x"), "parts", 3), "--target", "rare")
    flags = {name: column["flags"] for name, column in by_name(result).items() if column["flags"]}
    assert flags == {
        "gappy": ["drift"],
        "row_id": ["id_column"],
        "same": ["constant_column"],
        "rare": ["imbalance"],
        "told": ["leak"],
    }
    assert "part-0002" in warnings(result)["drift"] and "7 rows" in warnings(result)["duplicate_rows"]


def test_a_column_that_moves_the_target_without_a_trend_is_found(hr):
    frame = table(5000).assign(y=lambda rows: rows.x**2)
    columns = by_name(hr.json("describe", save(frame, "rows.csv"), "--target", "y"))
    assert columns["x"]["target"]["explained"] > 0.8 and abs(columns["x"]["target"]["correlation"]) < 0.1
    assert columns["city"]["target"]["explained"] < 0.02


def test_conditions_queries_and_python_see_the_same_rows(hr):
    frame = table()
    path = save(frame, "rows.parquet")
    wanted = frame[frame.x > 0]
    check_against_pandas(hr.json("describe", path, "--where", "x > 0"), wanted)
    check_against_pandas(hr.json("describe", path, "--sql", "SELECT * FROM data WHERE x > 0"), wanted)
    check_against_pandas(headrace.describe(wanted.reset_index(drop=True), no_cache=True), wanted)
    assert "Did you mean" in hr.fails(2, "describe", path, "--target", "cty")
    assert "none of the" in hr.fails(3, "describe", path, "--where", "x > 99")


def test_a_condition_on_another_column_compares_numbers(hr):
    data = save(pd.DataFrame({"a": range(20), "b": range(20), "c": 0}), "data.csv")
    result = hr.json("describe", data, "--columns", "c", "--where", "a > 8")
    assert result["rows"] == 11 and list(by_name(result)) == ["c"] and "duplicate_rows" not in warnings(result)


def test_integers_too_long_for_a_double_are_not_called_exact(hr):
    data = save(pd.DataFrame({"id": (1 << 60) + np.arange(1000)}), "data.csv")
    result = hr.json("describe", data)
    column = by_name(result)["id"]
    assert set(warnings(result)) == {"rounded_integers"} and column["distinct"] + column["errors"]["distinct"] >= 1000
    assert by_name(hr.json("describe", data, "--types", "id=string"))["id"]["distinct"] == 1000


@pytest.mark.parametrize("unit", [1e-300, 1e160, 1e307])
def test_moments_hold_at_any_scale(hr, unit):
    values = pd.Series(np.random.default_rng(0).exponential(size=3000) - 2)
    column = by_name(hr.json("describe", save(pd.DataFrame({"x": values * unit}), "data.parquet")))["x"]
    found = [column["mean"] / unit, column["std"] / unit, column["skew"]]
    assert found == pytest.approx([values.mean(), values.std(), values.skew()])


def test_evenly_spread_integers_have_a_flat_histogram(hr):
    result = hr.json("describe", save(pd.DataFrame({"day": np.arange(3000) % 30}), "data.csv"))
    assert set(by_name(result)["day"]["histogram"]["counts"]) == {200}


def test_a_copy_of_a_very_rare_label_is_a_leak(hr):
    frame = pd.DataFrame({"y": np.arange(500_000) % 50_000 == 7, "x": np.arange(500_000) % 7}).astype(int)
    assert (
        '"copy"'
        in warnings(hr.json("describe", save(frame.assign(copy=frame.y), "a.parquet"), "--target", "y"))["leak"]
    )


def test_a_change_of_spread_is_drift(hr):
    values = np.random.default_rng(0).normal(size=4000) * np.repeat([1, 20], 2000)
    result = hr.json("describe", save_parts(pd.DataFrame({"x": values}), "data", 2))
    assert "standard deviation" in warnings(result)["drift"]
