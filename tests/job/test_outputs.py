"""No output replaces an input or another output, and none is lost in silence."""

import os
from pathlib import Path

import pytest
from support import save, table

SKIP = ["--bad-rows", "skip", "--bad-rows-file"]
TRAIN = ["train", "rows.csv", "--target", "y"]
CLASHES = {
    "bad rows on the data": [*TRAIN, *SKIP, "rows.csv"],
    "bad rows on the model": ["predict", "old.hrm", "rows.csv", "-o", "out.csv", *SKIP, "old.hrm"],
    "bad rows on the output": ["predict", "old.hrm", "rows.csv", "-o", "other.csv", *SKIP, "other.csv"],
    "bad rows on the start": [*TRAIN, "--init", "old.hrm", *SKIP, "old.hrm"],
    "default bad rows": ["train", "m.bad-rows.csv", "--target", "y", "--bad-rows", "skip", "-o", "m"],
    "the job file": ["train", "--config", "job.toml", "-o", "job.toml"],
    "the query's file": [*TRAIN, "--sql", "@query.sql", "-o", "query.sql"],
    "an unused table": ["sql", "SELECT 1", "--table", "t=other.csv", "-o", "other.csv"],
    "a file in a query": ["sql", "FROM 'other.csv'", "-o", "other.csv"],
    "a reader in a query": ["sql", "FROM read_csv('other.csv')", "-o", "other.csv"],
    "the test rows": [*TRAIN, "--test", "other.csv", "--report", "other.csv"],
    "a trace on the data": ["describe", "rows.csv", "--trace", "rows.csv"],
    "a report on the model": [*TRAIN, "-o", "old.hrm", "--report", "./old.hrm"],
    "a report on the checkpoint": [*TRAIN, "-o", "new.hrm", "--report", "new.hrm.checkpoint"],
    "a file of a pattern": ["predict", "old.hrm", "o*.csv", "-o", "other.csv"],
    "a URL of the data": ["predict", "old.hrm", "file:///proc/self/cwd/rows.csv", "-o", "rows.csv"],
    "a URL of its folder": ["predict", "old.hrm", "file:///proc/self/cwd/folder", "-o", "folder/train.parquet"],
    "a URL of the output": ["predict", "old.hrm", "rows.csv", "-o", "file:///proc/self/cwd/rows.csv"],
    "a URL in a query": ["sql", "FROM 'file:///proc/self/cwd/other.csv'", "-o", "other.csv"],
    "a symbolic link": ["predict", "old.hrm", "rows.csv", "-o", "link.csv"],
    "a folder around the data": ["prepare", "folder/train.parquet", "--target", "y", "-o", "folder"],
    "an export on its model": ["export", "old.hrm", "--format", "onnx", "-o", "old.hrm"],
    "anomalies on the data": ["anomalies", "rows.csv", "-o", "rows.csv"],
    "a graph on the data": ["graph", "rows.csv", "--source", "city", "--dest", "y", "-o", "rows.csv"],
}


@pytest.fixture
def files(hr):
    for name in ("rows.csv", "other.csv", "m.bad-rows.csv", "folder/train.parquet"):
        save(table(300), name)
    hr.json(*TRAIN, "-o", "old.hrm")
    Path("job.toml").write_text('data = ["rows.csv"]\ntarget = "y"\n')
    Path("query.sql").write_text("FROM data")
    Path("link.csv").symlink_to("rows.csv")
    return lambda: {path: path.read_bytes() for path in [*hr.folder.glob("*.*"), *hr.folder.glob("folder/*")]}


@pytest.mark.parametrize("command", CLASHES.values(), ids=CLASHES)
def test_an_output_that_would_replace_a_file_of_the_job_is_refused(hr, files, command):
    before = files()
    message = hr.fails(2, *command)
    assert "lost" in message and files() == before


def test_a_model_may_replace_the_one_that_it_starts_from(hr, files):
    before = Path("old.hrm").read_bytes()
    hr.json("train", save(table(seed=9), "later.csv"), "--init", "old.hrm", "-o", "old.hrm")
    assert Path("old.hrm").read_bytes() != before


@pytest.mark.parametrize("data", ["pyarrow.dataset.dataset('folder')", "polars.scan_parquet('folder/train.parquet')"])
def test_python_does_not_replace_the_files_behind_a_table(hr, files, data):
    before = files()
    script = f"""
        import headrace, polars, pyarrow.dataset
        try:
            headrace.predict("old.hrm", {data}, output="folder/train.parquet")
        except headrace.UsageError as error:
            print(error.code)
    """
    assert hr.python(script) == "bad_output" and files() == before


@pytest.mark.parametrize("data", [".", "*.csv"])
def test_a_job_runs_again_beside_its_list_of_bad_rows(hr, data):
    with save(table(300), "rows.csv").open("a") as rows:
        rows.write("1,2\n")
    first, second = (hr.train(data, "--bad-rows", "skip") for _ in range(2))
    assert Path("model.hrm.bad-rows.csv").exists() and first["model"] == second["model"]


def test_standard_output_may_not_be_appended_to_an_input(hr, files):
    before = files()
    with open("rows.csv", "a") as rows:
        done = hr.run("predict", "old.hrm", "rows.csv", stdout=rows)
    assert done.returncode == 2 and files() == before


PRINTING = {
    "json": [*TRAIN, "--json"],
    "summary": ["describe", "rows.csv"],
    "rows": ["predict", "old.hrm", "rows.csv"],
    "query": ["sql", "FROM data", "rows.csv"],
    "help": ["train", "--help"],
    "server": ["serve", "old.hrm", "--http-port", 0, "--no-grpc", "--json"],
}


@pytest.mark.parametrize("command", PRINTING.values(), ids=PRINTING)
def test_a_failed_write_to_standard_output_is_a_failure(hr, files, command):
    with open("/dev/full", "w") as full:
        done = hr.run(*command, stdout=full)
    assert done.returncode == 4 and "No space left" in done.stderr


def test_a_closed_standard_output_is_not_mistaken_for_a_file(hr, files):
    digest = hr.digest("rows.csv")
    assert hr.run(*TRAIN, "--json", preexec_fn=lambda: os.close(1)).returncode == 4
    assert hr.json("inspect", "model.hrm")["model"]["digest"] == digest
