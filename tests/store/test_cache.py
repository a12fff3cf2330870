import os
import random
import shutil
import signal
import stat
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import fault, finish, left_out, result_of, save, save_parts, table, warnings


def assert_fresh(hr, *arguments, **options):
    """Trains with the cache, checks the result against a run without, and returns what the cache did."""
    cached, plain = hr.train(*arguments, **options), hr.train(*arguments, "--no-cache", **options)
    for key in ("model", "rows", "metrics", "warnings"):
        assert cached[key] == plain[key]
    return cached["cache"]


@pytest.mark.parametrize("name", ["b.csv", "b.csv.gz"])
@pytest.mark.parametrize("age", [0, 2.1], ids=["at once", "once its hash is trusted"])
def test_an_edit_that_keeps_size_and_mtime_rebuilds_that_file(hr, name, age):
    def write(frame):
        path.write_bytes(b"")
        frame.to_csv(path, index=False, compression={"method": "gzip", "compresslevel": 0} if "gz" in name else None)

    save(table(seed=1), "data/a.csv")
    path, frame = Path("data") / name, table()
    write(frame)
    time.sleep(age)
    hr.train("data")
    before = path.stat()
    write(frame.assign(y=1 - frame.y))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (path.stat().st_size, path.stat().st_ino) == (before.st_size, before.st_ino)
    assert hr.json("cache", "why", "data")["cache"]["reasons"] == [f"{name}: contents changed"]
    assert f"1 file reused, 1 rebuilt ({name}: contents changed)" in hr.run("train", "data", "--target", "y").stdout
    assert assert_fresh(hr, "data")["files_built"] == 0


def test_touched_copied_added_and_removed_files_cost_only_themselves(hr):
    data = save_parts(table(6000), "data", 3)
    hr.train(data)
    (data / "part-0000.parquet").touch()
    assert hr.train(data)["cache"]["files_built"] == 0
    assert hr.train(shutil.copytree(data, "copy"))["cache"]["files_built"] == 0
    save(table(seed=9).assign(new=1.5, count=0.5), data / "a-first.parquet")
    assert assert_fresh(hr, data)["reasons"] == ["a-first.parquet: new file"]
    (data / "part-0001.parquet").unlink()
    assert assert_fresh(hr, data)["files_built"] == 0


@pytest.mark.parametrize("rows", [2000, 70_000], ids=["summary remade", "summary stored"])
def test_only_reader_options_decode_again(hr, rows):
    data = save(table(rows), "data.csv")
    hr.train(data)
    for options in (
        ["--drop", "x"],
        ["--split", "0.5"],
        ["--weight", "count"],
        ["--param", "l2=0.1"],
        ["--cross", "x:city"],
    ):
        assert assert_fresh(hr, data, "--epochs", 1, *options)["files_built"] == 0
    assert assert_fresh(hr, data, "--epochs", 1, target="city")["files_built"] == 0
    for options in (["--types", "count=string"], ["--null", "Oslo"]):
        assert assert_fresh(hr, data, *options)["reasons"] == ["data.csv: column types or reader options changed"]


def test_another_separator_is_not_served_from_the_cache(hr):
    Path("data.csv").write_text(
        "y,a;b,c;y\n" + "".join(f"{n % 2},{n % 7};{n % 5},{n % 11};{n % 3}\n" for n in range(300))
    )
    options = ["--decimal", ",", "--task", "classification"]
    tasks = [hr.train("data.csv", "--separator", mark, *options)["task"] for mark in ",;,"]
    assert tasks == ["binary", "multiclass", "binary"]


def test_a_move_between_folders_or_a_change_of_type_is_noticed(hr):
    for day in (1, 3):
        save(table(seed=day), f"data/day={day}/a.csv")
    first = hr.digest("data")
    os.rename("data/day=1", "data/day=2")
    assert assert_fresh(hr, "data")["files_built"] == 1
    assert hr.digest("data") != first
    save(table(seed=4).assign(count="many"), "data/day=4/a.csv")
    assert assert_fresh(hr, "data")["files_built"] == 3


