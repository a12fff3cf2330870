"""`drift`, and the same check in `predict`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import ROOT, save, save_parts, table, warnings

import headrace

pytestmark = pytest.mark.filterwarnings("ignore::headrace.HeadraceWarning")


def drifted(result):
    return {column["name"] for column in result["columns"] if column["drifted"]}


def shop(rows, seed=0, start="2024-01-01", days=730):
    """Dated rows with parts of their dates, a temperature that follows the seasons, and mostly zeros in `refunds`."""
    rng = np.random.default_rng(seed)
    day = np.arange(rows) * days // rows
    date = pd.Timestamp(start) + pd.to_timedelta(day, "D")
    weather = 10 - 12 * np.cos(date.dayofyear / 58) + rng.normal(0, 3, days)[day]
    words = np.array(["good", "bad", "fine", "late", "box", "cheap", "broken"])
    return table(rows, seed).assign(
        order_date=date,
        year=date.year,
        month=date.month_name(),
        dom=date.day,
        temperature=(weather + rng.normal(size=rows)).round(1),
        price=rng.lognormal(3, 0.5, rows).round(2),
        refunds=rng.integers(1, 4, rows) * (rng.random(rows) < 0.05),
        plan=rng.choice(["basic", "pro"], rows),
        review=[" ".join(rng.choice(words, 12)) for _ in range(rows)],
    )


@pytest.fixture(scope="module")
def model():
    return headrace.train(shop(20_000), "y", model="linear", types={"review": "text"}, no_cache=True)


LATER = {"a day": (300, "2026-01-31", 1), "a warm day": (300, "2026-07-20", 1), "a month": (3000, "2026-07-01", 31)}


@pytest.mark.parametrize("period", LATER)
def test_the_calendar_moving_on_is_no_drift(model, period):
    rows, start, days = LATER[period]
    result = model.drift(shop(rows, 1, start, days))
    assert not result.drifted and {"order_date", "year", "month"} <= {c.name for c in result.columns if c.follows_time}


BREAKS = {
    "cents": (lambda rows: rows.assign(price=rows.price * 100), {"price"}),
    "hundredths": (lambda rows: rows.assign(price=rows.price / 100), {"price"}),
    "a unit of rare values": (lambda rows: rows.assign(refunds=rows.refunds * 100), {"refunds"}),
    "a unit of the calendar": (lambda rows: rows.assign(dom=rows.dom * 100), {"dom"}),
    "a unit of the weather": (lambda rows: rows.assign(temperature=rows.temperature * 100), {"temperature"}),
    "rounding": (lambda rows: rows.assign(price=rows.price.round()), {"price"}),
    "a new stand-in": (lambda rows: rows.assign(x=rows.x.where(rows.index % 7 > 0, -999)), {"x"}),
    "cents from one source": (
        lambda rows: rows.assign(price=rows.price.where(rows.index % 5 > 0, rows.price * 100)),
        {"price"},
    ),
    "nulls": (lambda rows: rows.assign(temperature=np.nan), {"temperature"}),
    "no dates": (lambda rows: rows.drop(columns="order_date"), {"order_date"}),
    "no words": (lambda rows: rows.assign(review=""), {"review"}),
    "an absent column": (lambda rows: rows.drop(columns="city"), {"city"}),
    "words for numbers": (lambda rows: rows.assign(price="twelve"), {"price"}),
    "renamed values": (lambda rows: rows.assign(city=rows.city + "!"), {"city"}),
    "one value": (lambda rows: rows.assign(plan="pro"), {"plan"}),
    "swapped numbers": (lambda rows: rows.assign(x=rows.price, price=rows.x), {"x", "price"}),
    "swapped words": (lambda rows: rows.assign(city=rows.plan, plan=rows.city), {"city", "plan"}),
    "swapped kinds": (lambda rows: rows.assign(city=rows.x, x=rows.city), {"city", "x"}),
}


@pytest.mark.parametrize("fault", BREAKS)
@pytest.mark.parametrize("period", ["a day", "a month"])
def test_a_broken_input_is_named(model, fault, period):
    rows, start, days = LATER[period]
    breaks, names = BREAKS[fault]
    result = model.drift(breaks(shop(rows, 1, start, days)))
    assert result.drifted and drifted(result) == names


def test_a_name_alone_does_not_make_a_part_of_the_calendar():
    def rows(seed, months):
        rng = np.random.default_rng(seed)
        numbers = {"month": months, "tenure_month": (0, 72), "birth_year": (1975, 2005)}
        frame = table(30_000, seed).assign(**{name: rng.integers(*span, 30_000) for name, span in numbers.items()})
        return frame.assign(user=np.char.add("u", rng.integers(0, 6000, 30_000).astype(str)))

    model, new = headrace.train(rows(0, (1, 4)), "y", epochs=1, no_cache=True), rows(1, (12, 13))
    assert not model.drift(new).drifted
    for name, value in {"tenure_month": 0, "birth_year": 1980, "month": 31, "user": "u7"}.items():
        assert drifted(model.drift(new.assign(**{name: value}))) == {name}


def test_a_swap_of_similar_columns_is_found(hr):
    def rows(seed):
        rng = np.random.default_rng(seed)
        return table(5000, seed).assign(width=rng.normal(10, 1, 5000), height=rng.normal(10.4, 1, 5000))

    hr.train(save(rows(0), "t.parquet"))
    new = rows(1)
    status, result = hr.check("drift", "model.hrm", save(new.assign(width=new.height, height=new.width), "n.csv"))
    assert status == 5 and drifted(result) == {"width", "height"} and "swapped" in result["columns"][0]["reason"]


def test_distances_are_the_usual_ones(hr):
    old, new = table(4000), table(3000, seed=1)
    new = new.assign(x=new.x + 1, city=new.city.replace("Oslo", "Lima"), gappy=new.gappy.mask(new.index % 2 == 0))
    hr.train(save(old, "old.parquet"), "--split", 0)
    result = hr.check("drift", "model.hrm", save(new, "new.parquet"))[1]
    shares = [frame.city.value_counts(normalize=True) for frame in (old, new)]
    expected = {
        "x": stats.ks_2samp(old.x, new.x).statistic,
        "count": stats.ks_2samp(old["count"], new["count"]).statistic,
        "city": shares[0].sub(shares[1], fill_value=0).abs().sum() / 2,
        "gappy": new.gappy.isna().mean() - old.gappy.isna().mean(),
    }
    assert {column["name"]: column["distance"] for column in result["columns"]} == pytest.approx(expected, abs=0.012)
    scores = [hr.predict(name).probability for name in ("old.parquet", "new.parquet")]
    assert result["predictions"]["distance"] == pytest.approx(stats.ks_2samp(*scores).statistic, abs=0.012)


def test_predictions_may_drift_though_no_column_has(hr):
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 5000))
    hr.train(save(pd.DataFrame({"a": a, "b": b, "y": a - b + noise / 10}), "t.parquet"))
    status, result = hr.check("drift", "model.hrm", save(pd.DataFrame({"a": a, "b": a}), "n.parquet"))
    assert status == 5 and not drifted(result) and result["predictions"]["drifted"]


def test_predict_warns_with_the_same_verdict_for_any_threads(hr):
    hr.train(save(table(3000), "t.parquet"))
    new = table(30_000, seed=1)
    save_parts(new.assign(x=new.x * 100), "new", 7)
    status, result = hr.check("drift", "model.hrm", "new", "--report", "r.html")
    assert (
        status == 5 and result["rows"]["sampled"] == 4096 and "its unit may have changed" in Path("r.html").read_text()
    )
    for threads in (1, 3):
        predicted = hr.json("predict", "model.hrm", "new", "-o", "p.parquet", "--threads", threads)
        assert predicted["drift"]["columns"] == result["columns"] and '"x"' in warnings(predicted)["drift"]
    assert "drift" in warnings(hr.json("evaluate", "model.hrm", "new"))
    assert "drift" in warnings(hr.json("train", "new", "--init", "model.hrm", "-o", "next.hrm"))
    clean = hr.json("predict", "model.hrm", save(new, "clean.csv"), "-o", "p.parquet")
    assert not clean["warnings"] and not clean["drift"]["drifted"]


def test_a_cluster_gives_the_same_verdict(hr, cluster):
    model = headrace.train(table(3000), "y", model="linear")
    save_parts(table(9000, seed=1).assign(gappy=np.nan), "new", 3)
    alone, shared = (model.predict("new", output="p.parquet", **more) for more in ({}, {"client": cluster.client}))
    assert shared.drift == alone.drift and drifted(shared.drift) == {"gappy"}


def test_only_the_chosen_rows_count_and_one_file_may_lack_a_column(hr):
    hr.train(save(table(3000), "t.parquet"))
    save(table(5000, seed=1).assign(source="shop"), "new/a.parquet")
    save(table(5000, seed=2).assign(source="test", x=9.0), "new/b.parquet")
    assert hr.check("drift", "model.hrm", "new")[0] == 5
    assert hr.json("drift", "model.hrm", "new", "--where", "source = 'shop'")["rows"]["read"] == 5000
    save(table(50, seed=2).drop(columns="x"), "new/b.parquet")
    assert "b.parquet has no such column" in hr.run("drift", "model.hrm", "new").stdout


def test_an_update_mixes_its_rows_into_the_profile(hr):
    hr.train(save(table(2000), "old.parquet"), "--split", 0)
    save(table(20_000, seed=1).assign(city="Pisa"), "new.parquet")
    assert hr.check("drift", "model.hrm", "new.parquet")[0] == 5
    hr.json("train", "new.parquet", "--init", "model.hrm", "--split", 0)
    assert hr.check("drift", "model.hrm", "new.parquet")[0] == 0


def test_a_released_model_has_no_profile(hr):
    model, rows = (ROOT / "tests/fixtures" / name for name in ("v2-linear.hrm", "v1-rows.jsonl"))
    assert "Train it again" in hr.fails(3, "drift", model, rows)
    assert "drift" not in hr.json("predict", model, rows, "-o", "p.csv")


def test_a_summer_of_hotel_bookings_passes_and_a_swap_in_it_is_named(hr, shared):
    about = json.loads((shared / "tables/index.json").read_text())["hotels"]
    model = headrace.train(
        shared / "tables/hotels/train.parquet", about["target"], drop=about["drop"], epochs=1, no_cache=True
    )
    later = pd.read_parquet(shared / "tables/hotels/test.parquet")
    for _, rows in later.groupby(later.arrival_date.dt.month):
        assert not model.drift(rows).drifted
        assert drifted(model.drift(rows.assign(adr=rows.lead_time, lead_time=rows.adr))) == {"adr", "lead_time"}


def test_half_of_each_public_table_passes_until_a_column_breaks(hr, shared):
    for name, about in json.loads((shared / "tables/index.json").read_text()).items():
        rows = pd.read_parquet(shared / f"tables/{name}/train.parquet")
        rows = rows.sample(min(len(rows), 60_000), random_state=0).drop(columns=about.get("drop", []))
        half, other = rows[::2], rows[1::2]
        model = headrace.train(half, about["target"], model="linear", epochs=1, no_cache=True)
        assert not model.drift(other).drifted, name
        inputs = [feature.name for feature in model.inspect().features]
        numbers = [column for column in inputs if other[column].dtype.kind in "if"]
        low, high = (choose(numbers, key=lambda column: other[column].median()) for choose in (min, max))
        assert drifted(model.drift(other.assign(**{high: other[high] * 100.0}))) == {high}, name
        assert drifted(model.drift(other.assign(**{inputs[0]: None}))) == {inputs[0]}, name
        assert drifted(model.drift(other.rename(columns={low: high, high: low}))) == {low, high}, name
