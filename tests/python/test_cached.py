import collections
import dataclasses
import datetime
import functools
import logging
import os
import sqlite3
import sys
import time
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.preprocessing import StandardScaler
from support import finish, save, table

import headrace

MAIN = """
import functools, logging, sys
import headrace, pandas as pd
import helpers
from helpers import Shift

LIMIT = 10
COLUMNS = ["x", "y"]
UNUSED = 1
log = logging.getLogger("features")
calls = []

@functools.cache
def factor():
    return 2

def double(frame, power=1):
    return frame.assign(x=[value**power * factor() for value in frame.x])

@headrace.cached
def features(path):
    import late
    calls.append(path)
    log.info("computing")
    frame = pd.read_csv(path)[COLUMNS].head(LIMIT)
    return double(frame) + helpers.offset() + Shift().amount() + late.EXTRA + len(pd.read_csv("lookup.csv"))

print(features("a.csv").x.sum(), len(calls))
"""
HELPERS = """
def inner():
    return 1

def offset():
    return inner()

def unrelated():
    return 5

class Shift:
    def amount(self):
        return 3
"""


@pytest.mark.parametrize(
    ("file", "old", "new", "runs_again"),
    [
        ("main.py", "double(frame) +", "double(frame) -", True),
        ("main.py", "LIMIT = 10", "LIMIT = 11", True),
        ("main.py", '["x", "y"]', '["x"]', True),
        ("main.py", "return 2", "return 3", True),
        ("main.py", "power=1", "power=2", True),
        ("main.py", "value**power *", "value**power +", True),
        ("helpers.py", "return 1", "return 22", True),
        ("helpers.py", "return 3", "return 44", True),
        ("late.py", "0", "55", True),
        ("lookup.csv", "1\n", "1\n2\n", True),
        ("a.csv", "1,2", "7,2", True),
        ("main.py", "UNUSED = 1", "UNUSED = 2\n\n# A comment moves every line.", False),
        ("helpers.py", "return 5", "return 66", False),
    ],
)
def test_a_new_process_runs_it_again_just_when_what_it_uses_changes(hr, file, old, new, runs_again):
    sources = {
        "main.py": MAIN,
        "helpers.py": HELPERS,
        "late.py": "EXTRA = 0",
        "lookup.csv": "k\n1\n",
        "a.csv": "x,y\n1,2\n3,4\n",
    }
    for name, text in sources.items():
        Path(name).write_text(text)

    def run(**env):
        return hr.python("import runpy; runpy.run_path('main.py', run_name='__main__')", env=env).split()

    assert run()[1] == "1"
    stat = os.stat(file)
    Path(file).write_text(sources[file].replace(old, new))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    total, calls = run()
    assert calls == str(int(runs_again))
    if runs_again:
        assert total == run(HEADRACE_CACHE_DIR="empty")[0]


