"""Clusters that grow on demand, and workers that other jobs use too."""

import os
from concurrent.futures import ThreadPoolExecutor

import distributed
import pytest
from clusters import Cluster
from support import save_parts, table, with_users

import headrace

pytestmark = pytest.mark.filterwarnings("ignore::headrace.HeadraceWarning")


def test_an_adaptive_cluster_without_workers_starts_the_job(cluster):
    save_parts(table(), "data", 4)
    expected = headrace.train("data", "y", epochs=1, client=cluster.client).digest
    options = {"n_workers": 0, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as adaptive, distributed.Client(adaptive, set_as_default=False) as client:
        adaptive.adapt(minimum=0, maximum=2)
        assert headrace.train("data", "y", epochs=1, client=client).digest == expected


def peak_bytes():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) << 10


def test_jobs_that_run_at_once_share_a_workers_one_budget(hr, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("HEADRACE_CACHE_DIR", hr.env["HEADRACE_CACHE_DIR"])
    limit = 800 << 20
    # Each job would fill its budget with these rows' blocks.
    frame = table(250_000)
    frame = frame.assign(**{f"x{number}": frame.x + number for number in range(20)})
    save_parts(frame, "data", 1)
    for copy in range(1, 12):
        os.link(min(hr.folder.glob("data/*")), f"data/copy-{copy}.parquet")
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), worker_options=["--memory-limit", limit, "--nthreads", 3])
    try:
        options = {"epochs": 3, "split": 0, "client": cluster.resize(1).client}
        with ThreadPoolExecutor() as pool:
            digests = list(pool.map(lambda _: headrace.train("data", "y", **options).digest, range(3)))
        assert digests == [headrace.train("data", "y", **options).digest] * 3
        assert max(cluster.client.run(peak_bytes).values()) < 0.8 * limit
        assert "Pausing worker" not in (cluster.folder / "log").read_text()
    finally:
        cluster.close()


def test_a_job_changes_no_setting_of_its_workers(cluster):
    def settings():
        import ctypes

        import sklearn.cluster  # noqa: F401  It loads OpenMP.
        import threadpoolctl

        variables = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
        environment = []
        while variables[len(environment)]:
            environment.append(variables[len(environment)])
        return environment, {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}

    def on_each_worker():
        return cluster.client.gather(
            [cluster.client.submit(settings, workers=[name], pure=False) for name in cluster.workers]
        )

    save_parts(with_users(table(), 100), "data", 4)
    before = on_each_worker()
    for model in ("linear", "trees", "mlp"):
        headrace.train("data", "y", model=model, epochs=1, threads=3, client=cluster.client)
    assert on_each_worker() == before
