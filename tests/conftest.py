import contextlib
import os
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pyarrow.fs
import pytest
from clusters import Cluster
from support import KEY, ROOT, SECRET, Headrace

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture
def hr(tmp_path, monkeypatch):
    """The program, working in an empty folder with a cache and scratch space of its own."""
    monkeypatch.chdir(tmp_path)
    return Headrace(tmp_path)


@pytest.fixture
def shared():
    folder = Path(os.environ.get("HEADRACE_TEST_DATA", ROOT.parent / "shared/data"))
    if not (folder / "references.json").exists():
        pytest.skip("the public data sets are absent: set HEADRACE_TEST_DATA")
    return folder


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    address, folder = f"127.0.0.1:{free_port()}", tmp_path_factory.mktemp("minio")
    settings = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    command = [ROOT / ".conda/bin/minio", "server", "--quiet", "--address", address, folder / "data"]
    server = subprocess.Popen(
        command, env={**os.environ, **settings, "HOME": str(folder), "MINIO_CI_CD": "1"}, stdout=subprocess.DEVNULL
    )
    try:
        for _ in range(600):
            with contextlib.suppress(OSError), urllib.request.urlopen(f"http://{address}/minio/health/cluster"):
                break
            time.sleep(0.1)
        files = pyarrow.fs.S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            endpoint_override=f"http://{address}",
            region="us-east-1",
            allow_bucket_creation=True,
        )
        files.create_dir("bucket")
        yield address, files
    finally:
        server.kill()
        server.wait()


@pytest.fixture(scope="session")
def running_cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.close()


@pytest.fixture
def cluster(running_cluster, hr, monkeypatch):
    """Two workers with empty caches."""
    monkeypatch.setenv("HEADRACE_CACHE_DIR", hr.env["HEADRACE_CACHE_DIR"])
    running_cluster.resize(2).clear_caches()
    return running_cluster
