"""The budget holds for awkward shapes. bench/shapes.py has their larger versions."""

import os
import re

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from support import INJECTOR, save, table, warnings


def long_table():
    rng = np.random.default_rng(0)
    columns = {f"x{i}": rng.random(3_000_000) + 5000 for i in range(10)}
    return pa.table(
        {**columns, "id": np.char.add("row ", np.arange(3_000_000).astype(str)), "y": columns["x0"] > 5000.5}
    )


def wide_table():
    values = np.random.default_rng(0).standard_normal((5000, 5000), dtype=np.float32)
    return pa.table({**{f"x{i}": column for i, column in enumerate(values)}, "y": values.sum(axis=0) > 0})


def tiny_files():
    lines = table(30_000).to_csv(index=False).splitlines(keepends=True)
    for index in range(10_000):
        with open(f"data/{index}.csv", "w") as file:
            file.writelines([lines[0], *lines[1 + 3 * index : 4 + 3 * index]])


SHAPES = {
    "one huge row group": lambda: pq.write_table(long_table(), "data/a.parquet", row_group_size=10**9),
    "one large csv": lambda: pyarrow.csv.write_csv(long_table(), "data/a.csv"),
    "5,000 columns": lambda: pq.write_table(wide_table(), "data/a.parquet"),
    "10,000 files": tiny_files,
}


@pytest.mark.parametrize("write", SHAPES.values(), ids=SHAPES)
def test_the_budget_holds_down_to_the_least_that_is_accepted(hr, write):
    (hr.folder / "data").mkdir()
    write()
    command = ["train", "data", "--target", "y", "--epochs", 2, "--threads", 8]
    assert hr.peak_mib(*command, "--memory", "256MiB") <= 256
    assert (
        hr.peak_mib(
            "predict", "model.hrm", "data", "--keep", "y", "-o", "out.parquet", "--threads", 8, "--memory", "256MiB"
        )
        <= 256
    )
    budget = 64
    while (done := hr.run(*command, "--memory", f"{budget}MiB")).returncode == 4:
        assert re.search(r"--memory \d+MiB", done.stderr)
        budget += 16
    assert hr.peak_mib(*command, "--memory", f"{budget}MiB", "--no-cache") <= budget
    result = hr.json(*command)
    assert result["metrics"]["auc"] > 0.6
    assert ("id_column" in warnings(result)) == (result["features"] == 10)


def test_wide_parquet_read_in_groups_equals_the_same_table_read_whole(hr):
    data = (
        wide_table()
        .append_column("city", pa.array(table(5000).city))
        .append_column("tags", pa.array([["a"], ["b", "c"]] * 2500))
    )
    pq.write_table(data, "data.parquet")
    with pa.ipc.new_file("data.arrow", data.schema) as writer:
        writer.write_table(data)
    assert hr.digest("data.parquet", "--epochs", 1, target="city") == hr.digest(
        "data.arrow", "--epochs", 1, target="city"
    )


def heavy_columns(count, rows=60_000):
    """Each has a large dictionary, so that only a few can be open at once."""
    rng = np.random.default_rng(0)
    return {f"x{i}": pa.array(rng.integers(0, 100_000, rows).astype("f8")) for i in range(count)}


def labels(rows=60_000):
    return pa.array(np.arange(rows) % 3 == 0)


