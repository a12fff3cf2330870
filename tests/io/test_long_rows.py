"""On tables whose rows differ greatly in length, each command stays within its budget, or is refused in time."""

import json
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from support import Headrace, advised_mib, save, soaked, table

ROWS = 12_000
LONG_BYTES = 100 << 20
TRAIN = ["train", "{rows}", "--target", "y", "-o", "out.hrm"]
COMMANDS = {
    "predict": ["predict", "{model}", "{rows}", "--keep", "text", "-o", "out.parquet"],
    "predict to text": ["predict", "{model}", "{rows}", "--keep", "text", "-o", "out.csv"],
    "evaluate": ["evaluate", "{model}", "{rows}"],
    "count": ["sql", "SELECT count(*), sum(length(text)) FROM data", "{rows}"],
    "copy": ["sql", "FROM data", "{rows}", "-o", "out.parquet"],
    "anomalies": ["anomalies", "{rows}", "--columns", "x", "-o", "out.parquet"],
    "describe": ["describe", "{rows}"],
    "graph": ["graph", "{rows}", "--source", "text", "--dest", "y", "-o", "out.parquet"],
    "prepare": ["prepare", "{rows}", "--target", "y", "--types", "text=text", "-o", "out"],
    "train on words": [*TRAIN, "--types", "text=text", "--epochs", 1],
    "train on categories": [*TRAIN, "--types", "text=category", "--model", "trees", "--param", "rounds=2"],
}


def skewed_lengths(rng):
    """Short rows, and long ones that come in a run, at the end or scattered."""
    length = rng.choice([30_000, 200_000, 1_500_000])
    count = LONG_BYTES // length
    start = rng.randrange(ROWS - count)
    places = rng.choice([range(start, start + count), range(ROWS - count, ROWS), rng.sample(range(ROWS), count)])
    lengths = np.full(ROWS, 8)
    lengths[list(places)] = length
    return lengths


def skewed_table(rng, distinct=ROWS):
    letters = np.frombuffer(b"abcdefghijklmnop  ", "u1")
    pool = np.random.default_rng(rng.getrandbits(32)).choice(letters, 2_000_000).tobytes().decode()
    texts = [f"w{pool[row % distinct : row % distinct + size]}w" for row, size in enumerate(skewed_lengths(rng))]
    return pa.table({"text": texts, "x": np.linspace(0, 1, ROWS), "y": np.arange(ROWS) % 2})


def write_arrow(rows, path):
    with pa.ipc.new_file(path, rows.schema) as writer:
        writer.write_table(rows, max_chunksize=4096)


def write_json_lines(rows, path):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows.to_pylist()))


def with_dictionary(rows):
    return rows.set_column(0, "text", rows["text"].dictionary_encode())


WRITERS = {
    "rows.csv": lambda rng, path: pyarrow.csv.write_csv(skewed_table(rng), path),
    "rows.jsonl": lambda rng, path: write_json_lines(skewed_table(rng), path),
    "rows.parquet": lambda rng, path: pq.write_table(skewed_table(rng), path, write_batch_size=rng.choice([8, 1024])),
    "repeats.parquet": lambda rng, path: pq.write_table(skewed_table(rng, 3), path, store_schema=False),
    "rows.arrow": lambda rng, path: write_arrow(skewed_table(rng), path),
    "repeats.arrow": lambda rng, path: write_arrow(with_dictionary(skewed_table(rng, 3)), path),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    Headrace(folder).train(save(table()[["x", "y"]], folder / "short.csv"), "-o", folder / "model.hrm")
    return folder / "model.hrm"


def check_budget(hr, rng, command):
    """If the job is refused, the budget that it advises must do.

    A query or a graph that is refused before it has opened its files cannot know their needs, and so may advise twice.
    """
    options = ["--threads", rng.choice([1, 2, 3, 16, 64, 256]), "--no-cache", "--memory"]
    budget = rng.randrange(80, 300)
    done, peak = hr.measured(*command, *options, f"{budget}MiB")
    for _ in range(2 if command[0] in ("graph", "sql") else 1):
        if done.returncode != 4:
            break
        assert peak <= budget, done.args
        budget = advised_mib(done.stderr)
        done, peak = hr.measured(*command, *options, f"{budget}MiB")
    assert done.returncode == 0, (done.args, done.stderr)
    assert peak <= budget, done.args


# With these seeds, the first rows of a Parquet or Arrow file are already too long for the budget.
REFUSED_WHILE_PROBING = {38, 44, 46}


@pytest.mark.soak
@pytest.mark.parametrize("seed", sorted({*range(soaked(60)), *REFUSED_WHILE_PROBING}))
def test_each_command_holds_a_random_budget_on_skewed_rows(hr, model, seed):
    rng = random.Random(seed)
    name = list(WRITERS)[seed % len(WRITERS)]
    WRITERS[name](rng, name)
    for words in COMMANDS.values():
        check_budget(hr, rng, [str(word).format(rows=name, model=model) for word in words])
    for path in hr.folder.glob("*.*"):
        path.unlink()


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(soaked(20)))
def test_sparse_text_holds_a_random_budget_on_skewed_rows(hr, seed):
    rng = random.Random(seed)
    name, separator = [("rows.svm", ""), ("rows.vw", "|a ")][seed % 2]
    lengths = skewed_lengths(rng) // 16 + 1
    features = {count: " ".join(f"{index}:1" for index in range(1, count + 1)) for count in set(lengths)}
    Path(name).write_text("".join(f"{row % 2} {separator}{features[count]}\n" for row, count in enumerate(lengths)))
    check_budget(hr, rng, ["train", name, "--epochs", 1])
    check_budget(hr, rng, ["predict", "model.hrm", name, "-o", "out.parquet"])


def test_a_query_copies_long_lists_from_one_row_group_within_an_ordinary_budget(hr):
    items = np.random.default_rng(0).random(600 * 30_000)
    lists = pa.ListArray.from_arrays(np.arange(0, len(items) + 1, 30_000, dtype="i4"), items)
    pq.write_table(pa.table({"items": lists}), "rows.parquet", write_batch_size=1)
    done, peak = hr.measured("sql", "FROM data", "rows.parquet", "-o", "out.parquet", "--memory", "320MiB")
    assert done.returncode == 0 and peak <= 320, done.stderr
    assert np.array_equal(pq.read_table("out.parquet")["items"].combine_chunks().flatten(), items)


def test_what_many_threads_have_freed_is_there_for_the_query(hr):
    WRITERS["rows.csv"](random.Random(6), "rows.csv")
    options = ["--threads", 64, "--no-cache", "--memory", "203MiB"]
    done, peak = hr.measured("sql", "FROM data", "rows.csv", "-o", "out.parquet", *options)
    assert done.returncode == 0 and peak <= 203, done.stderr


def test_a_run_of_long_rows_comes_out_whole_from_an_ordinary_budget(hr, model):
    lengths = np.where(np.abs(np.arange(ROWS) - 6000) < 400, 200_000, 8)
    texts = [str(row).ljust(length, "x") for row, length in enumerate(lengths)]
    pyarrow.csv.write_csv(pa.table({"text": texts, "x": np.linspace(0, 1, ROWS)}), "rows.csv")
    for command in (["predict", model, "rows.csv", "--keep", "text"], ["sql", "FROM data", "rows.csv"]):
        done, peak = hr.measured(*command, "-o", "out.parquet", "--memory", "256MiB")
        assert done.returncode == 0 and peak <= 256, done.stderr
        assert pq.read_table("out.parquet")["text"].to_pylist() == texts