def test_a_source_that_changes_while_it_is_read_is_never_cached(hr):
    frame = table(40_000)
    data = save(frame, hr.folder / "data.csv")
    original = data.read_bytes()
    process = hr.paused("train", data, "--target", "y", calls="write", path=hr.cache / "headrace-store/drafts", at=4)
    save(frame.assign(y=1 - frame.y), data)
    process.send_signal(signal.SIGCONT)
    done = finish(process)
    assert done.returncode == 3 and "data.csv changed while it was being read" in done.stderr
    assert not hr.entries("blocks")
    data.write_bytes(original)
    assert_fresh(hr, data)


def test_eight_processes_build_each_entry_once(hr):
    data = save_parts(table(120_000), "data", 6, "csv")
    processes = [hr.start("train", data, "--target", "y", "--epochs", 1, "-o", f"{n}.hrm", "--json") for n in range(8)]
    results = [result_of(process) for process in processes]
    assert {result["model"]["digest"] for result in results} == {hr.digest(data, "--epochs", 1, "--no-cache")}
    assert sum(result["cache"]["files_built"] for result in results) == len(hr.entries("blocks")) == 6


def flip(path, share):
    contents = bytearray(path.read_bytes())
    contents[int((len(contents) - 1) * share)] ^= 1
    path.write_bytes(contents)


