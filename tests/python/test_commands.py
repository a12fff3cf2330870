import contextlib
import datetime
import inspect
import os
import pickle
import pty
import re
import signal
import typing
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import ROOT, finish, save, save_parts, table, with_users

import headrace


@pytest.mark.parametrize("kind", ["linear", "trees", "mlp", "kmeans", "pca"])
@pytest.mark.filterwarnings("ignore:left out")
def test_python_and_the_program_share_a_digest_a_cache_and_their_models(hr, monkeypatch, kind):
    # A model records the second at which it was trained.
    hr.env["SOURCE_DATE_EPOCH"] = "1767225600"
    monkeypatch.setenv("SOURCE_DATE_EPOCH", hr.env["SOURCE_DATE_EPOCH"])
    save_parts(table(), "data", 3)
    target = None if kind in ("kmeans", "pca") else "y"
    expected = hr.train("data", "--model", kind, "--seed", 3, target=target)
    model = headrace.train("data", target=target, model=kind, seed=3)
    assert (model.digest, model.metrics) == (expected["model"]["digest"], expected["metrics"])
    assert (model.report.cache.files_built, model.report.cache.files_reused) == (0, 3)

    model.save("ours.hrm")
    assert Path("ours.hrm").read_bytes() == Path("model.hrm").read_bytes()
    predictions = hr.predict("data", model="ours.hrm")
    for same in (model, headrace.load("model.hrm"), pickle.loads(pickle.dumps(model))):
        assert same.digest == model.digest
        pd.testing.assert_frame_equal(same.predict(table()).to_pandas(), predictions)
    pd.testing.assert_frame_equal(headrace.predict("model.hrm", "data").to_pandas(), predictions)


def test_the_program_reuses_what_python_cached_and_python_leaves_no_file(hr):
    headrace.train(save(table(), "data/a.csv"), target="y")
    assert sorted(os.listdir()) == ["cache", "data", "scratch"]
    assert hr.train("data/a.csv")["cache"]["files_built"] == 0


