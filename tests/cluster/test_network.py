"""Clusters whose scheduler, driver and workers each have their own address, with 5 ms of delay between them."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import pytest
from network import Network, address_of
from support import PROGRAM, ROOT, Headrace, result_of, save_parts, table, with_users

SCHEDULER, DRIVER, WORKERS = 0, 1, (2, 3, 4)
JOBS = {
    "linear": ["--target", "y", "--model", "linear", "--epochs", 4, "--cross", "user:city"],
    "trees": ["--target", "y", "--model", "trees", "--param", "rounds=20"],
    "mlp": ["--target", "y", "--model", "mlp", "--epochs", 2, "--param", "hidden=16"],
    "kmeans": ["--model", "kmeans", "--drop", "y", "--param", "k=4", "--epochs", 3],
    "pca": ["--model", "pca", "--drop", "y"],
    "auto": ["--target", "y", "--model", "auto", "--epochs", 1],
}
# A worker adds a byte to a file for each task that it starts.
COUNTER = """
import distributed

class Counter(distributed.WorkerPlugin):
    def transition(self, key, start, finish, **_):
        if finish == "executing":
            with open(f"{NAME}.tasks", "a") as file:
                file.write(".")

async def dask_setup(worker):
    global NAME
    NAME = worker.name
    await worker.plugin_add(plugin=Counter())
"""


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


class Hosts:
    """The scheduler cannot import headrace, and the first worker has narrower vectors than the others may have."""

    def __init__(self, folder, ipv6=False, protocol="tcp", **env):
        self.folder, self.ipv6, self.protocol = folder, ipv6, protocol
        self.env = Headrace(folder).env | {"PYTHONPATH": f"{ROOT}/build/python"} | env
        save_parts(with_users(table(40_000), 10_000), folder / "data", 8)
        (folder / "counter.py").write_text(COUNTER)
        (folder / "bare").mkdir()
        (folder / "bare/headrace.py").write_text("raise ModuleNotFoundError('headrace')")
        self.network = Network(5, delay=0.005)
        self.address = f"{protocol}://{self.name_of(SCHEDULER)}:8786"
        self.processes = {}
        self.spawn(
            SCHEDULER, "scheduler", PYTHONPATH=str(folder / "bare"), DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL="6s"
        )

    def name_of(self, host):
        return f"[{address_of(host, ipv6=True)}]" if self.ipv6 else address_of(host)

    def spawn(self, host, *arguments, **env):
        options = ["--host", f"{self.protocol}://{self.name_of(host)}", "--no-dashboard"]
        command = [*self.network.on(host), sys.executable, "-m", "dask", *arguments, *options]
        with open(self.folder / f"{host}.log", "w") as log:
            self.processes[host] = subprocess.Popen(
                command, env=self.env | env, cwd=self.folder, stdout=log, stderr=log
            )

    def stop(self, host):
        process = self.processes.pop(host)
        process.kill()
        process.wait()

    def have_workers(self, hosts):
        for host in set(self.processes) - {SCHEDULER, *hosts}:
            self.stop(host)
        for host in set(hosts) - set(self.processes):
            options = ["--nthreads", "1", "--no-nanny", "--name", str(host), "--preload", "counter.py"]
            instructions = "avx2" if host == WORKERS[0] else ""
            cache = str(self.folder / f"cache-{host}")
            self.spawn(
                host, "worker", self.address, *options, HEADRACE_CACHE_DIR=cache, HEADRACE_INSTRUCTIONS=instructions
            )
        wait_for(lambda: all("Registered to" in (self.folder / f"{host}.log").read_text() for host in hosts))

    def tasks(self):
        files = {host: self.folder / f"{host}.tasks" for host in WORKERS}
        return {host: file.stat().st_size if file.exists() else 0 for host, file in files.items()}

    def start(self, job):
        words = [PROGRAM, "train", "data", *JOBS[job], "--scheduler", self.address, "--json"]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [*self.network.on(DRIVER), *map(str, words)]
        return subprocess.Popen(command, env=self.env, cwd=self.folder, text=True, **streams)

    def train(self, job):
        return result_of(self.start(job))

    def close(self):
        for host in list(self.processes):
            self.stop(host)
        self.network.close()


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    with contextlib.closing(Hosts(tmp_path_factory.mktemp("hosts"))) as hosts:
        hosts.have_workers(WORKERS[:1])
        hosts.digests = {job: hosts.train(job)["model"]["digest"] for job in JOBS}
        yield hosts


@pytest.mark.soak
def test_three_workers_give_the_digest_of_one_even_if_one_freezes_or_is_cut_off(hosts):
    for number, job in enumerate(JOBS):
        hosts.have_workers(WORKERS)
        before = hosts.tasks()
        result = hosts.train(job)
        assert (job, result["model"]["digest"]) == (job, hosts.digests[job])
        assert len(result["profile"]["cluster"]["workers"]) == 3 and "mixed_workers" not in str(result["warnings"])

        faults = ["cut off", "frozen"]
        for fault in faults if os.environ.get("HEADRACE_SOAK") == "1" else faults[number : number + 1]:
            counts = {host: count - before[host] for host, count in hosts.tasks().items()}
            # The first worker stays, since with its vectors it sets the network's precision.
            victim = max(WORKERS[job == "mlp" :], key=counts.get)
            moment = hosts.tasks()[victim] + counts[victim] * 2 // 3
            process = hosts.start(job)
            wait_for(lambda: hosts.tasks()[victim] >= moment or process.poll() is not None)  # noqa: B023
            assert process.poll() is None
            if fault == "frozen":
                hosts.processes[victim].send_signal(signal.SIGSTOP)
            else:
                hosts.network.cut_off(victim)
            assert (job, fault, result_of(process)["model"]["digest"]) == (job, fault, hosts.digests[job])
            assert "failed to heartbeat" in (hosts.folder / f"{SCHEDULER}.log").read_text()
            hosts.stop(victim)
            hosts.network.cut_off()
            hosts.have_workers(WORKERS)
            before = {host: count - counts[host] for host, count in hosts.tasks().items()}


def test_a_cluster_may_use_ipv6_and_tls(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=cluster"]
    subprocess.run(["openssl", *request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    settings = {"REQUIRE_ENCRYPTION": "True", "TLS__CA_FILE": certificate}
    for role in ("CLIENT", "SCHEDULER", "WORKER"):
        settings |= {f"TLS__{role}__KEY": key, f"TLS__{role}__CERT": certificate}
    env = {f"DASK_DISTRIBUTED__COMM__{name}": str(value) for name, value in settings.items()}
    with contextlib.closing(Hosts(tmp_path, ipv6=True, protocol="tls", **env)) as hosts:
        hosts.have_workers(WORKERS[:1])
        digest = hosts.train("linear")["model"]["digest"]
        hosts.have_workers(WORKERS[:2])
        result = hosts.train("linear")
        assert result["model"]["digest"] == digest
        assert [worker["address"].rsplit(":", 1)[0] for worker in result["profile"]["cluster"]["workers"]] == [
            f"tls://{hosts.name_of(host)}" for host in WORKERS[:2]
        ]

        hosts.env = {name: value for name, value in hosts.env.items() if name not in env}
        output, _ = (process := hosts.start("linear")).communicate()
        assert process.returncode == 2 and "DASK_DISTRIBUTED__COMM__TLS__CA_FILE" in output
