import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import distributed
import numpy as np
import pandas as pd
import pytest
from clusters import during
from sklearn.datasets import make_blobs
from support import finish, save, save_parts, table, warnings, with_users

import headrace

pytestmark = pytest.mark.filterwarnings("ignore::headrace.HeadraceWarning")

JOBS = {
    "linear": {"target": "y", "param": {"l2": 1e-4}},
    "hashed": {"target": "y", "epochs": 2, "cross": "user:city"},
    "mlp": {"target": "y", "model": "mlp", "epochs": 2, "param": {"hidden": 16}},
    "kmeans": {"model": "kmeans", "drop": "y", "param": {"k": 4}, "epochs": 3},
    "pca": {"model": "pca", "drop": "y"},
}


def rows(count=80_000, seed=0):
    return with_users(table(count, seed), 20_000, seed)


def test_one_two_and_four_workers_give_one_digest_and_the_second_run_builds_nothing(cluster):
    save_parts(rows(), "data", 8)
    digests = []
    for count in (1, 2, 4):
        cluster.resize(count).clear_caches()
        models = [headrace.train("data", client=cluster.client, **job) for job in JOBS.values()]
        digests.append([model.digest for model in models])
        assert [model.report.cache.files_built for model in models] == [8, 0, 0, 0, 0]
        # Each file has blocks of all its columns, and blocks of just its numbers for k-means and PCA.
        assert list(cluster.cached_blocks().values()) == [2 * 8 // count] * count
    assert digests[0] == digests[1] == digests[2]


def test_threads_budget_and_caching_change_no_digest(cluster):
    save_parts(rows(), "data", 8)
    settings = [{}, {"threads": 3, "memory": "160MiB"}, {"no_cache": True}, {"cache_size": "300KiB"}]
    assert len({headrace.train("data", client=cluster.client, **JOBS["hashed"], **own).digest for own in settings}) == 1


@pytest.mark.parametrize(("job", "epochs", "tasks"), [("hashed", 8, 16), ("hashed", 8, 40), ("mlp", 3, 50)])
def test_a_worker_that_is_killed_changes_nothing(cluster, job, epochs, tasks):
    save_parts(rows(), "data", 8)
    options = {**JOBS[job], "epochs": epochs, "client": cluster.client}
    expected = headrace.train("data", **options).digest
    cluster.clear_caches()
    killer = during(cluster, tasks, cluster.kill_worker)
    assert headrace.train("data", **options).digest == expected
    assert not killer.is_alive() and list(cluster.cached_blocks().values()) == [8]


def test_a_worker_that_joins_late_takes_its_share_and_changes_nothing(cluster):
    save_parts(rows(), "data", 8)
    options = {**JOBS["hashed"], "epochs": 12, "client": cluster.client}
    expected = headrace.train("data", **options).digest
    first = min(cluster.workers)
    cluster.resize(1)

    def join():
        # The job waits for its stopped worker, so it cannot end before the new one is there.
        cluster.workers[first].send_signal(signal.SIGSTOP)
        try:
            cluster.resize(2)
        finally:
            cluster.workers[first].send_signal(signal.SIGCONT)

    during(cluster, 30, join)
    model = headrace.train("data", **options)
    assert model.digest == expected and len(model.report.profile.cluster.workers) == 2
    assert cluster.cached_blocks()[max(cluster.workers)] == 4


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize(
    ("options", "margin"),
    [({}, 0.001), ({"epochs": 1}, 0.001), ({"cross": "user:count"}, 0.001), ({"model": "mlp", "epochs": 2}, 0.005)],
    ids=["linear", "one pass", "early stopping", "mlp"],
)
def test_the_loss_is_that_of_one_machine(cluster, is_sorted, options, margin):
    frame = rows(200_000)
    save_parts(frame.sort_values("y") if is_sorted else frame, "data", 64 if is_sorted else 8)
    options = {"target": "y", "test": save(rows(100_000, 1), "test.parquet"), **options}
    model = headrace.train("data", client=cluster.client, **options)
    assert model.report.profile.cluster.shards == 4
    assert model.metrics.log_loss < headrace.train("data", **options).metrics.log_loss + margin


@pytest.mark.parametrize("files", [2, 8, 32])
@pytest.mark.parametrize(("job", "margin"), [("hashed", 0.001), ("mlp", 0.005)])
def test_every_worker_learns_from_few_files_that_are_sorted_by_label(cluster, files, job, margin):
    save_parts(rows().sort_values(["y", "x"]), "data", files)
    options = {**JOBS[job], "test": save(rows(50_000, 1), "test.parquet")}
    model = headrace.train("data", client=cluster.client, **options)
    assert model.report.profile.cluster.shards == min(files, 4)
    assert list(cluster.cached_blocks().values())[0] >= files
    assert model.metrics.log_loss < headrace.train("data", **options).metrics.log_loss + margin


def test_the_slices_of_shared_files_hold_every_row_once(cluster):
    """The exact optimum would move if a row of the rare class were lost, or counted twice."""
    frame = table(64_000)
    frame["y"] = (frame.x > 2) & (frame.index % 9 == 0)
    save_parts(frame.sort_values("y"), "data", 64)
    options = {"target": "y", "split": 0, "param": {"l2": 1e-4}}
    model = headrace.train("data", client=cluster.client, **options)
    assert model.report.profile.cluster.shards == 4
    # Only the last file has the rare class, so the workers share just a few.
    assert 64 < sum(cluster.cached_blocks().values()) < 100
    found, expected = (
        np.mean(each.predict(frame)["probability"]) for each in (model, headrace.train("data", **options))
    )
    assert found == pytest.approx(expected, rel=0.002)


def test_files_that_alternate_in_label_are_dealt_anew_once(cluster):
    frame = rows(128_000)
    for label in (0, 1):
        for index, part in enumerate(np.array_split(frame.index[frame.y == label], 32)):
            save(frame.loc[part], f"data/{index:02}-{label}.parquet")
    first, second = (headrace.train("data", "y", epochs=1, client=cluster.client) for _ in range(2))
    assert (first.report.profile.cluster.shards, second.report.cache.files_built) == (4, 0)
    assert first.metrics.log_loss < headrace.train("data", "y", epochs=1).metrics.log_loss + 0.001


@pytest.mark.parametrize("name", ["adult", "diamonds", "letter"])
def test_real_data_gives_the_linear_model_of_one_machine(cluster, shared, name):
    spec = json.loads((shared / "references.json").read_text())[name]
    save_parts(pd.read_csv(shared / spec["train"]), "data", 8)
    options = {"target": spec["target"], "test": shared / spec["test"], "drop": spec["drop"], "model": "linear"}
    ours, alone = (headrace.train("data", **options, **more).metrics for more in ({"client": cluster.client}, {}))
    score = "r2" if name == "diamonds" else "log_loss"
    assert ours[score] == pytest.approx(alone[score], abs=0.001)


def test_a_regression_with_little_noise_does_not_overshoot(cluster):
    frame = rows(200_000)
    frame["y"] = frame.x + frame.user.str[1:].astype(int) % 5 + 3 * (frame.city == "Lima")
    save_parts(frame, "data", 8)
    for options in ({"epochs": 4}, {"epochs": 4, "param": {"l1": 1e-6, "l2": 1e-6}}, {"epochs": 2, "model": "mlp"}):
        ours, alone = (
            headrace.train("data", "y", **options, **more).metrics.r2 for more in ({"client": cluster.client}, {})
        )
        assert ours > alone - 0.01


@pytest.mark.parametrize("method", ["exact", "randomised"])
def test_pca_agrees_with_one_machine(cluster, method):
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(40_000, 6)) * [6, 5, 4, 3, 2, 1] @ rng.normal(size=(6, 80)) + rng.normal(
        size=(40_000, 80)
    )
    save_parts(table(40_000)[[]].assign(**{f"x{c}": columns[:, c] for c in range(80)}), "data", 8)
    options = {"model": "pca", "param": {"components": 3, "method": method}}
    ours, alone = (headrace.train("data", **options, **more) for more in ({"client": cluster.client}, {}))
    assert ours.metrics.explained_variance_ratio == pytest.approx(alone.metrics.explained_variance_ratio, abs=1e-5)
    for own, other in zip(ours.inspect().components, alone.inspect().components, strict=True):
        assert own == pytest.approx(other, abs=1e-5)


