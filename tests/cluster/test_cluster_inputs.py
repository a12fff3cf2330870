import gzip
import os
import random
import sys
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from support import KEY, SECRET, eventually, finish, save, save_parts, table, with_users

import headrace

pytestmark = pytest.mark.filterwarnings("ignore::headrace.HeadraceWarning")


def both(cluster, function, *arguments, **options):
    """The results on the cluster and on this machine."""
    return function(*arguments, client=cluster.client, **options), function(*arguments, **options)


def dated(count=24_000):
    return table(count).assign(day=np.arange(count) // 7 % 500 - 100.5, id=np.arange(count))


def test_the_program_and_python_run_the_same_job_and_show_each_workers_part(cluster, hr):
    save_parts(table(40_000), "data", 8)
    result = hr.train("data", "--epochs", 2, "--scheduler", cluster.address)
    model = headrace.train("data", "y", epochs=2, scheduler=cluster.address)
    assert model.digest == result["model"]["digest"] and hr.entries("blocks") == []
    profile = model.report.profile
    assert {worker.address for worker in profile.cluster.workers} == set(cluster.client.nthreads())
    for worker in profile.cluster.workers:
        times = [worker.compute_seconds, worker.transfer_seconds, worker.waiting_seconds]
        assert min(times) > 0 and sum(times) == pytest.approx(profile.seconds, rel=0.2)
        assert worker.bytes_sent > 0 and worker.cache_hits > 0 == worker.cache_misses
    assert "2 workers, 4 shards" in repr(model)


def test_no_rows_pass_through_the_driver(cluster):
    received = []
    for count in (200_000, 800_000):
        save_parts(table(count), f"data{count}", 8)
        model = headrace.train(f"data{count}", "y", epochs=1, split=0, client=cluster.client)
        received.append(model.report.profile.cluster.driver_bytes_received)
    assert received[0] == pytest.approx(received[1], rel=0.02) and received[1] < 800_000


def test_only_what_changed_is_rebuilt(cluster):
    save_parts(table(16_000), "data", 8)
    headrace.train("data", "y", epochs=1, client=cluster.client)
    save(table(2000, 5), "data/part-0003.parquet"), save(table(2000, 6), "data/part-0008.parquet")
    model = headrace.train("data", "y", epochs=1, client=cluster.client)
    assert model.report.cache.reasons == ["part-0003.parquet: contents changed", "part-0008.parquet: new file"]
    assert model.digest == headrace.train("data", "y", epochs=1, no_cache=True, client=cluster.client).digest


def test_a_huge_file_is_split_and_tiny_ones_are_grouped(cluster):
    wide = table(300_000).join(pd.DataFrame({f"c{c}": np.float32(c) for c in range(300)}, index=range(300_000)))
    model = headrace.train(save(wide, "huge.parquet"), "y", epochs=1, client=cluster.client)
    assert model.report.profile.cluster.shards == 4 and sorted(cluster.cached_blocks().values()) == [2, 3]
    tiny = headrace.train(save_parts(table(20_000), "tiny", 400), "y", epochs=1, client=cluster.client)
    assert tiny.report.cache.files_built == 400
    assert sum(worker.tasks for worker in tiny.report.profile.cluster.workers) < 40


@pytest.mark.parametrize(
    "options",
    [
        {"split": 0.3},
        {"split_time": "day"},
        {"stratify": True},
        {"split_key": "day"},
        {"where": "day > 0 AND city <> 'Lima'", "test_where": "day > 300"},
        {"sample": 0.5, "balance": "resample", "weight": "count"},
    ],
    ids=str,
)
def test_rows_are_split_as_on_one_machine(cluster, options):
    save_parts(dated(), "data", 6)
    ours, alone = both(cluster, headrace.train, "data", "y", epochs=1, drop="id", **options)
    assert ours.report.rows == alone.report.rows and ours.report.get("sampled_rows") == alone.report.get("sampled_rows")
    assert ours.baseline.log_loss == pytest.approx(alone.baseline.log_loss, abs=1e-9)
    side = {
        "rows": "test",
        "keep": "id",
        **{name: options[name] for name in ("where", "test_where") if name in options},
    }
    assert ours.predict("data", client=cluster.client, **side).equals(ours.predict("data", **side))
    assert ours.predict("data", **side)["id"].equals(alone.predict("data", **side)["id"])


def test_nothing_is_learned_from_test_rows(cluster):
    frame = dated()
    save_parts(frame, "plain", 8)
    late = frame.day > 300
    save_parts(
        frame.assign(y=frame.y.mask(late, 1), x=frame.x.mask(late, 1e6), city=frame.city.mask(late, "Rome")), "odd", 8
    )
    assert (
        len(
            {
                headrace.train(data, "y", epochs=2, test_where="day > 300", client=cluster.client).digest
                for data in ("plain", "odd")
            }
        )
        == 1
    )


def test_mixed_formats_folder_values_and_bad_rows_are_read_as_on_one_machine(cluster):
    frame = table(12_000)
    save(frame[:3000], "data/k=1/a.parquet"), save(frame[3000:6000].drop(columns="gappy"), "data/k=2/b.csv")
    Path("data/k=2/c.csv.gz").write_bytes(gzip.compress(frame[6000:9000].to_csv(index=False).encode() + b"1,2\n"))
    save(frame[:0], "data/k=3/empty.csv"), save(frame[9000:], "data/k=3/d.csv"), save(frame, "data/k=9/out.csv")
    options = {"target": "y", "epochs": 1, "bad_rows": "skip", "where": "k < 9 AND gappy IS DISTINCT FROM 0"}
    ours, alone = both(cluster, headrace.train, "data", **options)
    assert ours.report.rows == alone.report.rows and ours.report.rows.skipped == 1
    assert ours.report.types == alone.report.types and ours.report.warnings == alone.report.warnings
    with pytest.raises(headrace.DataError, match="c.csv.gz, line 3002"):
        headrace.train("data", "y", client=cluster.client)


@pytest.mark.parametrize("task", ["y", "city", "x", None])
def test_evaluate_gives_one_machines_scores(cluster, task):
    save_parts(table(30_000), "data", 8)
    model = headrace.train(table(2000, 1), task, model="linear" if task else "kmeans")
    ours, alone = both(cluster, model.evaluate, "data", by="count" if task else None)
    assert ours.rows == alone.rows and ours.get("confusion") == alone.get("confusion")
    for own, other in zip([ours, *ours.get("groups", [])], [alone, *alone.get("groups", [])], strict=True):
        assert own.get("value") == other.get("value")
        assert np.hstack(list(own.metrics.values())) == pytest.approx(np.hstack(list(other.metrics.values())), rel=1e-6)


def test_the_auc_of_more_scores_than_are_sent_is_within_a_millionth(cluster):
    frame = table(600_000).assign(x=np.random.default_rng(2).normal(size=600_000) / 2 + table(600_000).x)
    ours, alone = both(cluster, headrace.train(table(), "y").evaluate, save_parts(frame, "data", 4))
    assert ours.metrics.auc == pytest.approx(alone.metrics.auc, abs=1e-6)


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_predictions_are_one_machines_in_a_file_a_folder_or_memory(cluster, hr, ending):
    save_parts(dated(), "data", 6, ending)
    hr.train("data", "--drop", "id")
    expected = hr.predict("data", "--keep", "id,city")
    pd.testing.assert_frame_equal(hr.predict("data", "--keep", "id,city", "--scheduler", cluster.address), expected)
    command = ["predict", "model.hrm", "data", "--keep", "id", "--where", "day > 0"]
    assert hr.run(*command, "--scheduler", cluster.address).stdout == hr.run(*command).stdout != ""
    options = {"keep": ["id", "city"], "client": cluster.client}
    pd.testing.assert_frame_equal(headrace.predict("model.hrm", "data", **options).to_pandas(), expected)
    result = headrace.predict("model.hrm", "data", output="scores", **options)
    # The driver gets no predictions, but only the sample that it checks for drift.
    sample_bytes = 4096 * 8 * (len(result.drift.columns) + 3)
    assert result.rows.predicted == 24_000 and result.profile.cluster.driver_bytes_received < 20_000 + sample_bytes
    pd.testing.assert_frame_equal(pq.read_table("scores").to_pandas().astype({"id": int}), expected)


def test_workers_read_and_write_s3(cluster, minio):
    address, files = minio
    for path in save_parts(table(8000), "data", 4).iterdir():
        pq.write_table(pq.read_table(path), f"bucket/cluster/{path.name}", filesystem=files)

    def url(folder):
        return f"s3://{KEY}:{SECRET}@bucket/{folder}?endpoint_override={address}&scheme=http&region=us-east-1"

    models = [
        headrace.train(data, "y", epochs=1, client=cluster.client) for data in (url("cluster"), url("cluster"), "data")
    ]
    assert len({model.digest for model in models}) == 1 and models[1].report.cache.files_built == 0
    models[0].predict(url("cluster"), output=url("cluster-scores"), client=cluster.client)
    assert pq.read_table("bucket/cluster-scores", filesystem=files).equals(models[0].predict("data"))
    with pytest.raises(headrace.UsageError, match="not empty"):
        models[0].predict(url("cluster"), output=url("cluster-scores"), client=cluster.client)


def test_a_pass_sends_the_bytes_that_the_docs_say(cluster):
    save_parts(with_users(table(200_000), 10**7), "data", 8)

    def sent(epochs):
        model = headrace.train("data", "y", epochs=epochs, split=0, client=cluster.client)
        traffic, weights = model.report.profile.cluster, int(model.report.model.size.split()[0].replace(",", ""))
        return traffic.driver_bytes_sent + sum(worker.bytes_sent for worker in traffic.workers), weights

    (few, weights), (many, _) = sent(1), sent(5)
    assert (many - few) / 4 == pytest.approx(2 * 2 * 8 * weights, rel=0.05)


JOIN = "SELECT data.*, size, x * size AS scaled FROM data LEFT JOIN sizes USING (city) WHERE count > 4"


def test_a_row_wise_query_runs_on_the_workers(cluster):
    frame = dated()
    save_parts(frame, "data", 4, "csv")
    save(frame[:500].assign(count=2.5 + frame["count"]), "data/part-0004.csv")
    tables = {"sizes": save(pd.DataFrame({"city": ["Oslo", "Lima"], "size": [7, 10]}), "sizes.csv")}
    options = {"sql": JOIN, "tables": tables}
    ours, alone = both(cluster, headrace.train, "data", "y", drop="id", param={"l2": 1e-4}, **options)
    assert (ours.report.rows, ours.report.joins) == (alone.report.rows, alone.report.joins)
    assert ours.metrics.log_loss == pytest.approx(alone.metrics.log_loss, abs=0.001)
    again = headrace.train("data", "y", drop="id", param={"l2": 1e-4}, client=cluster.client, **options).report
    assert (again.query.results_built, again.cache.files_built) == (0, 0)
    cluster.resize(1).clear_caches()
    assert (
        headrace.train("data", "y", drop="id", param={"l2": 1e-4}, client=cluster.client, **options).digest
        == ours.digest
    )
    scores = both(cluster, ours.predict, "data", keep=["id", "size"], **options)
    assert scores[0].equals(scores[1])


def test_a_query_passes_over_an_empty_file(cluster):
    save_parts(table(), "data", 2, "csv")
    Path("data/empty.csv").touch()
    assert (
        headrace.train(
            "data", "y", sql="SELECT * FROM data", split=0, epochs=1, client=cluster.client
        ).report.rows.train
        == 2000
    )


@pytest.mark.parametrize("address", ["", "tcp://127.0.0.1:abc", "foo://127.0.0.1:1"])
def test_a_malformed_address_is_just_an_error(hr, address):
    done = hr.run("train", save(table(), "rows.csv"), "--target", "y", "--scheduler", address)
    assert done.returncode == 2 and "tcp://host:8786" in done.stderr and "Traceback" not in done.stderr


def test_a_dask_frame_gives_the_model_of_its_partitions_as_files(cluster):
    frame, sizes = dated(), pd.DataFrame({"city": ["Oslo", "Lima"], "size": [7, 10]})
    joined = dd.from_pandas(frame, npartitions=6).merge(sizes, how="left", on="city")
    save_parts(frame.merge(sizes, how="left", on="city"), "data", 6)
    options = {"target": "y", "epochs": 2, "drop": "id", "where": "count > 4", "client": cluster.client}
    first, second, from_files = (headrace.train(data, **options) for data in (joined, joined, "data"))
    assert first.digest == second.digest == from_files.digest
    assert (first.report.cache.files_built, second.report.cache.files_built) == (6, 0)
    assert first.predict(joined, keep="id", client=cluster.client).equals(first.predict("data", keep="id"))
    assert first.predict(joined).equals(first.predict("data"))
    queried = headrace.train(joined, "y", sql="SELECT x, y FROM data", epochs=1, client=cluster.client)
    assert queried.report.query.rows == 24_000


def test_dask_does_a_frames_shuffle(cluster):
    frame = dated()
    grouped = dd.from_pandas(frame, npartitions=6).groupby("day").agg({"x": "mean", "y": "mean"}, split_out=4)
    model = headrace.train(grouped, "y", model="linear", split=0, client=cluster.client)
    assert model.report.rows.train == 500
    means = frame.groupby("day")[["x", "y"]].mean()
    assert model.evaluate(means).metrics.r2 == pytest.approx(means.x.corr(means.y) ** 2, abs=0.001)


@pytest.mark.parametrize(
    ("data", "options", "code", "words"),
    [
        ("data", {"sql": "SELECT city, avg(y) y FROM data GROUP BY 1"}, "not_row_wise", "headrace.sql()"),
        ("data", {"sql": "SELECT *, random() r FROM data"}, "not_row_wise", "random"),
        ("data", {"sql": "SELECT absent FROM data"}, "bad_query", "absent"),
        ("data", {"where": "absent > 1"}, "unknown_column", "absent"),
        ("data", {"where": "x > 99"}, "no_rows", "2,000 rows"),
        ("data", {"memory": "48MiB", "model": "mlp", "param": {"hidden": [2048, 2048]}}, "memory_budget", 'memory="'),
        (table(), {}, "not_on_cluster", "Dask DataFrame"),
        (
            dd.from_pandas(table(), 2).map_partitions(lambda part: 1 / 0, meta=table()),
            {},
            "cluster_failed",
            "ZeroDivision",
        ),
    ],
)
def test_what_cannot_run_is_a_clear_error(cluster, data, options, code, words):
    save_parts(table(), "data", 4)
    with pytest.raises(headrace.Error) as caught:
        headrace.train(data, "y", client=cluster.client, **options)
    assert caught.value.code == code and words in str(caught.value)


def test_a_path_that_a_worker_cannot_see_stops_the_job_before_any_work(cluster, hr):
    save_parts(table(), "data", 4)
    message = hr.fails(3, "train", "/proc/self/cwd/data", "--target", "y", "--scheduler", cluster.address)
    assert "cannot see /proc/self/cwd/data/part-0000.parquet" in message and "tcp://127.0.0.1" in message
    assert [entry for name in cluster.workers for entry in cluster.folder.glob(f"{name}/*/entries/*")] == []


def test_another_version_on_a_worker_stops_the_job_before_any_work(cluster, hr):
    save_parts(table(), "data", 4)
    odd = max(cluster.client.nthreads())

    def pretend(version):
        cluster.client.run(lambda: setattr(__import__("headrace"), "__version__", version), workers=[odd])

    pretend("0.0.1")
    try:
        message = hr.fails(2, "train", "data", "--target", "y", "--scheduler", cluster.address)
    finally:
        pretend(headrace.__version__)
    assert f"{odd} has headrace 0.0.1" in message and sum(cluster.cached_blocks().values()) == 0


def test_the_program_says_what_it_lacks(hr):
    save(table(), "a.csv")
    assert "does not run on a cluster" in hr.fails(2, "sql", "FROM data", "a.csv", "--scheduler", "nowhere")
    assert "cannot reach a Dask scheduler" in hr.fails(2, "train", "a.csv", "--scheduler", "tcp://127.0.0.1:port")
    bare = Path("python")
    bare.write_text(f'#!/bin/sh\nexec {sys.executable} -S -E "$@"\n')
    os.chmod(bare, 0o755)
    done = finish(hr.start("train", "a.csv", "--scheduler", "tcp://127.0.0.1:1", env={"HEADRACE_PYTHON": "./python"}))
    assert done.returncode == 2 and "needs the Python package" in done.stderr


def test_a_job_leaves_nothing_on_the_cluster(cluster):
    headrace.train(save_parts(table(), "data", 4), "y", epochs=1, client=cluster.client)
    sessions = cluster.client.run(lambda: len(__import__("headrace._worker")._worker._sessions))
    assert set(sessions.values()) == {0}
    assert list(cluster.folder.glob(f"{max(cluster.workers)}/*/jobs/*")) == []


def test_a_failed_job_leaves_no_task_though_its_error_is_kept(cluster):
    """Dask would run such a task again if the worker that holds its result were lost."""
    save_parts(table(), "data", 4)
    Path("data/last.csv").write_text(table(3000).to_csv(index=False) + "1,2\n")
    with pytest.raises(headrace.DataError) as caught:
        headrace.train("data", "y", client=cluster.client)
    eventually(lambda: cluster.task_count() == 0, seconds=10)
    assert caught.value.__traceback__ is not None  # It has held the job's frames all along.


def test_a_job_leaves_the_callers_own_futures_alone(cluster, monkeypatch):
    """Tracebacks and cycles keep some of a job's futures until it ends, and not others. Here chance picks them."""
    save_parts(table(80_000), "data", 8)
    own, submit = cluster.client.scatter("mine", hash=False), cluster.client.submit
    kept, chance = [], random.Random(0)

    def submit_and_keep(*arguments, **options):
        future = submit(*arguments, **options)
        kept.extend([future] * chance.randrange(2))
        return future

    monkeypatch.setattr(cluster.client, "submit", submit_and_keep)
    headrace.train("data", "y", model="mlp", epochs=5, client=cluster.client)
    eventually(lambda: cluster.task_count() <= 1, seconds=10)
    assert kept and own.result() == "mine"