FORMS = {
    "pandas": lambda frame: frame,
    "pandas with objects": lambda frame: frame.astype({"city": object}).set_axis(frame.index[::-1]),
    "pandas with extension types": lambda frame: frame.astype({"city": "category", "count": "Int64"}),
    "polars": pl.from_pandas,
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
    "table": pa.table,
    "chunked table": lambda frame: pa.Table.from_batches(pa.table(frame).to_batches(777)),
    "reader": lambda frame: pa.table(frame).to_reader(1000),
    "pieces": lambda frame: (frame[first : first + 3000] for first in range(0, len(frame), 3000)),
    "records": lambda frame: frame.to_dict("records"),
    "columns": lambda frame: dict(frame.items()),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_in_memory_gives_the_model_of_its_file(hr, form):
    frame = table(20_000)
    model = headrace.train(FORMS[form](frame), target="y", model="linear")
    assert model.digest == hr.digest(save(frame, "a.parquet"))
    assert model.predict(FORMS[form](frame)).equals(model.predict("a.parquet"))


def test_a_stream_that_outgrows_the_budget_gives_the_same_model(hr):
    frame = pd.concat([table(100_000)] * 15, ignore_index=True).assign(noise=np.arange(1_500_000) % 1013)
    expected = hr.digest(save(frame, "a.parquet"), "--epochs", 1)
    assert headrace.train(pa.table(frame).to_reader(), target="y", epochs=1, memory="128MiB").digest == expected
    assert headrace.train(frame, target="y", epochs=1).digest == expected


def test_several_frames_are_like_several_files(hr):
    hr.default_model = None
    frame = table(2400)
    frames = [frame[first : first + 200] for first in range(0, 2400, 200)]
    assert headrace.train(frames, target="y").digest == hr.digest(save_parts(frame, "data", 12))


@pytest.mark.parametrize("column", ["x", "city", "gappy"])
def test_a_frame_is_cached_by_its_contents(column):
    frame = table()
    assert headrace.train(frame, target="y").report.cache.files_built == 1
    assert headrace.train(frame, target="y").report.cache.files_built == 0
    frame.loc[1999, column] = {"x": 7.0, "city": "Rome", "gappy": 0.5 if np.isnan(frame.gappy[1999]) else np.nan}[
        column
    ]
    changed = headrace.train(frame, target="y", split=0)
    assert changed.report.cache.files_built == 1
    assert changed.digest == headrace.train(frame, target="y", split=0, no_cache=True).digest


def test_slices_of_one_table_are_told_apart():
    rows = pa.table(table().assign(y=lambda frame: frame.y > 0))
    for first in (0, 1, 3):
        cached, fresh = (headrace.train(rows.slice(first, 1000), target="y", no_cache=flag) for flag in (False, True))
        assert (cached.digest, cached.report.cache.files_built) == (fresh.digest, 1)


def test_options_take_python_values(hr):
    frame = table().rename(columns={"gappy": "a,b"}).assign(note="x")
    save(frame.drop(columns="note"), "plain.parquet")
    options = ["--types", "count=string", "--cross", "city:count", "--param", "l2=0.001,0.1", "--stratify"]
    model = headrace.train(
        Path("plain.parquet"),
        "y",
        types={"count": str},
        cross=[("city", "count")],
        params={"l2": [1e-3, np.float64(0.1)]},
        stratify=True,
        refit=False,
        memory=2**29,
        checkpoint_every=datetime.timedelta(minutes=1),
        weight=None,
    )
    assert model.digest == hr.digest("plain.parquet", *options)
    assert set(headrace.train(frame, "y", drop=["a,b", "note"]).report.types) == {"x", "count", "city"}
    network = headrace.train(frame, "y", drop="note", model="mlp", param={"hidden": [[8, 4], [6]]}, epochs=1)
    assert [candidate.params.hidden for candidate in network.report.search] == ["8,4", "6"]


def test_a_job_file_is_overridden_by_keywords(hr):
    save(table(), "jobs/a.csv")
    Path("jobs/job.toml").write_text('data = "a.csv"\ntarget = "y"\nepochs = 1\noutput = "m.hrm"')
    model = headrace.train(config="jobs/job.toml", epochs=2)
    assert model.digest == hr.digest("jobs/a.csv", "--epochs", 2) == headrace.load("jobs/m.hrm").digest


def test_every_option_of_the_program_is_typed_and_documented(hr):
    for name in (
        "train",
        "predict",
        "evaluate",
        "inspect",
        "export",
        "sql",
        "prepare",
        "serve",
        "bench",
        "cache prune",
    ):
        function = headrace.cache.prune if " " in name else getattr(headrace, name)
        flags = re.findall(r"^ +(?:-o, +)?--([a-z-]+)", hr.run(*name.split(), "--help").stdout, re.MULTILINE)
        expected = {flag.replace("-", "_") for flag in flags} - {"help", "json"}
        annotation = function.__annotations__["options"]
        options = (
            eval(annotation, {"Unpack": typing.Unpack, "_options": headrace._options})
            if isinstance(annotation, str)
            else annotation
        )
        typed = {*inspect.signature(function).parameters, *typing.get_args(options)[0].__annotations__}
        assert len(expected) > 5 and expected <= typed, name
        arguments = {"data", "model", "models", "query", "url"}
        assert typed - expected <= {*arguments, "stream", "options", "params", "tables", "client"}, name
        assert all(f"{keyword}: " in function.__doc__ for keyword in expected - {"quiet", "config"})


def test_the_other_commands_give_the_programs_results(hr):
    frame, later = table(), table(seed=1)
    save(frame, "a.parquet"), save(later, "b.parquet")
    hr.train("a.parquet")
    model = headrace.load("model.hrm")
    assert (
        model.evaluate(later, by="city").groups
        == hr.json("evaluate", "model.hrm", "b.parquet", "--by", "city")["groups"]
    )
    assert model.inspect().importance == hr.json("inspect", "model.hrm")["importance"]
    assert model.metrics == hr.json("inspect", "model.hrm")["metrics"]
    model.export("ours.onnx")
    hr.json("export", "model.hrm", "-o", "theirs.onnx")
    assert Path("ours.onnx").read_bytes() == Path("theirs.onnx").read_bytes()
    headrace.prepare(frame, "y", output="ours")
    hr.json("prepare", "a.parquet", "--target", "y", "-o", "theirs")
    assert pq.read_table("ours/train.parquet").equals(pq.read_table("theirs/train.parquet"))
    assert headrace.train(later, init=model).digest == hr.digest("b.parquet", "--init", "model.hrm", "-o", "next.hrm")
    assert headrace.cache.stats().bytes == hr.json("cache", "stats")["bytes"] > 0
    assert headrace.cache.why("a.parquet").cache.files_reused == 1
    assert len(headrace.cache.clear().removed) > 0 and headrace.cache.ls().entries == []
    assert "auc" in repr(model) and repr(model.evaluate(later)).startswith(
        hr.run("evaluate", "model.hrm", "b.parquet").stdout[:6]
    )


def test_a_query_joins_frames_and_files_and_keeps_its_types(hr):
    frame, sizes = table(), pl.DataFrame({"city": ["Oslo", "Lima"], "size": [7, 10]})
    query = "SELECT city, size, count(*) n, {'a': 1} nested FROM data JOIN sizes USING (city) GROUP BY ALL ORDER BY 1"
    rows = headrace.sql(query, save(frame, "a.csv"), tables={"sizes": sizes})
    counts = frame.city.value_counts()
    assert rows.to_pylist() == [
        {"city": city, "size": size, "n": counts[city], "nested": {"a": 1}}
        for city, size in [("Lima", 10), ("Oslo", 7)]
    ]
    assert headrace.sql(query, frame, tables={"sizes": sizes}, stream=True).read_all().equals(rows)
    assert headrace.sql("FROM data WHERE x > 99", frame).shape == (0, 5)
    assert headrace.sql("FROM data", frame, output="out.parquet").rows == 2000

    join = "FROM data LEFT JOIN sizes USING (city)"
    sizes.write_parquet("sizes.parquet")
    model = headrace.train(frame, "y", sql=join, table={"sizes": sizes}, where="x < 2", refit=True, model="linear")
    assert model.digest == hr.digest(
        save(frame, "a.parquet"), "--sql", join, "--table", "sizes=sizes.parquet", "--where", "x < 2", "--refit"
    )


def test_predictions_are_returned_streamed_or_written(hr):
    frame = table(200_000).assign(id=range(200_000))
    model = headrace.train(frame[:2000], "y", drop="id")
    rows = model.predict(frame, keep=["id"])
    assert rows["id"].to_pylist() == list(range(200_000))
    assert model.predict(frame, keep="id", stream=True).read_all().equals(rows)
    assert model.predict(frame, keep="id", output="out.parquet").rows.predicted == 200_000
    assert pq.read_table("out.parquet").equals(rows)
    assert model.predict(frame[:0]).column_names == ["prediction", "probability"]


def test_a_kept_column_that_turns_to_text_late_loses_nothing():
    frame = table(200_000).assign(id=[*map(str, range(199_999)), "007"])
    model = headrace.train(table(), "y")
    save(frame, "a.csv")
    for rows in (model.predict("a.csv", keep="id"), model.predict("a.csv", keep="id", stream=True).read_all()):
        assert rows["id"].to_pylist() == frame.id.tolist()


def test_a_result_too_large_to_return_says_so_and_streams_within_the_budget(hr):
    script = """
        import headrace, pyarrow, re
        def mib(field): return int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
        query, before = "SELECT range a, range * 2 b, range / 3 c FROM range(12000000)", mib("VmRSS")
        print(sum(map(len, headrace.sql(query, memory="200MiB", stream=True))), mib("VmHWM") - before < 100)
        try:
            headrace.sql(query, memory="200MiB")
        except headrace.ResourceError as error:
            print(error.code, "output=" in str(error), mib("VmHWM") - before < 200)
    """
    assert hr.python(script).split() == ["12000000", "True", "result_too_large", "True", "True"]


def test_the_budget_is_for_what_headrace_adds_to_the_process(hr):
    save(with_users(table(2_000_000), 10**6), "a.parquet")
    script = """
        import headrace, re
        def mib(field): return int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
        ballast = b"x" * 2**29
        before = mib("VmRSS")
        model = headrace.train("a.parquet", "y", memory="128MiB", epochs=2)
        print(mib("VmHWM") - before, model.report.memory.peak_bytes / 2**20)
    """
    added, reported = map(float, hr.python(script).split())
    assert 20 < added <= 128 and reported == pytest.approx(added, abs=4)


@pytest.mark.parametrize(
    ("kind", "code", "call", "words"),
    [
        (headrace.UsageError, "unknown_column", lambda: headrace.train(table(), "citty"), ['Did you mean "city"']),
        (
            headrace.UsageError,
            "unknown_option",
            lambda: headrace.train(table(), "y", epoch=1),
            ["Did you mean epochs?"],
        ),
        (headrace.UsageError, "unknown_option", lambda: headrace.train(table(), k=3), ['param={"k": ...}']),
        (headrace.UsageError, "bad_option", lambda: headrace.train(table(), "y", memory="lots"), ["memory=", "512MiB"]),
        (headrace.UsageError, "bad_option", lambda: headrace.train(table(), "y", refit="no"), ["True or False"]),
        (headrace.UsageError, "bad_option", lambda: headrace.train(table(), table().y), ["target", "Series"]),
        (headrace.UsageError, "missing_option", lambda: headrace.train(table(), "y", resume=True), ["output="]),
        (headrace.UsageError, "missing_argument", lambda: headrace.train(target="y"), ["DATA"]),
        (headrace.UsageError, "bad_table", lambda: headrace.train(7, "y"), ["int"]),
        (headrace.UsageError, "bad_output", lambda: headrace.train(table(), "y").save("a.csv"), ["a.csv"]),
        (headrace.DataError, "missing_file", lambda: headrace.train("absent.csv", "y"), ["absent.csv"]),
        (headrace.DataError, "missing_file", lambda: headrace.load("absent.hrm"), ["absent.hrm"]),
        (headrace.DataError, "empty_file", lambda: headrace.train(table()[:0], "y"), ["no rows"]),
        (headrace.UsageError, "bad_table", lambda: headrace.train(table().iloc[0], "y"), ["iloc[[0]]"]),
        (headrace.UsageError, "unknown_option", lambda: headrace.train(table(), test_size=0.1), ["split?"]),
        (
            headrace.DataError,
            "bad_table",
            lambda: headrace.train(table().assign(mix=[1, "a"] * 1000), "y"),
            ['column "mix"', "astype(str)"],
        ),
        (headrace.ResourceError, "memory_budget", lambda: headrace.train(table(), "y", memory="8MiB"), ['memory="']),
    ],
)
def test_errors_are_typed_and_speak_python(kind, code, call, words):
    with pytest.raises(kind) as caught:
        call()
    error = pickle.loads(pickle.dumps(caught.value))
    assert (type(error), error.code) == (kind, code)
    assert all(word in str(error) for word in words) and "--" not in str(error) and "Traceback" not in str(error)


def test_intervals_are_categories():
    frame = table().assign(x=lambda frame: pd.cut(frame.x, 8))
    assert headrace.train(frame, "y").digest == headrace.train(frame.astype({"x": str}), "y").digest


def test_a_bad_cell_is_named_by_its_row_and_column():
    model = headrace.train(table(), "y")
    with pytest.raises(headrace.DataError, match=r'row 3, column "x": "--memory" is not a number'):
        model.predict(table(3).assign(x=["1", "2", "--memory"]))


def test_warnings_point_at_the_callers_line():
    with pytest.warns(headrace.HeadraceWarning, match='pass types="id=text"') as caught:
        model = headrace.train(table().assign(id=[f"row{i}" for i in range(2000)]), "y")
    assert (caught[0].message.code, caught[0].filename) == ("id_column", __file__)
    assert model.report.warnings[0].code == "id_column"


ENDLESS = "headrace.train('a.parquet', 'y', epochs=100000, output='m.hrm', checkpoint_every=0)"


def test_other_threads_run_during_a_job_and_ctrl_c_stops_it(hr):
    save(table(50_000), "a.parquet")
    script = f"""
        import headrace, os, signal, threading, time
        def interrupt():
            while not os.path.exists("m.hrm.checkpoint"): time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGINT)
        threading.Thread(target=interrupt).start()
        try:
            {ENDLESS}
        except KeyboardInterrupt:
            print([thread.name for thread in threading.enumerate()].count("headrace"), os.path.exists("m.hrm"))
        print(headrace.train("a.parquet", "y", epochs=1).report.cache.files_reused)
    """
    assert hr.python(script).split() == ["0", "False", "1"]


def test_progress_shows_in_a_terminal(hr):
    save(table(50_000), "a.parquet")
    ours, theirs = pty.openpty()
    process = hr.start_python(f"import headrace; {ENDLESS}", stderr=theirs)
    os.close(theirs)
    shown = b""
    while b"rows/s" not in shown:
        shown += os.read(ours, 1024)
    process.send_signal(signal.SIGINT)
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 1024):
            shown += chunk
    finish(process)
    assert b"\repoch" in shown and b"\r\x1b[KTraceback" in shown


