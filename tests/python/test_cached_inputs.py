"""A cached function hits while what it used stays the same, and runs again once that has changed."""

import importlib
import os
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from support import KEY, SECRET, save

import headrace

pytestmark = pytest.mark.filterwarnings("error::headrace.HeadraceWarning")

PRELUDE = """
import ctypes, functools, glob, importlib, os, sqlite3, sys, tempfile, types
from concurrent.futures import ThreadPoolExecutor
from duckdb import connect as connect_to_duckdb
from os import environ
from pathlib import Path
import headrace, numpy as np, pandas as pd, polars as pl
import pyarrow as pa, pyarrow.csv, pyarrow.dataset, pyarrow.parquet as pq

def write(path, value=1):
    path, frame = Path(path), pd.DataFrame({"a": [value]})
    path.parent.mkdir(parents=True, exist_ok=True)
    writers = {".parquet": frame.to_parquet, ".csv": lambda path: frame.to_csv(path, index=False)}
    writers.get(path.suffix, lambda path: path.write_text(str(value)))(path)

def read(path):
    return int(Path(path).read_text())

def link(target):
    Path("latest").unlink(missing_ok=True)
    Path("latest").symlink_to(target)

def duckdb(query):
    with connect_to_duckdb() as connection:
        return connection.execute(query).fetchone()[0]
"""
PARQUET, CSV, TEXT = (f"write('d/y=7/a.{ending}'" for ending in ("parquet", "csv", "txt"))
# Each is what to set up, a body that gives 1 for `y=7`, and a change after which it gives 2.
CHANGED_FILES = {
    "pandas, by format": (CSV, "pd.read_csv('d/y={}/a.csv'.format(y)).a[0]"),
    "pandas, a hive folder": (PARQUET, "pd.read_parquet('d', filters=[('y', '=', y)]).a[0]"),
    "pyarrow, Parquet": (PARQUET, "pq.read_table('d/y=%d/a.parquet' % y)['a'][0].as_py()"),
    "pyarrow, CSV": (CSV, "pa.csv.read_csv(f'd/y={y}/a.csv')['a'][0].as_py()"),
    "pyarrow, mapped": (TEXT, "int(pa.memory_map(f'd/y={y}/a.txt').read())"),
    "Polars, CSV": (CSV, "pl.read_csv(Path('d') / f'y={y}' / 'a.csv').item()"),
    "Polars, a lazy scan": (PARQUET, "pl.scan_parquet('d/**/*.parquet').select('a').collect().item()"),
    "Polars, SQL": (CSV, """pl.sql(f"FROM read_csv('d/y={y}/a.csv')").collect().item()"""),
    "DuckDB": (PARQUET, """duckdb(f"SELECT a FROM 'd/y={y}/a.parquet'")"""),
    "headrace": (CSV, "headrace.sql('SELECT sum(a)::INT s FROM data', f'd/y={y}')['s'][0].as_py()"),
    "NumPy, text": (TEXT, "np.loadtxt(f'd/y={y}/a.txt').item()"),
    "a thread": (TEXT, "ThreadPoolExecutor().submit(read, f'd/y={y}/a.txt').result()"),
    "a descriptor of its folder": (
        TEXT,
        "int(os.read(os.open('a.txt', os.O_RDONLY, dir_fd=os.open(f'd/y={y}', os.O_RDONLY)), 9))",
    ),
    "a visit to its folder": (TEXT, "os.chdir(f'd/y={y}'); value = read('a.txt'); os.chdir('../..'); value"),
    "a temporary copy": (
        TEXT,
        "with tempfile.TemporaryDirectory() as t: write(t + '/b.parquet', read(f'd/y={y}/a.txt')); "
        "value = pd.read_parquet(t).a[0]\n    value",
    ),
    "an output beside the result": (
        TEXT,
        "value = read(f'd/y={y}/a.txt'); write('out/b.parquet', value); open('log', 'a').write('ran'); value",
    ),
    "a temporary file in the folder that it lists": (
        TEXT,
        "path, = glob.glob('d/y=7/*'); tempfile.NamedTemporaryFile(dir='d/y=7').close(); read(path)",
    ),
    "a file in between": (TEXT, "write('b.parquet', read(f'd/y={y}/a.txt')); pl.read_parquet('b.parquet').item()"),
}
ADDED_FILES = {
    "pandas": "len(pd.read_parquet('d'))",
    "pyarrow": "pa.dataset.dataset('d', partitioning='hive').count_rows()",
    "Polars": "pl.scan_parquet('d/*/*.parquet').select(pl.len()).collect().item()",
    "DuckDB": """duckdb("SELECT count(*) FROM 'd/*/*.parquet'")""",
    "headrace": """len(headrace.sql("FROM 'd/*/*.parquet'"))""",
    "headrace, with DuckDB's reader": """len(headrace.sql("FROM read_parquet('d/*/*.parquet')"))""",
    "glob": "len(glob.glob('d/**/*.parquet', recursive=True))",
    "walk": "sum(len(files) for _, _, files in os.walk('d'))",
    "listdir": "len(os.listdir('d'))",
}
CASES = {
    **{f"file: {name}": (f"{start})", body, f"{start}, 2)") for name, (start, body) in CHANGED_FILES.items()},
    **{f"new file: {name}": (f"{PARQUET})", body, "write('d/y=8/b.parquet')") for name, body in ADDED_FILES.items()},
    "NumPy, mapped": ("np.save('a', [1])", "np.load('a.npy', mmap_mode='r')[0]", "np.save('a', [2])"),
    "a path in a file": (
        "write('a'); write('b', 2); write('which', 'a')",
        "read(Path('which').read_text())",
        "write('which', 'b')",
    ),
    "a file that appears": ("", "2 if os.path.exists('flag') else 1", "write('flag')"),
    "a file that goes": ("write('flag')", "1 if Path('flag').is_file() else 2", "os.remove('flag')"),
    "a failure to open": ("", "try: value = read('a')\n    except OSError: value = 1\n    value", "write('a', 2)"),
    "a size": ("write('a')", "os.path.getsize('a')", "write('a', 10)"),
    "a time": ("write('a'); os.utime('a', (1, 1))", "read('a') * os.stat('a').st_mtime", "os.utime('a', (2, 2))"),
    "a link": ("write('1/a'); write('2/a', 2); link('1')", "read('latest/a')", "link('2')"),
    "a resolved link": ("write('1/a'); write('2/a'); link('1')", "int(Path('latest').resolve().name)", "link('2')"),
    "a link, in native code": (
        "write('1/a.csv'); write('2/a.csv', 2); link('1')",
        "pl.read_csv('latest/a.csv').item()",
        "link('2')",
    ),
    "the working folder": ("write('a'); write('2/a', 2)", "read(os.path.abspath('a'))", "os.chdir('2')"),
    "a folder that it makes": ("", "os.makedirs('d', exist_ok=True); 1 + len(os.listdir('d'))", "write('d/a')"),
    "a default that it writes": ("", "os.path.exists('a') or write('a'); read('a')", "write('a', 2)"),
    "an SQLite file": (
        "run = lambda text: sqlite3.connect('a.db', isolation_level=None).execute(text)\n"
        "run('CREATE TABLE t AS SELECT 1 a')",
        "run('SELECT a FROM t').fetchall()[0][0]",
        "run('UPDATE t SET a = 2')",
    ),
    "getenv": ("", "int(os.getenv('RATE', 1))", "environ['RATE'] = '2'"),
    "environ": ("environ['RATE'] = '1'", "int(environ['RATE'])", "environ['RATE'] = '2'"),
    "all of environ": ("", "1 + sum(name == 'RATE' for name in os.environ)", "environ['RATE'] = ''"),
    "a variable in a path": (
        "write('1/a.csv'); write('2/a.csv', 2); environ['HOME'] = os.path.abspath('1')",
        "pd.read_csv('~/a.csv').a[0]",
        "environ['HOME'] = os.path.abspath('2')",
    ),
    "a variable in native code": (
        "write('1/a.csv'); write('2/a.csv', 2); environ['HOME'] = os.path.abspath('1')",
        """duckdb("FROM '~/a.csv'")""",
        "environ['HOME'] = os.path.abspath('2')",
    ),
    "a function's attribute": ("def f(): pass\nf.discount = 1", "f.discount", "f.discount = 2"),
    "beside a counter": ("def f(): pass\nf.calls, f.count = 0, 1", "f.calls += 1; f.count", "f.count = 2"),
    "a wrapper's attribute": ("f = functools.cache(lambda: 0); f.rate = 1", "f.rate", "f.rate = 2"),
    "a class's attribute": ("class A: rate = 1\nclass B(A): pass", "B().rate", "A.rate = 2"),
    "a special attribute": ("class A: __rate__ = 1", "A.__rate__", "A.__rate__ = 2"),
    "a module's version": ("m = types.ModuleType('m'); m.__version__ = 1", "m.__version__", "m.__version__ = 2"),
    "settings": ("c = types.SimpleNamespace(a={'b': [1]})", "c.a['b'][0]", "c.a['b'][0] = 2"),
    "the command line": ("sys.argv = ['job', '1']", "int(sys.argv[1])", "sys.argv[1] = '2'"),
    "a field's type": ("class A: a: int", "1 + (A.__annotations__['a'] is float)", "class A: a: float"),
    "compiled values": (
        "from numpy.random import default_rng\nDAY, TYPE = pd.Timestamp('2020-01-01'), pa.int8()",
        "default_rng(0).integers(1) + DAY.day * TYPE.byte_width",
        "DAY += pd.Timedelta(days=1)",
    ),
    "beside a library's look at the machine": (
        "import joblib, subprocess; write('a')",
        "subprocess.run('lscpu', capture_output=True); "
        "joblib.Parallel(2, prefer='threads')([joblib.delayed(read)('a')])[0]",
        "write('a', 2)",
    ),
    "a file that a module reads as it is imported": (
        "write('a'); write('plugin_7.py', 'RATE = int(open(\"a\").read())'); importlib.invalidate_caches()",
        "importlib.import_module(f'plugin_{y}').RATE",
        "write('a', 2); del sys.modules['plugin_7']",
    ),
    "a module by its name": (
        "write('plugin_7.py', 'RATE = 1'); importlib.invalidate_caches()",
        "importlib.import_module(f'plugin_{y}').RATE",
        "write('plugin_7.py', 'RATE = 1 + 1'); del sys.modules['plugin_7']",
    ),
    **{
        f"an inner function that {name}": (
            f"write('d/a.csv'); inner = headrace.cached(lambda: pd.read_parquet('e') * pd.read_csv('d/a.csv') "
            f"* int(os.getenv('RATE', 1))); write('e/a.parquet'); {start}",
            "inner().a.sum()",
            change,
        )
        for name, start, change in [
            ("runs", "", "write('d/a.csv', 2)"),
            ("hits, and its file", "inner()", "write('d/a.csv', 2)"),
            ("hits, and its folder", "inner()", "os.rename('e/a.parquet', 'a'); write('e/b.parquet', 2)"),
            ("hits, and its variable", "inner()", "environ['RATE'] = '2'"),
        ]
    },
    **{
        f"a file behind {memo}{start and ', which has it already'}": (
            f"write('a'); load = functools.{memo}(lambda: read('a')); {start}",
            "load()",
            f"write('a', 2); load.cache_clear(); {start}",
        )
        for memo in ("cache", "lru_cache")
        for start in ("", "load()")
    },
}