@pytest.mark.parametrize("row_group_size", [10**9, 41_003])
def test_many_kept_columns_come_out_exactly_and_within_the_budget(hr, row_group_size):
    rows = np.arange(60_000)
    inner = pa.StructArray.from_arrays([pa.array(rows), pa.array(rows * 0.5)], ["a", "b"], mask=pa.array(rows % 5 == 0))
    data = pa.table(
        {
            **heavy_columns(250),
            "kind": pa.array(np.char.add("k", (rows // 9000).astype(str))).dictionary_encode(),
            "tags": pa.array([["a"], None, ["b", "c"]] * 20_000),
            "when": pa.array(rows, pa.timestamp("ms", "UTC")),
            "s": pa.StructArray.from_arrays([pa.array(rows % 7), inner, pa.array(-rows)], ["first", "inner", "last"]),
            "y": labels(),
        }
    )
    pq.write_table(data, "data.parquet", row_group_size=row_group_size)
    hr.json("train", "data.parquet", "--target", "y", "--epochs", 1)
    kept = ["s.last", *data.column_names[:-2], "s.inner.b"]
    command = ["predict", "model.hrm", "data.parquet", "--keep", ",".join(kept), "-o", "out.parquet"]
    assert hr.peak_mib(*command, "--memory", "256MiB") <= 256
    written, flat = pq.read_table("out.parquet"), data.flatten().flatten()
    for name in kept:
        assert written[name].to_pylist()[::97] == flat[name].to_pylist()[::97], name
    assert hr.peak_mib("anomalies", "data.parquet", "--columns", "x0", "-o", "odd.parquet", "--memory", "256MiB") <= 256


def test_a_wide_struct_is_read_as_its_flat_columns_are(hr):
    columns = heavy_columns(250)
    data = pa.table({"s": pa.StructArray.from_arrays(list(columns.values()), list(columns)), "y": labels()})
    pq.write_table(data, "struct.parquet")
    pq.write_table(data.flatten(), "flat.parquet")
    options = ["--epochs", 1, "--no-cache", "--memory", "256MiB"]
    assert hr.peak_mib("train", "struct.parquet", "--target", "y", *options) <= 256
    assert hr.digest("struct.parquet", *options, target="y") == hr.digest("flat.parquet", *options, target="y")


@pytest.mark.parametrize("count", [60, 300])
def test_prepare_writes_a_wide_table_within_the_budget(hr, count):
    rows = 9_000_000 // count
    pq.write_table(pa.table({**heavy_columns(count, rows), "y": labels(rows)}), "data.parquet")
    assert hr.peak_mib("prepare", "data.parquet", "--target", "y", "-o", "prepared", "--memory", "256MiB") <= 256
    assert sum(pq.read_metadata(f"prepared/{side}.parquet").num_rows for side in ("train", "test")) == rows


def test_long_texts_behind_dictionaries_are_kept_within_the_budget(hr):
    rng = np.random.default_rng(0)
    texts = pa.array([f"{i}-" + "x" * 2000 for i in range(20)])
    columns = {f"t{i}": pa.DictionaryArray.from_arrays(rng.integers(0, 20, 20_000), texts) for i in range(12)}
    data = pa.table({**columns, "x": rng.random(20_000), "y": labels(20_000)})
    pq.write_table(data, "data.parquet", store_schema=False)
    hr.json("train", "data.parquet", "--target", "y", "--epochs", 1)
    command = ["predict", "model.hrm", "data.parquet", "--keep", ",".join(columns), "-o", "out.parquet"]
    assert hr.peak_mib(*command, "--memory", "256MiB") <= 256
    assert pq.read_table("out.parquet", columns=["t11"])["t11"].to_pylist() == columns["t11"].to_pylist()


def test_a_run_of_very_long_lists_is_read_within_a_small_budget(hr):
    lengths = np.where(np.abs(np.arange(50_000) - 20_500) < 500, 8000, 1)
    items = np.random.default_rng(0).integers(0, 200, lengths.sum())
    lists = pa.ListArray.from_arrays(np.r_[0, lengths.cumsum()].astype("i4"), items)
    pq.write_table(pa.table({"items": lists, "y": labels(50_000)}), "data.parquet")
    hr.json("train", "data.parquet", "--target", "y", "--epochs", 1)
    assert hr.peak_mib("predict", "model.hrm", "data.parquet", "-o", "out.parquet", "--memory", "160MiB") <= 160


def test_other_jobs_cache_entries_cost_no_memory_and_are_not_visited(hr):
    job = ["--target", "y", "--threads", 1]
    alone = hr.peak_mib("train", save(table(), "first.csv"), *job)
    entry = hr.entries("blocks")[0]
    for index in range(40_000):
        entry.with_stem(f"{index:032x}").symlink_to(entry)
    assert hr.peak_mib("train", save(table(seed=1), "second.csv"), *job) < alone + 2
    # Listing a folder updates its time of access, if that is older than its last change.
    os.utime(entry.parent, (0, 0))
    hr.json("train", save(table(seed=2), "third.csv"), *job)
    assert entry.parent.stat().st_atime == 0


CGROUPS = {
    "memory.max": {"self": "0::/a/b", "a/b/memory.max": "max", "a/memory.max": str(600 << 20)},
    "memory.high": {"self": "0::/a", "a/memory.max": str(900 << 20), "a/memory.high": str(600 << 20)},
    "limit_in_bytes": {"self": "4:memory:/a", "memory/a/memory.limit_in_bytes": str(600 << 20)},
    "hierarchical_memory_limit": {
        "self": "4:memory:/out/of/sight",
        "memory/memory.limit_in_bytes": str(2**63 - 4096),
        "memory/memory.stat": f"cache 4096\nhierarchical_memory_limit {600 << 20}\nhierarchical_memsw_limit {2**62}",
    },
}


@pytest.mark.parametrize("files", CGROUPS.values(), ids=CGROUPS)
def test_the_default_budget_is_half_of_a_containers_limit(hr, files):
    for name, text in files.items():
        path = hr.folder / "cgroup" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    result = hr.train(save(table(), "data.csv"), env=INJECTOR | {"FAULT_CGROUP": str(hr.folder / "cgroup")})
    assert result["memory"]["budget_bytes"] == 300 << 20
