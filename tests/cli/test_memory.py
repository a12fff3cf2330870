"""The budget holds for awkward shapes. bench/shapes.py has their larger versions."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from support import table, warnings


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