@pytest.fixture
def define(monkeypatch, tmp_path):
    """Runs source as a script would, and returns its variables. What it does to the process is undone."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "argv", sys.argv)
    for name in ("RATE", "HOME"):
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)

    def run(source):
        scope = {"__name__": "__main__"}
        exec(PRELUDE + source, scope)
        return scope

    yield run
    sys.modules.pop("plugin_7", None)


@pytest.mark.parametrize(("setup", "body", "change"), CASES.values(), ids=CASES)
def test_it_hits_until_its_input_changes(define, setup, body, change):
    *steps, value = body.rsplit("\n    ", 1) if "\n" in body else body.rsplit("; ", 1)
    scope = define(f"{setup}\ndef function(y):\n    {''.join(steps)}\n    return pd.Series([{value}])")
    function = headrace.cached(scope["function"])
    assert function(7)[0] == 1
    scope["write"]("unrelated/a.csv")
    os.environ["PYTEST_CURRENT_TEST"] += "."
    assert function(7)[0] == 1 and function.cache_info() == (1, 1)
    exec(change, scope)
    assert function(7)[0] == function(7)[0] == 2 and function.cache_info() == (2, 2)


def test_files_count_by_contents_and_each_version_has_its_result():
    function = headrace.cached(lambda: pd.read_parquet("a.parquet"))
    for value in (1, 1, 2, 3, 1, 2):
        save(pd.DataFrame({"a": [value]}), "a.parquet")
        assert function().a[0] == value
    assert function.cache_info() == (3, 3)


def test_calls_that_write_the_same_file_do_not_disturb_each_other():
    @headrace.cached
    def function(value):
        pd.DataFrame({"a": [value]}).to_parquet("step.parquet")
        return pd.read_parquet("step.parquet")

    for _ in range(2):
        assert [function(value).a[0] for value in (1, 2, 3)] == [1, 2, 3]
    misses = function.cache_info().misses
    assert [function(value).a[0] for value in (1, 2, 3)] == [1, 2, 3] and function.cache_info().misses == misses


def test_a_stream_counts_what_it_reads_after_the_function_has_returned(define):
    function = headrace.cached(define("def rows(): return pa.dataset.dataset('d').scanner().to_reader()")["rows"])
    for value in (1, 1, 2):
        save(pd.DataFrame({"a": [value]}), "d/a.parquet")
        assert function().read_all()["a"].to_pylist() == [value]
    assert function.cache_info() == (1, 2)


def test_a_library_that_is_first_loaded_by_the_function_is_seen_and_a_new_process_hits(hr):
    script = """
        import headrace, importlib
        @headrace.cached
        def rows():
            return importlib.import_module("polars").scan_parquet("d/*.parquet").collect().to_arrow()
        print(rows()["a"][0], rows.cache_info().hits)
    """
    printed = []
    for number, value in enumerate((1, 1, 2)):
        save(pd.DataFrame({"a": [value]}), "d/a.parquet")
        Path(f"unrelated{number}.py").touch()
        printed.append(hr.python(script, env={"UNRELATED": str(number)}))
    assert printed == ["1 0", "1 1", "2 0"]


@pytest.mark.parametrize("changed", ["d/a.parquet", "d/b.parquet"])
def test_a_result_is_not_kept_if_another_thread_changes_an_input_meanwhile(hr, changed):
    def function():
        frame = pd.read_parquet("d")
        writer = threading.Thread(target=lambda: save(frame + 1, changed))
        writer.start(), writer.join()
        return frame

    save(pd.DataFrame({"a": [1]}), "d/a.parquet")
    with pytest.warns(headrace.HeadraceWarning, match='^"d.*" changed while'):
        assert headrace.cached(function)().a.tolist() == [1]
    assert hr.entries("function") == []


@pytest.mark.parametrize(
    "body",
    [
        lambda path: int(subprocess.check_output(["cat", path])),
        lambda path: int(os.popen(f"cat {path}").read()),
        lambda path: os.waitstatus_to_exitcode(os.system(f"exit $(cat {path})")),
    ],
    ids=["subprocess", "popen", "system"],
)
def test_a_function_that_starts_a_process_is_cached_only_on_request(body):
    def function(path):
        return pd.Series([body(path)])

    trusting = headrace.cached(ignore="subprocess")(function)
    for value in (1, 2):
        Path("a").write_text(str(value))
        with pytest.warns(headrace.HeadraceWarning, match='not cached.*ignore=."subprocess"'):
            assert headrace.cached(lambda: function("a"))()[0] == value
        assert trusting("a")[0] == trusting("a")[0] == value
    assert trusting.cache_info() == (2, 2)


def test_a_pool_that_is_running_already_is_another_process_too():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        function = headrace.cached(ignore="pool")(lambda: pd.Series([pool.submit(Path("a").read_text).result()]))
        assert pool.submit(abs, -1).result() == 1
        for value in "12":
            Path("a").write_text(value)
            with pytest.warns(headrace.HeadraceWarning, match="other process"):
                assert function()[0] == value


def test_urls_count_by_contents_if_they_are_spelled_out(minio):
    address, files = minio
    url = f"s3://{KEY}:{SECRET}@bucket/cached/a.parquet?endpoint_override={address}&scheme=http&region=us-east-1"
    backwards = url[::-1]
    by_argument = headrace.cached(lambda place: pq.read_table(place))
    by_variable = headrace.cached(lambda: pq.read_table(url))
    built = headrace.cached(lambda: by_argument(backwards[::-1]))
    for value in (1, 1, 2):
        pd.DataFrame({"a": [value]}).to_parquet("bucket/cached/a.parquet", filesystem=files)
        assert by_argument(url)["a"][0].as_py() == by_variable()["a"][0].as_py() == value
        with pytest.warns(headrace.HeadraceWarning, match="URL that is put together"):
            assert built()["a"][0].as_py() == value
    assert by_variable.cache_info() == (1, 2)


def test_a_notebooks_history_is_no_input(hr):
    from jupyter_client.manager import run_kernel

    save(pd.DataFrame({"a": [1]}), "a.csv")
    cell = """
