import contextlib
import http.client
import json
import os
import re
import resource
import socket
import time
from pathlib import Path

import grpc
import pandas as pd
import pytest
import tritonclient.grpc
import tritonclient.http
from prometheus_client.parser import text_string_to_metric_families
from support import PROGRAM, advised_mib, install_program_alone

PROTOCOLS = ["json", "binary", "grpc"]
ROW = {"x": 0.5, "count": 3, "city": "Oslo", "gappy": 1}
# A folder that holds a `headrace-serve` built with sanitizers, which the tests then start in place of the usual one.
SANITIZED_BIN = os.environ.get("HEADRACE_TEST_SERVER_BIN") and Path(os.environ["HEADRACE_TEST_SERVER_BIN"]).resolve()
RESERVED = "headrace_memory_reserved_bytes"
FREE_PORTS = ["--http-port", 0, "--grpc-port", 0]


def program(hr):
    """`headrace` runs the `headrace-serve` of its own installation, so a sanitized one gets a copy of `headrace`."""
    if not SANITIZED_BIN:
        return PROGRAM
    folder = hr.folder / "sanitized"
    if not folder.exists():
        server = install_program_alone(folder).with_name("headrace-serve")
        server.symlink_to((SANITIZED_BIN / "headrace-serve").resolve(strict=True))
    return folder / "bin/headrace"


def fails_to_serve(hr, status, *arguments, **options):
    """The message of a server that must exit with `status`."""
    return hr.fails(status, "serve", *arguments, executable=program(hr), **options)


def advised_budget(hr, *arguments):
    message = fails_to_serve(hr, 4, *FREE_PORTS, *arguments, "--memory", "32MiB")
    return f"{advised_mib(message)}MiB"


def limited(**limits):
    """Options that start a process under resource limits, such as NOFILE=64."""

    def apply():
        for name, value in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (value, value))

    return {"preexec_fn": apply}


def skip_memory_checks_if_sanitized():
    if SANITIZED_BIN:
        pytest.skip("only the check of resident memory, which sanitizers inflate: the rest of the test passed")


class Server:
    """`headrace serve` on free ports of the loopback interface."""

    def __init__(self, hr, *arguments, **options):
        self.log_file = hr.folder / f"server-{time.monotonic_ns()}.log"
        with self.log_file.open("w") as log:
            options.setdefault("executable", program(hr))
            self.process = hr.start("serve", *FREE_PORTS, *arguments, "--json", stderr=log, **options)
        first = self.process.stdout.readline()
        assert first.endswith("}\n"), self.log
        self.announced = json.loads(first)
        self.url, self.grpc_address = self.announced["url"], self.announced.get("grpc")
        self.port = int(self.url.rpartition(":")[2])

    @property
    def log(self):
        return self.log_file.read_text()

    def stop(self):
        """It must end cleanly. A leak is reported only now."""
        self.process.terminate()
        try:
            assert self.process.wait(30) == 0 and not re.search("Sanitizer|runtime error:", self.log), self.log
        finally:
            self.process.kill()
            self.process.stdout.close()

    def socket(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=30)

    def send(self, text):
        """The status and the parsed body, for a request that is spelled out."""
        with self.socket() as connection:
            connection.sendall(text.encode())
            return read_response(connection)

    def channel(self, **options):
        """It has a connection of its own. The options are gRPC's, without their prefix."""
        options = {"use_local_subchannel_pool": 1, **options}
        return grpc.insecure_channel(self.grpc_address, [(f"grpc.{name}", value) for name, value in options.items()])

    def request(self, path, body=None, headers=None, method=None):
        """The status and the parsed body."""
        if body is not None and not isinstance(body, bytes | str):
            body = json.dumps(body)
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request(method or ("GET" if body is None else "POST"), path, body, headers or {})
            return parsed(connection.getresponse())

    def refusal(self, status, *arguments, **options):
        found, body = self.request(*arguments, **options)
        assert found == status, body
        return body["error"]

    def predict(self, name, rows):
        status, body = self.request(f"/predict/{name}", records(rows) if isinstance(rows, pd.DataFrame) else rows)
        assert status == 200, body
        return pd.DataFrame(body)

    def client(self, protocol, **options):
        if protocol == "grpc":
            return tritonclient.grpc.InferenceServerClient(self.grpc_address, **options)
        return tritonclient.http.InferenceServerClient(f"127.0.0.1:{self.port}", **options)

    def infer(self, protocol, name, frame, **options):
        """Through NVIDIA's client."""
        with self.client(protocol) as client:
            names = [output["name"] for output in self.request(f"/v2/models/{name}")[1]["outputs"]]
            if protocol == "json":
                options["outputs"] = [tritonclient.http.InferRequestedOutput(name, False) for name in names]
            return frame_of(client.infer(name, tensors(protocol, frame), **options), names)

    def metrics(self):
        """Each sample's sum over its labels, buckets aside."""
        sums = {}
        for family in text_string_to_metric_families(self.request("/metrics")[1]):
            for sample in family.samples:
                sums[sample.name] = sums.get(sample.name, 0) + sample.value
        return sums

    def status(self, field):
        return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1])

    def mib(self, field="VmRSS"):
        return self.status(field) / 1024

    def assert_within_budget(self):
        """Call it last in a test."""
        budget = self.metrics()["headrace_memory_budget_bytes"] / 2**20
        skip_memory_checks_if_sanitized()
        assert self.mib("VmHWM") < budget


def parsed(response):
    body = response.read()
    is_json = body and response.getheader("Content-Type") == "application/json"
    return response.status, json.loads(body) if is_json else body.decode()


def read_response(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return parsed(response)


def post(path, body):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def records(frame):
    return [
        {name: None if value != value else value for name, value in row.items()} for row in frame.to_dict("records")
    ]


def tensors(protocol, frame):
    inputs = []
    for name, column in frame.items():
        is_text = not pd.api.types.is_numeric_dtype(column)
        cells = (column.fillna("").to_numpy(object) if is_text else column.to_numpy()).reshape(-1, 1)
        module = tritonclient.grpc if protocol == "grpc" else tritonclient.http
        inputs.append(module.InferInput(name, list(cells.shape), tritonclient.utils.np_to_triton_dtype(cells.dtype)))
        inputs[-1].set_data_from_numpy(cells, **({"binary_data": False} if protocol == "json" else {}))
    return inputs


def frame_of(result, names):
    columns = {name: result.as_numpy(name)[:, 0].tolist() for name in names}
    return pd.DataFrame({n: [c.decode() if isinstance(c, bytes) else c for c in cells] for n, cells in columns.items()})


def assert_same(found, expected):
    assert list(found) == list(expected)
    for name in expected:
        assert found[name].tolist() == expected[name].tolist(), name


def publish(source, path):
    """Replaces a file in one step."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_name(".draft").write_bytes(Path(source).read_bytes())
    os.replace(path.with_name(".draft"), path)