@pytest.mark.parametrize(
    ("setup", "body", "change"),
    [
        ("import helpers; rate = lambda module: module.RATE", "rate(helpers)", "helpers.RATE = 2"),
        ("import helpers", "getattr(helpers, name * 2)()", "helpers.aa = lambda: 2"),
        ("import helpers\nclass A: settings = helpers", "A().settings.RATE", "helpers.RATE = 2"),
        ("LEAST = 1", "pd.DataFrame({'a': [1, 2]}).query('a >= @LEAST').a.min()", "LEAST = 2"),
        ("rows = 1; sql = lambda text: eval(text.split()[-1])", "sql('SELECT a FROM rows')", "rows = 2"),
        ("def get_a(): return 1", "globals()['get_' + name]()", "def get_a(): return 2"),
        ("write('data/x_a.csv', 1)", "read(f'data/x_{name}.csv')", "write('data/x_a.csv', 2)"),
        ("write('a.csv', 1)", "read(name + '.csv')", "write('a.csv', 2)"),
        ("write('b.txt', 1)", "read('b.txt')", "write('b.txt', 2)"),
        ("write('t/000_0', 1)", "read(next(Path('t').iterdir()))", "write('t/000_0', 2)"),
        ("write('b.bin', 1); paths = np.array(['b.bin'])", "read(paths[0])", "write('b.bin', 2)"),
        ("write('b.bin', 1); paths = pd.Series(['b.bin'])", "read(paths[0])", "write('b.bin', 2)"),
        ("get = update_wrapper(partial(abs, 1), abs)", "get()", "get = update_wrapper(partial(abs, 2), abs)"),
        ("def get(): return get.size\nget.size = 1", "get()", "get.size = 2"),
        ("class A:\n def __getstate__(self): return {}\na = A(); a.size = 1", "a.size", "a.size = 2"),
    ],
)
def test_what_is_reached_indirectly_counts_too(monkeypatch, tmp_path, setup, body, change):
    Path("helpers.py").write_text("RATE = 1\ndef aa(): return 1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "helpers", None)
    del sys.modules["helpers"]
    scope = {"__name__": "__main__", "np": np, "pd": pd, "pl": pl, "Path": Path}
    scope.update(partial=functools.partial, update_wrapper=functools.update_wrapper)
    scope["write"] = lambda path, value: Path(path).parent.mkdir(exist_ok=True) or Path(path).write_text(str(value))
    exec(
        f"read = lambda path: int(Path(path).read_text())\n{setup}\ndef function(name): return pd.Series([{body}])",
        scope,
    )
    function = headrace.cached(scope["function"])
    assert function("a")[0] == function("a")[0] == 1 and function.cache_info() == (1, 1)
    exec(change, scope)
    assert function("a")[0] == 2


TIMES = {}


def test_bookkeeping_and_use_cause_no_miss():
    def function(frame, name, decimal=".", out="out.csv"):
        TIMES[name] = time.monotonic()
        with open("calls.txt", "a") as log, open(out, "a") as output:
            log.write("called"), output.write("row")
        return frame

    function = headrace.cached(as_text="out")(function)
    frame = table(10).set_axis(pd.date_range("2026-01-01", periods=10))
    for _ in range(2):
        function(frame, "first").loc["2026"], frame.loc["2026"]
    assert function.cache_info() == (1, 1)


def test_ignoring_reaches_keywords_attributes_and_inner_functions():
    database = sqlite3.connect(":memory:")
    inner = headrace.cached(ignore=["database"])(lambda: pd.read_sql("SELECT 1", database))
    assert len(headrace.cached(lambda: inner())()) == 1
    function = headrace.cached(ignore=["path"])(lambda settings, **more: pd.Series([settings.scale]))
    assert [function(Settings(database, scale), path=database)[0] for scale in (1, 2, 1)] == [1, 2, 1]
    assert function.cache_info() == (1, 2)


def counting():
    """A cached function of any argument, and a test of whether a call runs it."""
    function = headrace.cached(lambda value: pa.table({"a": [1]}))

    def runs(value):
        before = function.cache_info().misses
        function(value)
        return function.cache_info().misses > before

    return runs


@dataclasses.dataclass
class Settings:
    path: object
    scale: float = 1


Pair = collections.namedtuple("Pair", "a b")


def distinct_values():
    frame = table(50)
    return [
        *(None, 0, 1, 1.0, True, "1", b"1", [1], (1,), {1}, {1: 2}, [[1], 2], [[1, 2]], Pair(1, 2), (1, 2), range(3)),
        *({"a": 1, "b": 2}, {"b": 2, "a": 1}, datetime.date(2026, 1, 1), datetime.date(2026, 1, 2), Path("1")),
        *(Settings("a"), Settings("a", 2), np.mean, np.sum, np.log, np.exp, len, lambda x: x, lambda x: -x),
        *(np.zeros(4), np.zeros((2, 2)), np.zeros(4, int), np.float32(1), np.array(["a", None]), np.array(["b", None])),
        *(frame, frame[1:], frame.rename(columns={"x": "z"}), frame.assign(city=frame.city.shift()), frame.x, frame.y),
        *(frame.set_axis(frame.index + 1), frame.astype({"city": "category"}), frame.astype({"count": "Int64"})),
        *(pa.table(frame), pa.table(frame).slice(1), pl.from_pandas(frame), pl.from_pandas(frame)[1:]),
        *(StandardScaler().fit([[1], [2]]), StandardScaler().fit([[1], [3]]), logging.getLogger()),
    ]


def test_arguments_count_by_value():
    runs = counting()
    assert [value for value in distinct_values() if not runs(value)] == []
    assert [value for value in distinct_values() if runs(value)] == []


def test_a_call_is_the_same_however_its_arguments_are_given():
    function = headrace.cached(lambda a, b=2: pa.table({"a": [a + b]}))
    assert function(1) == function(1, 2) == function(b=2, a=1) != function(2)
    assert function.cache_info() == (2, 2)


class Opaque:
    pass


@pytest.mark.parametrize(
    "make",
    [
        object,
        Opaque,
        lambda: iter([1]),
        lambda: [(row for row in [1])],
        lambda: sqlite3.connect(":memory:"),
        lambda: pa.table({"a": [1]}).to_reader(),
        lambda: pl.scan_csv("a.csv"),
        lambda: "https://example.com/a.csv",
    ],
)
def test_what_cannot_be_fingerprinted_is_an_error_unless_it_is_ignored(make):
    def function(source):
        return pa.table({"a": [1]})

    with pytest.raises(headrace.UsageError, match='cannot fingerprint the argument "source"'):
        headrace.cached(function)(make())
    assert headrace.cached(ignore=["source"])(function)(make()).num_rows == 1


def test_a_variable_that_cannot_be_fingerprinted_is_an_error_too():
    database = sqlite3.connect(":memory:")
    with pytest.raises(headrace.UsageError, match='the variable "database"'):
        headrace.cached(lambda: pd.read_sql("SELECT 1", database))()


@pytest.mark.parametrize("name", ["data", "data/*/*.bin", Path("data"), ["data/day=1"], Settings("data")], ids=str)
def test_folders_and_patterns_count_by_what_is_in_them(name):
    runs = counting()
    assert runs(name)
    Path("data/day=1").mkdir(parents=True)
    Path("data/day=1/a.bin").write_text("one")
    assert runs(name) and not runs(name)
    Path("data/day=1/a.bin").write_text("one")
    assert not runs(name)
    Path("data/day=1/a.bin").write_text("two")
    assert runs(name)
    Path("data/day=1/a.bin").rename("data/day=1/b.bin")
    assert runs(name) and not runs(name)


def test_a_result_is_not_kept_if_its_file_changed_meanwhile(hr):
    def function(path):
        frame = pd.read_csv(path)
        save(frame + 1, path)
        return frame

    save(pd.DataFrame({"a": [1]}), "a.csv")
    with pytest.warns(headrace.HeadraceWarning, match='"a.csv" changed while'):
        assert headrace.cached(function)("a.csv").a.tolist() == [1]
    assert hr.entries("function") == []
    logged = headrace.cached(as_text="path")(function)
    assert logged("a.csv").a.tolist() == logged("a.csv").a.tolist() == [2]


def results():
    frame = table(100).assign(when=pd.Timestamp("2026-01-01", tz="Europe/Oslo"), flag=True, day=datetime.date.today())
    mixed = frame.astype({"city": "category", "count": "Int32"}).assign(note=pd.Series(["a", None] * 50, dtype=object))
    cells = [
        10,
        None,
        pd.NA,
        "a",
        b"b",
        [{"a": 1}, (2.5,)],
        np.float32(1),
        datetime.date.today(),
        frame.when[0],
        uuid.UUID(int=1),
    ]
    days = pd.date_range("2026-01-01", periods=100)
    return [
        *(pd.DataFrame({"n": [10, None, 30]}, dtype=object), pd.DataFrame({"cells": cells}), frame[[]]),
        *(
            pd.crosstab(frame.city, frame.x > 0),
            frame.groupby(pd.cut(frame.x, 3)).size(),
            frame.assign(bin=pd.qcut(frame.x, 4)),
        ),
        *(pd.get_dummies(mixed.city), pd.crosstab(frame.city, days.to_period("M")), pd.crosstab(frame.city, days.date)),
        *(
            frame.set_axis(days).x.resample("W").mean(),
            frame.convert_dtypes(dtype_backend="pyarrow"),
            mixed.set_index("count"),
        ),
        *(
            pd.DataFrame([[1, 2, 3]], columns=[0, "a", "a"]),
            frame.assign(month=days.to_period("M"), gap=days - days[0]),
        ),
        *(frame, mixed, frame[:0], frame.set_index(["city", "count"]), frame[::3], pd.DataFrame(np.eye(3))),
        *(frame.groupby("city").agg({"x": ["min", "max"]}), frame.x, pd.Series([1, 2]), pd.DataFrame()),
        *(pl.from_pandas(frame), pl.Series("a", [1]), pa.table(mixed), pa.record_batch({"a": [[1], None]})),
    ]


@pytest.mark.parametrize("index", range(len(results())))
def test_a_result_comes_back_as_it_was(index):
    function = headrace.cached(lambda index: results()[index])
    expected = results()[index]
    for result in (function(index), function(index)):
        assert type(result) is type(expected)
        if isinstance(expected, pd.DataFrame | pd.Series):
            pd.testing.assert_frame_equal(
                pd.DataFrame(result), pd.DataFrame(expected), check_index_type=True, check_column_type=True
            )
            assert repr(result.to_numpy().tolist()) == repr(expected.to_numpy().tolist())
        else:
            assert result.equals(expected)
    assert function.cache_info() == (1, 1)


def test_a_returned_frame_can_be_changed_without_changing_the_cache():
    function = headrace.cached(lambda: results()[14])
    frame = function()
    frame.iloc[0] = frame.iloc[1]
    assert frame.x[0] == frame.x[1]
    pd.testing.assert_frame_equal(function(), results()[14])


@pytest.mark.parametrize("value", [None, [1], np.zeros(3), pd.DataFrame({"a": [1, len]})], ids=repr)
def test_what_arrow_cannot_hold_is_an_error_and_never_a_pickle(hr, value):
    with pytest.raises(headrace.UsageError, match="cannot store what"):
        headrace.cached(lambda: value)()
    assert hr.entries("function") == []


def test_a_stream_is_stored_and_returned_as_one():
    function = headrace.cached(lambda: pa.table(table(300_000)).to_reader(10_000))
    for reader in (function(), function()):
        headrace.cache.clear()
        assert isinstance(reader, pa.RecordBatchReader) and reader.read_all().equals(pa.table(table(300_000)))
    assert function.cache_info() == (1, 1)


@pytest.mark.parametrize("place", [0, 0.5, 0.9999])
def test_a_flipped_byte_is_rebuilt(hr, place):
    function = headrace.cached(lambda: table(50_000))
    function()
    (entry,) = hr.entries("function")
    data = bytearray(entry.read_bytes())
    data[int(place * len(data))] ^= 1
    entry.write_bytes(data)
    pd.testing.assert_frame_equal(function(), table(50_000))
    function()
    assert function.cache_info() == (1, 2)


def test_results_share_the_caches_limit_and_statistics(hr):
    def rows(seed):
        return table(50_000, seed)

    for seed in range(4):
        headrace.cached(cache_size="5MiB")(rows)(seed)
    stats = hr.json("cache", "stats")
    assert stats["kinds"]["function"]["count"] == 2 and stats["bytes"] <= 5 * 2**20
    assert hr.json("cache", "ls")["entries"][0]["source"].endswith("rows()")
    with pytest.warns(headrace.HeadraceWarning, match="does not fit in the cache"):
        assert len(headrace.cached(cache_size="1MiB")(rows)(9)) == 50_000


WAITING = """
    import headrace, pyarrow, sys
    @headrace.cached
    def rows():
        print("computing", flush=True)
        sys.stdin.readline()
        return pyarrow.table({"a": [7]})
    print(rows()["a"][0])
"""


@pytest.mark.parametrize("is_killed", [False, True])
def test_of_two_processes_one_computes_and_a_killed_one_leaves_no_lock(hr, is_killed):
    first = hr.start_python(WAITING, stdin=-1)
    assert first.stdout.readline() == "computing\n"
    second = hr.start_python(WAITING, stdin=-1)
    while len(list(hr.cache.glob("headrace-store/jobs/*"))) < 2:
        assert second.poll() is None
    if is_killed:
        first.kill()
    finish(first)
    assert finish(second).stdout.split() == ["computing", "7"][not is_killed :]


def test_a_function_that_fails_stores_nothing(hr):
    function = headrace.cached(lambda: 1 / 0)
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            function()
    assert hr.entries("function") == [] == list(hr.cache.glob("headrace-store/drafts/*"))