@headrace.cached
def rows():
    time.sleep(0.3)  # The kernel saves this cell meanwhile.
    return pd.read_csv("a.csv")
rows()
"""
    cells = ["import headrace, time, pandas as pd; headrace.cached", cell, "rows(); assert rows.cache_info() == (1, 1)"]
    with run_kernel(env={**hr.env, "IPYTHONDIR": str(hr.folder / "ipython")}) as client:
        replies = [client.execute_interactive(text, timeout=120)["content"]["status"] for text in cells]
    assert replies == ["ok"] * 3


def test_python_is_left_as_it_was():
    def watched():
        return type(os.environ).__getitem__, importlib._bootstrap._find_and_load

    before = watched()
    with pytest.raises(ZeroDivisionError):
        headrace.cached(lambda: 1 / 0)()
    assert watched() == before


def test_a_script_is_the_users_code_under_a_profiler_too(hr):
    Path("job.py").write_text(
        "import headrace, pandas\n"
        "class Settings: rate = 1\n"
        "table = headrace.cached(lambda: pandas.Series([Settings.rate]))\n"
        "table(); Settings.rate = 2; print(table()[0])"
    )
    command = [sys.executable, "-m", "cProfile", "-o", "profile", "job.py"]
    assert subprocess.run(command, env=hr.env, capture_output=True, text=True).stdout == "2\n"