def test_progress_shows_in_a_notebook(hr):
    from jupyter_client.manager import run_kernel

    save(table(50_000), "a.parquet")
    shown = []

    def watch(message):
        if "data" in message["content"]:
            shown.append(message["content"]["data"]["text/html"])
            if len(shown) == 2:
                client.parent.interrupt_kernel()

    with run_kernel(env=hr.env) as client:
        reply = client.execute_interactive(f"import headrace; {ENDLESS}", output_hook=watch, timeout=120)
    assert reply["content"]["ename"] == "KeyboardInterrupt"
    assert shown[0].startswith("<progress") and "epoch" in shown[1] and shown[-1] == ""


def test_threads_share_a_model():
    from concurrent.futures import ThreadPoolExecutor

    model = headrace.train(table(), "y", model="mlp", epochs=1)
    frames = [table(500, seed) for seed in range(16)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.predict, frames)) == [model.predict(frame) for frame in frames]


def test_import_is_light_and_the_version_is_the_programs(hr):
    script = "import headrace, sys; print(headrace.__version__, {'numpy', 'pyarrow', 'sklearn'} & set(sys.modules))"
    assert "headrace " + hr.python(script) == hr.run("--version").stdout.strip() + " set()"


def test_a_pickle_of_the_first_release_still_loads():
    model = pickle.loads((ROOT / "tests/fixtures/v2-linear.pickle").read_bytes())
    assert model.digest == headrace.load(ROOT / "tests/fixtures/v2-linear.hrm").digest
    assert model.predict(ROOT / "tests/fixtures/v1-rows.jsonl").num_rows == 60