def test_kmeans_has_the_inertia_of_one_machine(cluster):
    points, groups = make_blobs(100_000, n_features=4, centers=8, random_state=0)
    save_parts(table(100_000)[[]].assign(**dict(zip("abcd", points[np.argsort(groups)].T, strict=True))), "data", 8)
    ours, alone = (headrace.train("data", model="kmeans", **more) for more in ({"client": cluster.client}, {}))
    assert ours.metrics.inertia <= 1.01 * alone.metrics.inertia


@pytest.mark.parametrize("options", [{}, {"epochs": 30, "balance": "weights", "threshold": "f1"}], ids=str)
def test_trees_have_the_auc_of_one_machine(cluster, options):
    save_parts(table(80_000), "data", 8)
    ours, alone = (
        headrace.train("data", "y", model="trees", **options, **more) for more in ({"client": cluster.client}, {})
    )
    assert ours.metrics.auc == pytest.approx(alone.metrics.auc, abs=0.005)
    assert ours.metrics.log_loss == pytest.approx(alone.metrics.log_loss, abs=0.005)


def test_trees_of_several_jobs_share_the_workers(cluster):
    save_parts(rows(4000), "data", 4)

    def train(_):
        return headrace.train("data", "y", model="trees", param={"rounds": 2}, client=cluster.client).digest

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(train, range(12), timeout=200))) == 1


