import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import save, save_parts, table, with_users

MIB = 1 << 20


def plan(hr, data, *arguments):
    return hr.json("plan", data, "--target", "y", *arguments)


def cached_bytes(hr):
    return sum(entry.stat().st_size for entry in hr.entries("blocks"))


@pytest.mark.parametrize("model", ["linear", "mlp", "trees"])
def test_a_small_table_is_counted_and_the_least_budget_serves(hr, model):
    data = save_parts(with_users(table(60_000), 50_000), "data", 3)
    result = plan(hr, data, "--model", model, "--epochs", 2)
    assert not Path("model.hrm").exists() and hr.entries() == []
    estimate, least = result["estimate"], result["least"]
    assert result["strategy"] == "in-memory" and estimate["rows"] == 60_000
    assert 0 < estimate["warm_seconds"] < estimate["cold_seconds"] == estimate["seconds"]
    assert sum(estimate["memory"].values()) <= least["budget_bytes"] < least["ram_bytes"]
    trained = hr.train(data, "--model", model, "--epochs", 2, "--memory", least["budget_bytes"])
    assert estimate["cache_bytes"] == pytest.approx(cached_bytes(hr), rel=0.05)
    assert estimate["peak_bytes"] == pytest.approx(trained["memory"]["peak_bytes"], rel=0.25)


def test_a_large_parquet_file_is_sampled_from_end_to_end(hr):
    rows = 8_000_000
    frame = pd.DataFrame({"x": np.arange(rows) % 1009 / 7, "y": np.arange(rows) > rows // 2})
    data = save(frame, "sorted.parquet")
    result = plan(hr, data, "--epochs", 1, "--memory", "160MiB")
    assert result["estimate"]["sampled_rows"] < 0.6 * rows
    assert result["estimate"]["rows"] == pytest.approx(rows, rel=0.001)
    hr.train(data, "--epochs", 1)
    assert result["estimate"]["cache_bytes"] == pytest.approx(cached_bytes(hr), rel=0.1)
    queried = plan(hr, data, "--epochs", 1, "--sql", "SELECT * FROM data WHERE x < 72")
    assert queried["estimate"]["rows"] == pytest.approx(rows / 2, rel=0.01)


@pytest.mark.parametrize(("name", "note"), [("a.csv", "n"), ("a.csv", '"two\nlines"'), ("a.csv.gz", "n")])
def test_a_large_text_file_is_cut_between_records(hr, name, note):
    rng = np.random.default_rng(0)
    block = "".join(f"{i % 2},{rng.random():.4f},{note},{rng.bytes(500).hex()}\n" for i in range(1000)).encode()
    with gzip.open(name, "wb", 1) if name.endswith(".gz") else open(name, "wb") as file:
        file.write(b"y,x,note,padding\n" + block * 200)
    estimate = plan(hr, name, "--epochs", 1)["estimate"]
    assert estimate["sampled_rows"] < 150_000 and estimate["rows"] == pytest.approx(200_000, rel=0.02)


def test_the_strategy_follows_the_budget_and_the_deadline(hr):
    frame = pd.DataFrame(np.random.default_rng(0).random((400_000, 60), np.float32)).add_prefix("x")
    data = save(frame.assign(y=frame.x0 > 0.5), "data.parquet")
    roomy = plan(hr, data, "--epochs", 2, "--deadline", "1d")
    assert roomy["strategy"] == "in-memory" and roomy["workers"] == 1
    assert plan(hr, data, "--epochs", 2, "--memory", roomy["least"]["budget_bytes"])["strategy"] == "out-of-core"
    assert "no help" in plan(hr, save(table(), "small.csv"), "--epochs", 1, "--deadline", "1ms")["reasons"][-1]
    hurried = plan(hr, data, "--epochs", 100_000, "--deadline", "1m")
    assert hurried["strategy"] == "cluster" and hurried["workers"] > 1 and "deadline" in hurried["reasons"][0]


def test_machines_are_ranked_by_fit_then_interconnect_then_cost(hr):
    data = save(table(), "data.csv")
    Path("machines.csv").write_text(
        "name,memory,cores,gpu_memory,interconnect,price\n"
        "tiny,256MiB,4,,nvlink,0.01\ndear,64,4,,10,2.5\ncheap,8GiB,4,,10,0.2\nlinked,16 GB,4,80,infiniband,9\n"
    )
    ranked = plan(hr, data, "--machines", "machines.csv")["machines"]
    assert [machine["name"] for machine in ranked] == ["linked", "cheap", "dear", "tiny"]
    assert not ranked[-1]["fits"] and "RAM" in ranked[-1]["reason"]
    on_gpu = plan(hr, data, "--machines", "machines.csv", "--device", "cuda")["machines"]
    assert [machine["name"] for machine in on_gpu if machine["fits"]] == ["linked"]
    Path("machines.csv").write_text("name,memory\nbig,lots\n")
    assert 'row 1, column "memory"' in hr.fails(3, "plan", data, "--target", "y", "--machines", "machines.csv")


def test_the_least_budget_has_room_for_a_condition(hr):
    job = [save(table(), "data.csv"), "--epochs", 1, "--where", "x > 0"]
    assert hr.train(*job, "--memory", plan(hr, *job)["least"]["budget_bytes"])["rows"]["train"] > 0


def test_it_finds_the_mistakes_that_train_would(hr):
    data = save(table(), "data.csv")
    assert '"city"' in hr.fails(2, "plan", data, "--target", "cty")
    assert "--memory" in hr.fails(4, "plan", data, "--target", "y", "--memory", "64MiB")


@pytest.mark.parametrize(
    ("params", "parallelism"),
    [
        (["hidden=64"], "none"),
        (["hidden=2048", "batch=65536"], "data"),
        (["hidden=8", "embedding=256"], "model"),
        (["hidden=4096,4096,4096,4096,4096,4096"], "pipeline"),
    ],
)
def test_a_networks_size_says_how_to_spread_it_over_devices(hr, params, parallelism):
    rng = np.random.default_rng(0)
    frame = table(200_000).assign(**{f"shop{n}": rng.integers(0, 40_000, 200_000).astype(str) + "x" for n in range(8)})
    options = [word for param in params for word in ("--param", param)]
    command = ["plan", save(frame, "a.parquet"), "--target", "y", "--model", "mlp", "--epochs", 1, *options]
    command += ["--gpu-memory", "1GiB", "--memory", "400MiB"]
    plan = hr.json(*command)["devices"]
    assert plan["parallelism"] == parallelism
    memory = plan["memory"]
    assert memory["optimiser"] == 2 * memory["gradients"] == 2 * memory["parameters"]
    assert (plan["count"] - 1) / 4 < sum(memory.values()) / 2**30 < plan["count"]
    if parallelism == "pipeline":
        assert memory["parameters"] == pytest.approx(4 * 5 * 4096**2, rel=0.1)
        small = hr.json(*command[:-4], "--gpu-memory", "128MiB", *command[-2:])["devices"]
        assert small["count"] * 128 * MIB > sum(memory.values()) and "FSDP" in small["reason"]
        text = hr.run(*command, "--deadline", "1s").stdout
        assert "network does not fit" in text and "deadline" in text and "--sample" not in text
        assert "pipeline parallel" in text and "too large to try" in text and "nan" not in text
