"""Threads change a job's speed. They never change its result, or whether it runs."""

import hashlib
import json
import resource
from pathlib import Path

import numpy as np
import pytest
from support import Headrace, advised_mib, fault, save, save_parts, table, with_users

TRAIN = ["train", "{rows}", "-o", "out"]
COMMANDS = {
    "linear": [*TRAIN, "--target", "y", "--epochs", 2, "--cross", "user:city"],
    "exact linear": [*TRAIN, "--target", "x", "--drop", "user"],
    "search": [*TRAIN, "--target", "y", "--epochs", 1, "--param", "l2=1e-5,0.01"],
    "trees": [*TRAIN, "--target", "y", "--model", "trees", "--param", "rounds=3"],
    "mlp": [*TRAIN, "--target", "y", "--model", "mlp", "--epochs", 1, "--param", "hidden=8"],
    "kmeans": [*TRAIN, "--model", "kmeans", "--drop", "user", "--epochs", 2],
    "pca": [*TRAIN, "--model", "pca", "--drop", "user", "--param", "components=2"],
    "query": [*TRAIN, "--target", "y", "--epochs", 1, "--where", "x > -1"],
    "predict": ["predict", "{model}", "{rows}", "--keep", "user", "-o", "out.csv"],
    "evaluate": ["evaluate", "{model}", "{rows}"],
    "prepare": ["prepare", "{rows}", "--target", "y", "-o", "out"],
    "sql": ["sql", "SELECT user, count(*) FROM data GROUP BY 1 ORDER BY 1", "{rows}", "-o", "out.csv"],
    "describe": ["describe", "{rows}"],
    "anomalies": ["anomalies", "{rows}", "--columns", "x,count", "-o", "out.csv"],
    "graph": ["graph", "{rows}", "--source", "user", "--dest", "city", "-o", "out.csv"],
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("threads")
    rows = save_parts(with_users(table(200_000), 50_000), folder / "rows", 24)
    Headrace(folder).train(rows, "--epochs", 1, "-o", folder / "model.hrm")
    return {"rows": rows, "model": folder / "model.hrm"}


def answer(done):
    """What a command has found, without what says how it ran."""
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    if Path("out").is_file():
        return result["model"]["digest"], result["metrics"]
    files = [*Path().glob("out.csv"), *sorted(Path("out").glob("*.parquet"))]
    return [hashlib.sha256(file.read_bytes()).digest() for file in files] or result.get("metrics") or result["columns"]


@pytest.mark.parametrize("words", COMMANDS.values(), ids=COMMANDS)
def test_the_advised_budget_works_at_once_with_any_number_of_threads(hr, inputs, words):
    command = [*(str(word).format(**inputs) for word in words), "--no-cache", "--json"]
    budgets = [advised_mib(hr.run(*command, "--memory", "32MiB", "--threads", count).stderr) for count in (1, 256)]
    assert budgets[0] == budgets[1]
    answers = []
    for threads in (1, 16, 256):
        done, peak = hr.measured(*command, "--memory", f"{budgets[0]}MiB", "--threads", threads)
        answers.append(answer(done))
        assert peak <= budgets[0]
    assert answers == [answers[0]] * 3


@pytest.mark.parametrize("learner", [["mlp", "--param", "hidden=16"], ["trees", "--param", "rounds=2"]], ids=str)
def test_an_early_refusal_allows_for_a_learner_on_many_categories(hr, learner):
    rng = np.random.default_rng(0)
    frame = table(200_000).assign(
        **{f"c{i}": np.char.add("v", rng.integers(0, 2 * i**3, 200_000).astype(str)) for i in range(1, 26)}
    )
    command = ["train", save(frame, "data.parquet"), "--target", "y", "--epochs", 1, "--model", *learner, "--memory"]
    hr.json(*command, f"{advised_mib(hr.fails(4, *command, '32MiB'))}MiB")


def test_the_least_budget_for_one_thread_does_for_many(hr):
    rng = np.random.default_rng(0)
    frame = table(150_000).assign(**{f"c{i}": rng.integers(0, 100_000, 150_000).astype(str) for i in range(12)})
    command = ["train", save_parts(frame, "data", 8), "--target", "y", "--epochs", 1, "--no-cache"]
    budget = 64
    while (alone := hr.run(*command, "--json", "--threads", 1, "--memory", f"{budget}MiB")).returncode == 4:
        budget += 8
    # What the program holds at its start differs by some pages from run to run.
    for threads in (16, 64, 256):
        many = hr.json(*command, "--threads", threads, "--memory", f"{budget + 1}MiB")
        assert many["model"] == json.loads(alone.stdout)["model"]


@pytest.mark.parametrize("name", ["linear", "mlp", "kmeans", "predict", "describe"])
def test_a_job_goes_on_with_the_threads_that_could_start(hr, inputs, name):
    command = [*(str(word).format(**inputs) for word in COMMANDS[name]), "--no-cache", "--json"]
    limited = hr.run(*command, "--threads", 16, env=fault("full", 4, "spawn"))
    assert "fault\n" in limited.stderr
    assert answer(limited) == answer(hr.run(*command, "--threads", 1))


@pytest.mark.parametrize("name", ["linear", "trees", "query"])
@pytest.mark.parametrize("first_refused", [1, 3])
def test_a_system_without_threads_ends_in_a_result_or_a_message(hr, inputs, name, first_refused):
    command = [str(word).format(**inputs) for word in COMMANDS[name]]
    done = hr.run(*command, "--threads", 8, env=fault("full", first_refused, "spawn"))
    assert done.returncode == 0 or (done.returncode == 4 and "thread" in done.stderr), done.stderr


def test_threads_fit_in_a_limit_on_address_space(hr):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (700 << 20, 700 << 20))

    job = [save(table(), "data.csv"), "--memory", "256MiB", "--threads", 64]
    assert hr.digest(*job, preexec_fn=limit) == hr.digest(*job)
