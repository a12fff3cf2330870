"""Iterators that go into a job and streams that come out of one, across threads, interrupts and forks."""

import contextlib
import signal
import sqlite3
import threading

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import finish, save, table

import headrace


def test_a_dropped_stream_stops_its_job():
    reader = headrace.sql("FROM range(10000000)", stream=True)
    reader.read_next_batch()
    assert "headrace" in [thread.name for thread in threading.enumerate()]
    del reader
    assert "headrace" not in [thread.name for thread in threading.enumerate()]


def test_an_open_stream_does_not_keep_python_from_exiting(hr):
    assert (
        hr.python("import headrace; rows = headrace.sql('FROM range(10000000)', stream=True); print(next(rows)[0][1])")
        == "1"
    )


def test_a_daemon_thread_starts_no_job_once_python_is_exiting(hr):
    script = """
        import atexit, threading
        exiting = threading.Event()
        atexit.register(lambda: (exiting.set(), worker.join()))  # It runs after headrace's own handler.
        import headrace

        def work():
            exiting.wait()
            try:
                print(headrace.sql("SELECT 1"))
            except SystemExit:
                print("refused")

        worker = threading.Thread(target=work, daemon=True)
        worker.start()
    """
    assert hr.python(script) == "refused"


def broken_stream():
    def batches():
        yield pa.record_batch(table())
        raise OSError("the source went away")

    return pa.RecordBatchReader.from_batches(pa.table(table()).schema, batches())


def test_a_streams_own_exception_reaches_the_caller():
    with pytest.raises(OSError, match="went away"):
        headrace.train(broken_stream(), "y")


def refilled(wrap):
    """Ten pieces that count from 0 to 9,999, all in one buffer."""
    buffer = np.empty(1000)
    for piece in range(10):
        buffer[:] = np.arange(1000) + 1000 * piece
        yield wrap(buffer)


@pytest.mark.parametrize(
    "make",
    [
        lambda: refilled(lambda buffer: pd.DataFrame({"x": buffer}, copy=False)),
        lambda: refilled(lambda buffer: {"x": buffer}),
        lambda: refilled(lambda buffer: buffer.reshape(-1, 1)),
        lambda: refilled(lambda buffer: pl.DataFrame({"x": buffer, "note": "longer than twelve bytes"})),
        lambda: pa.RecordBatchReader.from_batches(
            pa.schema({"x": pa.float64()}), refilled(lambda buffer: pa.record_batch({"x": buffer}))
        ),
    ],
    ids=["pandas", "columns", "array", "polars", "reader"],
)
def test_an_iterator_may_fill_one_buffer_again_and_again(make):
    assert headrace.sql("FROM data", make())[0].to_pylist() == list(range(10_000))


@pytest.mark.parametrize(
    "count_rows",
    [
        lambda rows: headrace.train(rows, "y", split=0).report.rows.train,
        lambda rows: len(headrace.sql("FROM other", tables={"other": rows}, stream=True).read_all()),
        lambda rows: headrace.batches(rows, "y", split=0).rows,
    ],
    ids=["train", "stream", "batches"],
)
def test_an_iterator_is_read_on_the_callers_thread(count_rows):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        table().to_sql("t", database, index=False)
        assert count_rows(pd.read_sql("SELECT * FROM t", database, chunksize=300)) == 2000


def test_an_iterator_is_copied_within_the_budget(hr):
    script = """
        import headrace, numpy, pyarrow, re
        def mib(field): return int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
        piece = pyarrow.table({"x": numpy.arange(20e6)})
        before = mib("VmRSS")
        print(headrace.describe(iter([piece, piece]), memory="128MiB").rows, mib("VmHWM") - before < 128)
    """
    assert hr.python(script).split() == ["40000000", "True"]


def test_ctrl_c_stops_an_iterator_that_is_waiting(hr):
    script = """
        import headrace, threading, time
        def pieces():
            try:
                yield {"x": [1]}
                print("waiting", flush=True)
                time.sleep(600)
            finally:
                print(threading.current_thread().name)
        try:
            headrace.describe(pieces())
        except KeyboardInterrupt:
            print(threading.active_count())
    """
    process = hr.start_python(script)
    assert process.stdout.readline() == "waiting\n"
    process.send_signal(signal.SIGINT)
    assert finish(process).stdout.split() == ["MainThread", "1"]


@pytest.mark.parametrize(
    "stream",
    [
        "headrace.sql('FROM data', 'a.parquet', stream=True)",
        "headrace.train('a.parquet', 'y', epochs=1).predict('a.parquet', stream=True)",
        "(batches := headrace.batches('a.parquet', 'y', split=0)).__iter__()",
        "headrace.cached(lambda: pyarrow.parquet.read_table('a.parquet').to_reader(10_000))()",
    ],
)
def test_a_stream_is_an_error_after_a_fork_and_goes_on_in_the_parent(hr, stream):
    save(table(600_000), "a.parquet")
    script = f"""
        import headrace, os, pyarrow.parquet, sys
        count = lambda piece: len(getattr(piece, "label", piece))
        stream = {stream}
        rows = count(next(stream))
        if os.fork() == 0:
            for _ in range(2):
                try:
                    next(stream)
                except headrace.UsageError as error:
                    print(error.code)
            del stream
            sys.exit()
        print(os.wait()[1], rows + sum(map(count, stream)))
    """
    assert hr.python(script).split() == ["forked", "forked", "0", "600000"]


def test_a_forked_child_that_exits_leaves_the_parents_server_alone(hr):
    save(table(), "a.parquet")
    script = """
        import glob, headrace, os, sys, tempfile, urllib.request
        with headrace.serve(headrace.train("a.parquet", "y"), http_port=0, grpc_port=0) as server:
            if os.fork() == 0:
                sys.exit()
            os.wait()
            print(urllib.request.urlopen(server.url + "/v2/models/model/ready").status)
            print(len(glob.glob(tempfile.gettempdir() + "/*/model.hrm")))
    """
    assert hr.python(script).split() == ["200", "1"]
