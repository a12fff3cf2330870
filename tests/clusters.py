import shutil
import subprocess
import sys
import threading
import time

import distributed
from support import ROOT, Headrace


class Cluster:
    """A scheduler and workers on loopback, each a process of its own. Each worker has its own cache."""

    def __init__(self, folder, worker_options=("--nthreads", 1), **env):
        self.folder, self.worker_options = folder, worker_options
        self.env = Headrace(folder).env | env
        self.workers = {}
        self.started = 0
        self.scheduler = self.spawn("scheduler", "--port", 0, "--dashboard-address", "127.0.0.1:0")
        self.client = distributed.Client(
            scheduler_file=str(folder / "scheduler.json"), set_as_default=False, timeout=120
        )
        self.address = self.client.scheduler.address

    def spawn(self, *arguments, **env):
        options = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", self.folder / "scheduler.json"]
        command = [sys.executable, "-m", "dask", *map(str, [*arguments, *options])]
        env = {**self.env, "PYTHONPATH": f"{ROOT}/build/python:{ROOT}/tests:{ROOT}/tests/cluster", **env}
        with open(self.folder / "log", "a") as log:
            return subprocess.Popen(command, env=env, cwd=self.folder, stdout=log, stderr=log)

    def start_worker(self):
        self.started += 1
        name = f"worker-{self.started:03}"
        cache = str(self.folder / name)
        self.workers[name] = self.spawn(
            "worker", *self.worker_options, "--no-nanny", "--name", name, HEADRACE_CACHE_DIR=cache
        )

    def kill_worker(self, name=None):
        process = self.workers.pop(name or min(self.workers))
        process.kill()
        process.wait()

    def resize(self, count):
        while len(self.workers) > count:
            self.kill_worker(max(self.workers))
        while len(self.workers) < count:
            self.start_worker()
        while len(self.client.nthreads()) != count:
            assert all(process.poll() is None for process in self.workers.values()), (self.folder / "log").read_text()
            self.client.wait_for_workers(count)
        return self

    def task_count(self):
        return self.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))

    def tasks_run(self):
        return sum(self.client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    def cached_blocks(self):
        return {name: len(list((self.folder / name).glob("*/entries/*.blocks"))) for name in self.workers}

    def clear_caches(self):
        for name in self.workers:
            shutil.rmtree(self.folder / name, ignore_errors=True)

    def close(self):
        self.client.close()
        for process in [*self.workers.values(), self.scheduler]:
            process.kill()
            process.wait()


def during(cluster, tasks, action):
    """Does something once the workers have run that many more tasks."""

    def watch(goal):
        while cluster.tasks_run() < goal:
            time.sleep(0.01)
        action()

    thread = threading.Thread(target=watch, args=(cluster.tasks_run() + tasks,), daemon=True)
    thread.start()
    return thread
