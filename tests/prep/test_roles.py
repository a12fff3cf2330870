"""What each column is to a model, with no flag but --target."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from support import SIMULATED_GPU, left_out, reinterpreted, save

ROWS = 3000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def stores(rng, codes, name="shop", rows=ROWS):
    level = dict(zip(codes, rng.normal(0, 3, len(codes)), strict=True))
    code, x = rng.choice(codes, rows), rng.normal(size=rows)
    y = pd.Series(code).map(level) + 10 * x + rng.normal(size=rows)
    return pd.DataFrame({name: code, "x": x, "y": y})


@pytest.mark.parametrize("learner", ["linear", "mlp"])
@pytest.mark.parametrize("codes", [np.arange(9), np.arange(101, 161), 10**12 + np.arange(30)], ids=len)
def test_integer_codes_do_as_well_as_categories(hr, rng, learner, codes):
    save(stores(rng, codes), "t.csv")
    found = hr.train("t.csv", "--model", learner, "--split-random")
    assert "shop" in reinterpreted(found)
    assert found["metrics"]["rmse"] < 1.25
    assert hr.train("t.csv", "--types", "shop=int")["metrics"]["rmse"] > 1.8


def test_trees_take_many_codes_as_categories_and_a_curve_as_numbers(hr, rng):
    frame = stores(rng, np.arange(1000), rows=30_000).assign(minute=rng.integers(0, 1440, 30_000))
    result = hr.train(save(frame.assign(y=frame.y + 3 * np.sin(frame.minute / 200)), "t.parquet"), "--model", "trees")
    assert list(reinterpreted(result)) == ["shop"]


def test_codes_with_gaps_are_codes_though_pandas_makes_them_floats(hr, rng):
    frame = stores(rng, np.arange(40.0))
    frame.loc[::10, ["shop", "y"]] = np.c_[np.full(300, np.nan), 10 * frame.x[::10]]
    assert hr.train(save(frame, "t.parquet"))["metrics"]["rmse"] < 1.15


@pytest.mark.parametrize("ending", ["parquet", "feather"])
def test_a_categorical_is_taken_at_its_word(hr, rng, ending):
    frame = pd.DataFrame({"shop": pd.Categorical(rng.integers(0, 50, ROWS)), "y": rng.normal(size=ROWS)})
    getattr(frame, f"to_{ending}")(f"t.{ending}")
    assert reinterpreted(hr.train(f"t.{ending}")) == {"shop": "codes of categories"}


@pytest.mark.parametrize("name", ["age", "v"])
def test_an_age_stays_a_number(hr, rng, name):
    age = rng.integers(18, 70, ROWS)
    result = hr.train(save(pd.DataFrame({name: age, "y": 2 * age + 5 * rng.normal(size=ROWS)}), "t.csv"))
    assert not result["reinterpreted"]
    np.testing.assert_allclose(
        hr.predict(save(pd.DataFrame({name: [30.5, 80]}), "n.csv")).prediction, [61, 160], atol=1
    )


def test_an_update_learns_new_codes(hr, rng):
    frame = stores(rng, np.arange(30), "shop_id", 20_000)
    hr.train(save(frame[frame.shop_id < 20], "a.csv"))
    hr.json("train", save(frame[frame.shop_id >= 20], "b.csv"), "--init", "model.hrm", "--epochs", 5)
    assert np.sqrt(np.mean((hr.predict("b.csv").prediction - frame.y[frame.shop_id >= 20].to_numpy()) ** 2)) < 1.3


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("n", lambda rng, rows: np.arange(rows)),
        ("n", lambda rng, rows: 5000 + rng.permutation(rows)),
        ("n", lambda rng, rows: np.sort(rng.choice(4 * rows, rows, replace=False)).astype(float)),
        ("customerId", lambda rng, rows: rng.choice(10**12, rows, replace=False)),
        ("Unnamed: 0", lambda rng, rows: np.arange(rows) % 50),
        ("index", lambda rng, rows: np.arange(rows) % 500),
    ],
)
@pytest.mark.parametrize("rows", [1000, 30_000])
def test_row_numbers_and_ids_are_left_out(hr, rng, name, numbers, rows):
    frame = pd.DataFrame({name: numbers(rng, rows), "x": rng.normal(size=rows), "y": rng.normal(size=rows)})
    assert left_out(hr.train(save(frame, "t.parquet"))) == {name}
    assert not hr.train("t.parquet", "--types", f"{name}=int")["left_out"]


def test_amounts_that_all_differ_and_years_are_kept(hr, rng):
    frame = pd.DataFrame({"cents": rng.choice(10**8, 200, replace=False), "year": 1800 + np.arange(200)})
    assert not hr.train(save(frame.assign(y=rng.normal(size=200)), "t.csv"))["left_out"]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("filler", "space"), [([f"word{i}" for i in range(200)], " "), (list("天地玄黄宇宙洪荒日月盈"), "")]
)
def test_free_text_becomes_words(hr, rng, ending, filler, space):
    y = rng.integers(0, 2, 1500)
    telling = np.array(["awful", "Great"] if space else ["坏", "好"])[y]
    review = [space.join(rng.permutation([*rng.choice(filler, 8), word])) for word in telling]
    team = rng.choice(["New York Knicks", "Los Angeles Lakers", "Golden State Warriors"], 1500)
    name = [f"Customer {i}" for i in range(1500)]
    result = hr.train(save(pd.DataFrame({"review": review, "team": team, "name": name, "y": y}), f"t.{ending}"))
    assert result["types"] == {"review": "text", "team": "string"}
    assert result["metrics"]["auc"] > 0.99


@pytest.mark.parametrize("learner", ["linear", "mlp"])
@pytest.mark.parametrize(
    ("marks", "share"), [([-999], 0.05), ([1e18], 0.3), ([777], 0.9), ([-9999, 12345, np.nan], 0.2)]
)
def test_stand_ins_neither_erase_a_column_nor_lose_their_own_meaning(hr, rng, learner, marks, share):
    x, kind = rng.normal(20, 5, 6000), rng.integers(0, len(marks), 6000)
    gap = rng.random(6000) < share
    frame = pd.DataFrame({"x": np.where(gap, np.array(marks)[kind], x), "y": np.where(gap, 10 * kind, 2 * x)})
    hr.train(save(frame.assign(y=frame.y + rng.normal(size=6000)), "t.parquet"), "--model", learner)
    got = hr.predict(save(pd.DataFrame({"x": [12, 20, 28, *marks]}), "n.parquet")).prediction
    np.testing.assert_allclose(got, [24, 40, 56, *10 * np.arange(len(marks))], atol=2)


def test_a_real_minus_one_and_a_heavy_tail_stay_values(hr, rng):
    frame = pd.DataFrame({"change": rng.integers(-1, 30, ROWS), "count": rng.lognormal(2, 1.5, ROWS).round()})
    result = hr.train(save(frame.assign(y=frame.change + rng.normal(size=ROWS)), "t.csv"))
    assert not result["reinterpreted"]


def test_the_last_date_there_is_does_not_erase_a_trend(hr, rng):
    days = rng.integers(0, 1000, ROWS)
    is_open = rng.random(ROWS) < 0.3
    ends = np.where(is_open, "9999-12-31", (pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")).astype(str))
    frame = pd.DataFrame({"ends": ends, "y": np.where(is_open, -5, days / 100) + rng.normal(0, 0.1, ROWS)})
    result = hr.train(save(frame, "t.csv"))
    assert (result["split"]["by"], result["metrics"]["r2"] > 0.99) == ("random", True)
    assert hr.predict(save(pd.DataFrame({"ends": ["9999-12-31"]}), "n.csv")).prediction[0] == pytest.approx(-5, abs=0.1)


def weekends(rng):
    when = (pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700 * 24, ROWS), "h")).as_unit("ns")
    return when, 50.0 * (when.dayofweek >= 5) + 20 * (when.hour == 8) + rng.normal(size=ROWS)


AS_NUMBERS = {
    "serial": lambda when: (when - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1),
    "seconds": lambda when: when.astype("int64") // 10**9,
    "float seconds": lambda when: when.astype("int64") / 10**9,
    "milliseconds": lambda when: when.astype("int64") // 10**6,
    "microseconds": lambda when: when.astype("int64") // 10**3,
    "nanoseconds": lambda when: when.astype("int64"),
}


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize("form", AS_NUMBERS)
def test_numbers_that_are_times_give_the_model_of_times(hr, rng, form, ending):
    when, y = weekends(rng)
    wanted = hr.digest(save(pd.DataFrame({"created_at": when, "y": y.round(2)}), "times.parquet"))
    frame = pd.DataFrame({"created_at": AS_NUMBERS[form](when), "y": y.round(2)})
    frame.to_json("t.jsonl", orient="records", lines=True) if ending == "jsonl" else save(frame, f"t.{ending}")
    assert hr.digest(f"t.{ending}") == wanted
    middle = frame.created_at.median()
    rows = hr.train(f"t.{ending}", "--test-where", f"created_at > {middle}")["rows"]
    assert rows["test"] == (frame.created_at > middle).sum()


def test_other_large_numbers_are_no_times(hr, rng):
    when, y = weekends(rng)
    frame = pd.DataFrame(
        {
            "salary": rng.integers(30_000, 60_000, ROWS),
            "revenue": rng.integers(10**9, 2 * 10**9, ROWS),
            "response_time": rng.integers(30_000, 60_000, ROWS),
            "t0": AS_NUMBERS["milliseconds"](when),
            "y": y,
        }
    )
    types = hr.train(save(frame, "t.parquet"))["types"]
    assert types == {"salary": "int", "revenue": "int", "response_time": "int", "t0": "time"}


def mornings(rng, zone):
    when = pd.date_range("2024-01-01", "2025-12-31", freq="h", tz=zone)
    when = when[(when.hour >= 6) & (when.hour <= 10)]
    return pd.DataFrame({"when": when, "y": (100.0 * (when.hour == 8) + rng.normal(size=len(when))).round(2)})


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "America/New_York", "Asia/Kolkata"])
def test_hours_are_local_however_the_zone_is_given(hr, rng, zone):
    frame = mornings(rng, zone)
    wanted = hr.digest(save(frame.assign(when=frame.when.dt.tz_localize(None)), "clock.csv"))
    new = pd.DataFrame(
        {"when": pd.DatetimeIndex(["2026-01-15 08:00", "2026-07-15 08:00", "2026-07-15 09:00"], tz=zone)}
    )
    forms = {
        "own.csv": new.when,
        "naive.csv": new.when.dt.tz_localize(None),
        "utc.csv": new.when.dt.tz_convert("UTC"),
        "tokyo.parquet": new.when.dt.tz_convert("Asia/Tokyo"),
        "epoch.parquet": new.when.dt.as_unit("ms").astype("int64"),
    }
    for data in ("t.csv", "t.parquet"):
        assert hr.digest(save(frame, data)) == wanted
        for name, cells in forms.items():
            got = hr.predict(save(cells.to_frame(), name)).prediction
            np.testing.assert_allclose(got, [100, 100, 0], atol=3, err_msg=f"{data}, {name}")
        for name in ("own.csv", "tokyo.parquet"):
            got = hr.predict(name, "--sql", "SELECT * FROM data").prediction
            np.testing.assert_allclose(got, [100, 100, 0], atol=3, err_msg=f"{data}, {name}")
        assert hr.train(data, "--sql", "SELECT * FROM data")["metrics"]["r2"] > 0.99
    assert hr.digest("t.parquet", "--types", "when=utc") != wanted


def test_rows_from_several_zones_each_keep_their_own_clock(hr, rng):
    frames = [mornings(rng, zone).astype({"when": str}) for zone in ("Asia/Tokyo", "America/Chicago")]
    assert hr.train(save(pd.concat(frames).sample(frac=1, random_state=0), "t.csv"))["metrics"]["r2"] > 0.99


def test_types_take_wildcards_and_a_name_wins(hr, rng):
    frame = pd.DataFrame({name: rng.integers(0, 9, 500) for name in ("ROLE_A", "role_b", "ROLE_C", "other")})
    save(frame.assign(y=rng.normal(size=500)), "t.csv")
    wanted = {"ROLE_A": "string", "role_b": "string", "ROLE_C": "float", "other": "int"}
    assert hr.train("t.csv", "--types", "ROLE_*=string,ROLE_C=float")["types"] == wanted
    assert hr.train("t.csv", "--types", "ROLE_?=string,ROLE_C=float", "--sql", "FROM data")["types"] == wanted
    assert "NO_*" in hr.fails(2, "train", "t.csv", "--target", "y", "--types", "NO_*=string")


def of_every_role(rng):
    frame = stores(rng, np.arange(40), "shop_id").assign(
        grade=rng.choice([1, 2, 7], ROWS),
        plan=rng.choice(["Basic", "basic", "Plus", "02134"], ROWS),
        member=rng.choice(["Y", "N"], ROWS),
        level=rng.choice([-999.9, 1e18, np.nan, *rng.normal(size=20)], ROWS),
        when=mornings(rng, "Europe/Berlin").when[:ROWS],
    )
    effects = (frame.grade == 2) + 2.0 * (frame.plan == "basic") + (frame.level < -100) + (frame.when.dt.hour == 8)
    return frame.assign(y=frame.y + 5 * (effects + (frame.member == "Y")))


@pytest.mark.parametrize("learner", ["linear", "mlp", "trees"])
def test_onnx_applies_every_role(hr, rng, learner):
    frame = of_every_role(rng)
    hr.train(save(frame, "t.parquet"), "--model", learner)
    hr.json("export", "model.hrm", "-o", "m.onnx")
    new = frame.drop(columns="y").astype({"shop_id": float, "grade": float})
    new.loc[:5, "plan"] = ["BASIC", "PLUS", "plus", "2134", "new", ""]
    new.loc[:3, "member"] = ["yes", "FALSE", "1", "n"]
    new.loc[:2, "shop_id"] = [np.nan, 99, 3.5]
    feed = new.assign(when=new.when.dt.as_unit("s").astype("int64").astype(float))
    got = onnxruntime.InferenceSession("m.onnx").run(None, {name: feed[[name]].to_numpy() for name in feed})[0]
    np.testing.assert_allclose(got[:, 0], hr.predict(save(new, "n.parquet")).prediction, atol=1e-3)


def test_a_gpu_applies_every_role(hr, rng):
    save(of_every_role(rng), "t.parquet")
    wanted = hr.train("t.parquet", "--epochs", 5)["metrics"]["rmse"]
    got = hr.train("t.parquet", "--epochs", 5, "--device", "cuda", env=SIMULATED_GPU)["metrics"]["rmse"]
    assert got == pytest.approx(wanted, rel=0.01)


def test_the_summary_leads_with_the_model(hr, rng):
    save(of_every_role(rng).rename(columns={"shop_id": "shop id"}).assign(id=np.arange(ROWS)), "t.parquet")
    lines = hr.run("train", "t.parquet", "--target", "y").stdout.splitlines()
    labels = [line[2:10].strip() for line in lines]
    assert labels.index("rmse") < labels.index("split") < labels.index("left out") < labels.index("read")
    text = "\n".join(lines)
    for words in ("--split-random", "--refit", "--types id=int", "--types 'shop id=int'", "--types when=utc"):
        assert words in text
    assert sum("cache" in line or "memory" in line for line in lines) == 1
    assert "--refit" not in hr.run("train", "t.parquet", "--target", "y", "--refit").stdout