DAMAGE = {
    "first byte": lambda path: flip(path, 0),
    "middle byte": lambda path: flip(path, 0.5),
    "last byte": lambda path: flip(path, 1),
    "cut": lambda path: os.truncate(path, path.stat().st_size // 2),
    "gone": Path.unlink,
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damaged_entries_are_rebuilt(hr, damage):
    save(table(70_000), "data/large.parquet")
    save(table(3000, seed=1), "data/small.csv")
    digest = hr.digest("data", "--epochs", 2)
    for kind in ("blocks", "summary", "layout", "source"):
        for path in hr.entries(kind):
            damage(path)
        result = hr.train("data", "--epochs", 2)
        assert result["model"]["digest"] == digest
        assert result["cache"]["files_built"] == (2 if kind == "blocks" else 0)
    assert hr.json("cache", "verify")["damaged"] == []


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
@pytest.mark.parametrize("at", [12, 40, 150])
def test_entries_damaged_during_a_run_are_rebuilt(hr, damage, at):
    data = save_parts(table(200_000), "data", 2)
    digest = hr.digest(data, "--epochs", 2)
    process = hr.paused("train", data, "--target", "y", "--epochs", 2, calls="read", path=hr.cache, at=at)
    for path in hr.entries():
        damage(path)
    process.send_signal(signal.SIGCONT)
    assert result_of(process)["model"]["digest"] == digest


def test_a_cache_of_half_the_size_hits_about_half_the_time(hr):
    data = save_parts(table(200_000), "data", 20)
    digest = hr.digest(data, "--epochs", 1)
    half = hr.json("cache", "stats")["bytes"] // 2
    hr.json("cache", "clear")
    hr.train(data, "--epochs", 3, "--cache-size", half)
    for _ in range(2):
        result = hr.train(data, "--epochs", 1, "--cache-size", half)
        disk = result["cache"]["tiers"]["disk"]
        assert result["model"]["digest"] == digest
        assert 0.4 <= disk["hits"] / (disk["hits"] + disk["misses"]) <= 0.5
        assert hr.json("cache", "stats")["bytes"] <= half


def test_the_tiers_account_for_every_read(hr):
    data = save(table(10 * 1024), "data.parquet")
    cold, warm = (hr.train(data, "--epochs", 3, "--split", 0)["cache"]["tiers"] for _ in range(2))
    counts = [(tiers[name]["hits"], tiers[name]["misses"]) for tiers in (cold, warm) for name in ("memory", "disk")]
    assert counts == [(20, 10), (0, 10), (20, 10), (10, 0)]
    assert warm["memory"]["bytes"] == 2 * warm["disk"]["bytes"] > 0
    assert cold["disk"]["write_seconds"] > 0 == warm["disk"]["written_bytes"]


@pytest.mark.parametrize("at", [1, 12, 25])
def test_a_full_cache_disk_gives_one_warning(hr, at):
    data = save_parts(table(20_000), "data", 2)
    result = hr.train(data, env=fault("full", at, path=hr.cache))
    assert [warning["code"] for warning in result["warnings"]] == ["cache_unwritable"]
    assert result["model"]["digest"] == hr.digest(data)


def test_an_unusable_cache_folder_gives_one_warning_and_no_scratch_space_exit_code_4(hr):
    data = save(table(), "data.csv")
    result = hr.train(data, "--cache-dir", "data.csv/cache")
    assert list(warnings(result)) == ["cache_unwritable"]
    assert result["model"]["digest"] == hr.digest(data, "--no-cache")
    assert "TMPDIR" in hr.fails(4, "train", data, "--target", "y", env=fault("full", 1, path=hr.folder))


def test_cache_commands_touch_only_their_own_files(hr):
    data = save_parts(table(9000), "data", 3)
    hr.cache.mkdir()
    hr.train(data)
    store = hr.cache / "headrace-store"
    assert all(stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in [store, *store.rglob("*")])
    strangers = [
        hr.cache / "thesis.blocks",
        store / "entries/notes.txt",
        store / "drafts/mine",
        store / "jobs/cv.source",
    ]
    for path in strangers:
        path.write_text("precious")

    listed = hr.json("cache", "ls")["entries"]
    assert sorted(entry["source"] for entry in listed if entry["kind"] == "blocks") == sorted(map(str, data.iterdir()))
    assert hr.json("cache", "stats")["bytes"] == sum(entry["bytes"] for entry in listed)
    flip(hr.entries("blocks")[0], 0.3)
    assert len(hr.json("cache", "verify")["damaged"]) == 1
    assert hr.json("cache", "prune", "--older-than", "1d")["removed"] == []
    os.utime(hr.entries("blocks")[0], (0, time.time() - 2 * 86400))
    assert len(hr.json("cache", "prune", "--older-than", "1d")["removed"]) == 1
    assert hr.json("cache", "why", data)["cache"]["files_built"] == 2
    assert 0 < hr.json("cache", "prune", "--max-size", "10KiB")["bytes"] <= 10 * 1024
    assert hr.json("cache", "clear")["count"] == 0
    assert all(path.read_text() == "precious" for path in strangers)


def test_what_a_running_job_holds_is_kept(hr):
    data = save(table(20_000), "data.csv")
    hr.train(data)
    process = hr.paused("train", data, "--target", "y", calls="read", path=hr.cache, at=25)
    hr.train(save(table(20_000, seed=1), "other.csv"), "--cache-size", "1KiB", "-o", "other.hrm")
    assert hr.json("cache", "clear")["count"] == 4
    process.send_signal(signal.SIGCONT)
    assert result_of(process)["cache"]["files_built"] == 0
    assert hr.json("cache", "clear")["count"] == 0


@pytest.mark.parametrize("seed", range(3))
def test_after_any_steps_the_cached_run_equals_an_uncached_one(hr, seed):
    rng = random.Random(seed)

    def write(path):
        frame = table(rng.choice([300, 1500]), seed=rng.randrange(5))
        changes = [
            {},
            {},
            {"count": frame["count"] + 0.5},
            {"count": "n" + frame["count"].astype(str)},
            {"extra": frame.x > 0},
        ]
        save(frame.assign(**rng.choice(changes)), path)

    def add():
        day, number = rng.randrange(3), rng.randrange(3)
        name = rng.choice([f"{number}.csv", f"stored-{number}.parquet", f"packed-{number}.csv.gz"])
        write(f"data/day={day}/{name}")

    def files():
        return sorted(Path("data").glob("*/*"))

    steps = [
        add,
        add,
        lambda: write(rng.choice(files())),
        lambda: len(files()) > 1 and rng.choice(files()).unlink(),
        lambda: hr.json("cache", "prune", "--max-size", rng.randrange(60_000)),
        lambda: hr.entries() and rng.choice(list(DAMAGE.values())[:3])(rng.choice(hr.entries())),
    ]
    options = [
        [],
        [],
        ["--split", "0.4"],
        ["--drop", "x"],
        ["--types", "gappy=string"],
        ["--cache-size", "30KiB"],
        ["--null", "Lima"],
    ]
    add()
    for _ in range(30):
        rng.choice(steps)()
        assert_fresh(hr, "data", "--epochs", 2, *rng.choice(options), target=rng.choice(["y", "y", "city"]))


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
@pytest.mark.parametrize("types", [[], ["--types", "count=int,city=string"]])
def test_scoring_a_models_own_rows_decodes_nothing_again(hr, name, types):
    data = save(table().assign(day=lambda rows: [f"{row % 28 + 1}/03/2025" for row in rows.index]), name)
    trained = hr.train(data, *types)
    scored = hr.json("evaluate", "model.hrm", data, "--rows", "test")
    assert (scored["cache"]["files_built"], scored["cache"]["files_reused"]) == (0, 1)
    assert scored["metrics"]["log_loss"] == pytest.approx(trained["metrics"]["log_loss"])


def test_a_type_that_training_was_given_still_holds_for_its_own_rows(hr):
    frame = table(30_000).astype({"count": str})
    frame.loc[29_990, "count"] = "007"
    trained = hr.train(save(frame, "data.csv"), "--types", "count=int")
    scored = hr.json("evaluate", "model.hrm", "data.csv", "--rows", "test", "--no-cache")
    assert scored["metrics"]["log_loss"] == pytest.approx(trained["metrics"]["log_loss"])


@pytest.mark.parametrize("model", ["kmeans", "pca"])
def test_a_model_of_numbers_caches_only_those(hr, model):
    frame = table(20_000)
    words = {f"word{i}": frame.city + str(i) for i in range(20)}
    sizes, results = [], []
    for data in (save(frame.drop(columns="city"), "numbers.parquet"), save(frame.assign(**words), "all.parquet")):
        hr.json("cache", "clear")
        results.append(hr.json("train", data, "--model", model))
        sizes.append(sum(entry.stat().st_size for entry in hr.entries("blocks")))
    assert sizes[1] < 1.01 * sizes[0]
    assert results[0]["metrics"] == results[1]["metrics"]
    assert set(left_out(results[1])) == {"city", *words}
    scored = hr.json("evaluate", "model.hrm", "all.parquet", "--rows", "test")
    assert scored["metrics"] == pytest.approx(results[1]["metrics"])


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_model_of_numbers_takes_them_from_the_blocks_of_all_columns(hr, is_damaged):
    frame = table(5000).assign(large=lambda rows: rows["count"] + 10**9, empty=np.nan)
    hr.train(save(frame, "data.csv"))
    if is_damaged:
        (entry,) = hr.entries("blocks")
        with entry.open("r+b") as file:
            file.seek(entry.stat().st_size // 2)
            file.write(b"damage")
    cached, plain = (hr.json("train", "data.csv", "--model", "pca", *more) for more in ([], ["--no-cache"]))
    assert cached["model"] == plain["model"]
    assert cached["cache"]["files_built"] == is_damaged
    assert hr.json("train", "data.csv", "--model", "pca")["model"] == plain["model"]


def test_a_model_of_numbers_finds_the_bad_cell_that_another_job_forgave(hr):
    frame = table(30_000).astype({"count": str})
    frame.loc[29_990, "count"] = "12x"
    hr.train(save(frame, "data.csv"), "--drop", "count")
    assert "line 29992" in hr.fails(3, "train", "data.csv", "--model", "pca")


def test_a_model_of_numbers_can_choose_and_split_rows_by_text(hr):
    frame = table().assign(user=lambda rows: [f"u{i % 50}" for i in rows.index])
    options = ["--model", "kmeans", "--where", "city = 'Oslo'", "--split-key", "user"]
    result = hr.json("train", save(frame, "data.csv"), *options)
    assert result["rows"]["train"] + result["rows"]["test"] == (frame.city == "Oslo").sum()
    assert result["split"]["column"] == "user"


def test_a_wide_parquet_file_needs_no_scratch_file_if_the_budget_has_room(hr):
    cells = np.random.default_rng(0).normal(size=(200_000, 100)).astype(np.float32)
    data = save(pd.DataFrame(cells).add_prefix("x").assign(y=cells.sum(axis=1)), "wide.parquet")
    no_scratch = {**fault("full", 1, "write", hr.cache / "#"), "TMPDIR": str(hr.cache)}  # Unnamed files start with #.
    options = ["--epochs", 1, "--threads", 1]
    roomy = hr.digest(data, *options, "--memory", "1GiB", env=no_scratch)
    hr.json("cache", "clear")
    message = hr.fails(4, "train", data, "--target", "y", *options, "--memory", "200MiB", env=no_scratch)
    assert "no room for temporary files" in message
    assert hr.digest(data, *options, "--memory", "200MiB") == roomy