def test_a_killed_drivers_tasks_stop(cluster, hr):
    save_parts(rows(20_000), "data", 4)
    options = ["--model", "mlp", "--param", "batch=1,hidden=2048x2048", "--epochs", 1]
    driver = hr.start("train", "data", "--target", "y", *options, "--scheduler", cluster.address)

    def longest_task(dask_worker):
        return max(
            (time.time() - task.start_time for task in dask_worker.state.executing if task.start_time), default=0
        )

    while min(cluster.client.run(longest_task).values()) < 2:
        assert driver.poll() is None
        time.sleep(0.1)
    driver.kill()
    driver.communicate()
    assert cluster.client.submit(abs, -1, pure=False).result(60) == 1


@pytest.mark.parametrize("options", [{"model": "trees", "epochs": 2000}, {"model": "mlp", "epochs": 20}], ids=str)
def test_a_job_goes_on_when_its_client_reconnects(cluster, options):
    """Dask then cancels every future of that client."""
    save_parts(table(40_000), "data", 8)
    with distributed.Client(cluster.address, set_as_default=False) as client, ThreadPoolExecutor() as pool:
        job = pool.submit(headrace.train, "data", "y", client=client, checkpoint_every=0, output="m.hrm", **options)
        while not Path("m.hrm.checkpoint").exists():
            assert not job.done(), job.result()
            time.sleep(0.01)
        cluster.client.run_on_scheduler(
            lambda name, dask_scheduler: dask_scheduler.client_comms[name].abort(), client.id
        )
        assert not job.done() and job.result(120).report.passes == options["epochs"]


def test_one_workers_failure_stops_the_trees_with_its_own_message(cluster):
    save_parts(table(80_000), "data", 8)
    numbers = pd.DataFrame(np.random.default_rng(0).random((5000, 600), dtype="float32")).add_prefix("x")
    save(numbers.assign(y=numbers.x0 > 0.5), "wide.parquet")
    with pytest.raises(headrace.ResourceError, match="too small: shuffling"):
        headrace.train("wide.parquet", "y", model="trees", memory="128MiB", param={"bins": 4096}, client=cluster.client)
    assert headrace.train("data", "y", model="trees", epochs=2, client=cluster.client).report.passes == 2


def test_an_interrupted_job_resumes_to_the_same_digest(cluster, hr):
    save_parts(rows(), "data", 8)
    options = ["--model", "mlp", "--epochs", 6, "--scheduler", cluster.address]
    process = hr.start("train", "data", "--target", "y", *options, "--checkpoint-every", 0)
    while not (hr.folder / "model.hrm.checkpoint").exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert finish(process).returncode == 130
    assert "--scheduler" in hr.fails(2, "train", "data", "--target", "y", *options[:4], "--resume")
    resumed = hr.train("data", *options, "--resume")
    assert "no_checkpoint" not in warnings(resumed) and resumed["model"]["digest"] == hr.digest("data", *options)


@pytest.mark.parametrize("job", ["hashed", "mlp", "kmeans"])
def test_an_update_matches_one_machines(cluster, job):
    start = headrace.train(rows(20_000, 1), **JOBS[job])
    save_parts(rows(), "data", 8)
    ours, alone = (headrace.train("data", init=start, **more).metrics for more in ({"client": cluster.client}, {}))
    score = "inertia" if job == "kmeans" else "log_loss"
    assert ours[score] == pytest.approx(alone[score], rel=0.01)


def test_a_search_and_a_refit_choose_as_one_machine_does(cluster):
    save_parts(table(40_000), "data", 8)
    options = {"target": "y", "param": {"l2": [10, 1e-4]}, "refit": True, "epochs": 2, "threshold": "recall=0.8"}
    ours, alone = (headrace.train("data", **options, **more).report for more in ({"client": cluster.client}, {}))
    assert [candidate.chosen for candidate in ours.search] == [False, True] and ours.refit.rows == 40_000
    assert ours.threshold == pytest.approx(alone.threshold, abs=0.02)
