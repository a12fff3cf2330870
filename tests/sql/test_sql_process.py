"""The process that runs a query: its budget, its spills, and its end."""

import json
import os
import signal
import time
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from querying import rows
from support import INJECTOR, children, fault, finish, tree_peak_mib

LARGE = "(SELECT range AS id, md5(range::VARCHAR) || md5((-range)::VARCHAR) AS text FROM range(4000000))"


SORT = f"SELECT * FROM {LARGE} ORDER BY text"


@pytest.mark.parametrize(
    "query",
    [
        SORT,
        f"SELECT text, count(*) FROM {LARGE} GROUP BY 1",
        f"SELECT a.text, b.text FROM {LARGE} a JOIN {LARGE} b USING (id)",
    ],
)
def test_a_query_beyond_the_budget_spills_and_finishes(hr, query):
    process = hr.start("sql", query, "-o", "out.parquet", "--memory", "256MiB", "--json")
    peak = tree_peak_mib(process)
    done = finish(process)
    assert done.returncode == 0, done.stderr
    assert peak < 256 and json.loads(done.stdout)["memory"]["peak_bytes"] < 256 * 2**20
    assert pq.read_metadata("out.parquet").num_rows == 4_000_000
    assert not list(hr.cache.glob(".headrace-work-*"))


def test_a_query_that_cannot_fit_says_so_within_the_budget(hr):
    process = hr.start(
        "sql", "SELECT length(string_agg(repeat(range::VARCHAR, 100))) FROM range(2000000)", "--memory", "256MiB"
    )
    assert tree_peak_mib(process) < 256
    done = finish(process)
    assert done.returncode == 4 and "--memory 544MiB" in done.stderr


def test_the_budget_holds_when_a_busy_machine_holds_up_the_watchdog(hr):
    query = "SELECT length(repeat('x', 1000000000 + range)) FROM range(1)"
    done, peak = hr.measured("sql", query, "--memory", "256MiB", env=INJECTOR | {"FAULT_LATE_WATCHDOG": "1"})
    assert done.returncode == 4 and peak < 256


def test_a_full_spill_disk_is_exit_code_4_and_harms_nothing(hr):
    Path("out.parquet").write_text("earlier")
    full = fault("full", 3, "write", hr.cache / ".headrace-work-")
    assert "--cache-dir" in hr.fails(4, "sql", SORT, "-o", "out.parquet", "--memory", "256MiB", env=full)
    assert Path("out.parquet").read_text() == "earlier"
    assert not list(hr.cache.glob(".headrace-work-*")) and not hr.entries("result")


def spilling(hr):
    """A run, and its child, which has stopped at its first write."""
    process = hr.start(
        "sql",
        SORT,
        "-o",
        "out.parquet",
        "--memory",
        "256MiB",
        env=fault("stop", 1, "write", hr.cache / ".headrace-work-"),
    )
    assert process.stderr.readline() == "fault\n"
    (child,) = children(process)
    while state_of(child) != "T":
        time.sleep(0.01)
    return process, child


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2]
    except OSError:
        return "Z"


def test_a_killed_child_is_reported(hr):
    process, child = spilling(hr)
    os.kill(child, signal.SIGKILL)
    done = finish(process)
    assert done.returncode == 4 and "was killed" in done.stderr
    assert not list(hr.cache.glob(".headrace-work-*")) and not Path("out.parquet").exists()


def test_the_child_ends_with_its_parent(hr):
    process, child = spilling(hr)
    process.kill()
    process.wait()
    os.kill(child, signal.SIGCONT)
    finish(process)  # Its standard error stays open for as long as the child lives.
    assert not Path("out.parquet").exists() and not hr.entries("result")
    assert rows(hr, "SELECT 1 AS one") == [{"one": 1}]
    assert not list(hr.cache.glob(".headrace-work-*"))


def test_a_full_disk_is_named_with_the_option_that_moves_off_it(hr):
    Path("small").mkdir()
    for options, folder, remedy in (
        (["-o", "small/out"], hr.folder / "small", "-o"),
        (["-o", "out.csv", "--no-cache"], hr.folder / "scratch", "TMPDIR"),
        (["-o", "out.csv"], hr.cache, "--cache-dir"),
    ):
        full = fault("full", 2, "append", folder / ".headrace-work-")
        message = hr.fails(4, "sql", "SELECT hash(i) AS h FROM range(1000000) t(i)", *options, env=full)
        assert [option for option in (" -o", "TMPDIR", "--cache-dir") if option in message][0].strip() == remedy
        assert folder.name in message
