"""Predicting reads new rows as training did."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT, save


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def train_on_effects(hr, rng, effects, *options, rows=2000, shares=None, ending="csv"):
    value = pd.Series(rng.choice(list(effects), rows, p=shares))
    frame = pd.DataFrame({"c": value, "x": rng.normal(size=rows), "y": value.map(effects) + rng.normal(size=rows)})
    return hr.train(save(frame, f"t.{ending}"), *options)


def answers(hr, cells, *options, ending="csv"):
    return hr.predict(save(pd.DataFrame({"c": cells, "x": 0.0}), f"n.{ending}"), *options).prediction


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("learner", ["linear", "trees"])
def test_other_spellings_of_a_category_are_that_category(hr, rng, ending, learner):
    long = "A name that goes on for far longer than any short one would ever do"
    effects = {"Basic": 10, "Zürich": 30, "02134": 50, "Straße": 70, long: 90}
    train_on_effects(hr, rng, effects, "--model", learner, ending=ending)
    got = answers(hr, ["BASIC", "\uff42asic", "ZU\u0308RICH", "2134", "2134.0", "STRASSE", long.upper()], ending=ending)
    np.testing.assert_allclose(got, [10, 10, 30, 50, 50, 70, 90], atol=1.5)


def test_that_holds_for_very_many_categories(hr, rng):
    names = [f"Town{i}" if i % 2 else f"{i:06}" for i in range(6000)]
    train_on_effects(hr, rng, dict(zip(names, rng.normal(0, 10, 6000), strict=True)), rows=60_000)
    assert answers(hr, [name.upper().lstrip("0") for name in names[1:]]).equals(answers(hr, names[1:]))


def test_common_spellings_stay_apart_and_rare_ones_do_not(hr, rng):
    effects = {"mW": 10, "MW": 50, "01": 20, "1": 70, "Basic": 90, "BASIC": 90}
    train_on_effects(hr, rng, effects, shares=[0.3, 0.1, 0.2, 0.2, 0.199, 0.001])
    got = answers(hr, ["mW", "MW", "mw", "01", "1", "BASIC", "basic"])
    np.testing.assert_allclose(got, [10, 50, 10, 20, 70, 90, 90], atol=1.5)


def test_decomposed_text_gives_the_same_model(hr):
    digests = {
        train_on_effects(hr, np.random.default_rng(0), {zurich: 1, "Bern": 5})["model"]["digest"]
        for zurich in ("Zürich", "Zu\u0308rich")
    }
    assert len(digests) == 1


@pytest.mark.parametrize("trained", [("N", "Y"), ("false", "true"), (0, 1), (False, True), ("no", "yes", "unsure")])
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_booleans_may_be_spelled_in_any_way(hr, rng, trained, ending):
    train_on_effects(hr, rng, dict(zip(trained, (10, 50, 90)[: len(trained)], strict=True)), ending=ending)
    for cells in (["no", "YES"], ["f", "t"], [0, 1], [0.0, 1.0], [False, True]):
        np.testing.assert_allclose(answers(hr, cells, ending=ending), [10, 50], atol=1)


def test_new_categories_are_normal_and_another_kind_is_not(hr, rng):
    train_on_effects(hr, rng, {"Basic": 10, "Plus": 50})
    assert answers(hr, ["Gold", "Silver"]).between(20, 40).all()
    assert answers(hr, ["Basic", "311"])[0] == pytest.approx(10, abs=1)
    for name, cells in (("n.csv", [0, 1]), ("n.parquet", [0, 1]), ("dates.csv", ["2025-01-01", "NA"])):
        save(pd.DataFrame({"c": cells, "x": 0.0, "y": 1.5}), name)
        for command in ("predict", "evaluate"):
            message = hr.fails(3, command, "model.hrm", name, *(["-o", "p.csv"] if command == "predict" else []))
            assert f'{name}, column "c"' in message and "--allow-unknown" in message
        assert hr.predict(name, "--allow-unknown").prediction.between(20, 40).all()
        assert hr.json("evaluate", "model.hrm", name, "--allow-unknown")["rows"]["test"] == 2


@pytest.mark.parametrize("codes", [["00501", "02134", "10001"], [3, 5, 9]])
def test_names_or_times_in_the_place_of_numbers_are_refused(hr, rng, codes):
    train_on_effects(hr, rng, dict(zip(codes, (10, 50, 30), strict=True)))
    for cells in (["Boston", "Albany"], *([pd.to_datetime(["2025-01-01"])] if codes[0] == 3 else [])):
        save(pd.DataFrame({"c": cells, "x": 0.0}), "n.parquet")
        assert "--allow-unknown" in hr.fails(3, "predict", "model.hrm", "n.parquet", "-o", "p.csv")
        assert len(hr.predict("n.parquet", "--allow-unknown")) == len(cells)


def train_on_weekends(hr, rng, spell=lambda when: when):
    when = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(0, 300, 2000), "D")
    frame = pd.DataFrame({"c": spell(when), "y": 50.0 * (when.dayofweek >= 5) + rng.normal(size=2000)})
    hr.train(save(frame, "t.csv"))


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_time_may_come_as_a_number_in_any_unit(hr, rng, ending):
    train_on_weekends(hr, rng)
    seconds = pd.to_datetime(["2025-03-08", "2025-03-11"]).as_unit("s").astype("int64").to_numpy()
    forms = [seconds * 1000**power for power in range(4)] + [seconds // 86400 + shift for shift in (0, 25569)]
    for cells in (*forms, [20250308, 20250311]):
        np.testing.assert_allclose(answers(hr, cells, ending=ending), [50, 0], atol=2)
    for cells in ([3, 7], pd.to_datetime(seconds), [10**11, 10**11]):
        save(pd.DataFrame({"c": cells}), f"n.{ending}")
        assert "impossible times" in hr.fails(3, "predict", "model.hrm", f"n.{ending}", "-o", "p.csv")


@pytest.mark.parametrize("query", [[], ["--sql", "SELECT * FROM data"]])
@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y"])
def test_the_order_of_day_and_month_is_remembered(hr, rng, form, query):
    train_on_weekends(hr, rng, lambda when: when.strftime(form))
    got = answers(hr, pd.to_datetime(["2025-03-08", "2025-03-11"]).strftime(form), *query)
    np.testing.assert_allclose(got, [50, 0], atol=2)


def test_the_decimal_mark_is_remembered_until_a_file_shows_its_own(hr, rng):
    x = rng.uniform(100, 9000, 1000)
    rows = (f"{km:,.1f}\t{km / 10 + 9 * rng.normal():,.1f}\n" for km in x)
    Path("t.tsv").write_text("km\ty\n" + "".join(rows).translate(str.maketrans(",.", ".,")))
    hr.train("t.tsv")
    for cells, wanted in (("2.500\n800", [250, 80]), ("2500.5\n800.125", [250, 80])):
        Path("n.tsv").write_text(f"km\n{cells}\n")
        np.testing.assert_allclose(hr.predict("n.tsv").prediction, wanted, atol=3)


def test_what_the_last_release_stored_keeps_its_roles(hr):
    """The table has a row number, codes, a stand-in, free text, zoned times, epoch numbers and ratings."""
    fixtures = ROOT / "tests/fixtures"
    data, wanted = fixtures / "v2-roles.parquet", pd.read_csv(fixtures / "v2-roles-predictions.csv")
    shutil.copy(fixtures / "v1-roles.checkpoint", "model.hrm.checkpoint")
    resumed = hr.train(data, "--epochs", 4, "--null=-999", "--resume", target="rating")
    assert (resumed["task"], resumed["split"]) == ("multiclass", {"by": "random"})
    for model, tolerance in ((fixtures / "v2-roles.hrm", 1e-6), ("model.hrm", 1e-3)):
        np.testing.assert_allclose(hr.predict(data, "--rows", "test", model=model), wanted, atol=tolerance)
    fresh = hr.train(data, target="rating")
    assert (fresh["task"], fresh["split"]["by"]) == ("regression", "time")
