"""Health checks, also beyond the connection limit, and gRPC's retries."""

import contextlib
import json
import signal
import socket
from pathlib import Path

import grpc
import pytest
from serving import advised_budget, limited, publish, read_response
from support import eventually
from tritonclient.grpc import service_pb2, service_pb2_grpc

import headrace

# The messages of grpc.health.v1, each of which has one field.
SERVING, NOT_SERVING, SERVICE_UNKNOWN = b"\x08\x01", b"\x08\x02", b"\x08\x03"
INFERENCE = "inference.GRPCInferenceService"


def health_request(service):
    return bytes([0x0A, len(service)]) + service.encode()


def check(channel, service=""):
    return channel.unary_unary("/grpc.health.v1.Health/Check")(health_request(service), timeout=30)


def watch(channel, service=""):
    return channel.unary_stream("/grpc.health.v1.Health/Watch")(health_request(service), timeout=30)


def server_metadata(channel, **options):
    stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)
    return stub.ServerMetadata(service_pb2.ServerMetadataRequest(), timeout=30, **options)


@contextlib.contextmanager
def ends_with(code):
    with pytest.raises(grpc.RpcError) as error:
        yield
    assert error.value.code() == code, error.value


def test_check_knows_the_server_and_its_service_alone(server):
    with server.channel() as channel:
        assert check(channel) == check(channel, INFERENCE) == SERVING
        with ends_with(grpc.StatusCode.NOT_FOUND):
            check(channel, "linear")


def test_watch_streams_each_change_until_the_server_stops_and_needs_no_token(serve, models):
    Path("folder").mkdir()
    server = serve("folder", "--timeout", "300ms", "--allow-load", env={"HEADRACE_TOKEN": "open-sesame"})
    token = {"Authorization": "Bearer open-sesame"}
    with server.channel() as channel:
        whole, named, unknown = (watch(channel, service) for service in ("", INFERENCE, "other"))
        assert next(whole) == next(named) == check(channel) == NOT_SERVING and next(unknown) == SERVICE_UNKNOWN
        publish(models["linear"], "folder/m.hrm")
        assert next(whole) == next(named) == SERVING
        named.cancel()
        for action, status in (("unload", NOT_SERVING), ("load", SERVING)):
            assert server.request(f"/v2/repository/models/m/{action}", {}, token)[0] == 200
            assert next(whole) == status
        with server.socket() as silent:
            assert silent.recv(1) == b"", "--timeout has passed, which must not end a Watch"
        server.process.terminate()
        assert next(whole) == NOT_SERVING
        for stream in (whole, unknown):
            with ends_with(grpc.StatusCode.UNAVAILABLE):
                next(stream)
    assert server.process.wait(30) == 0


def test_a_client_that_balances_by_health_waits_for_a_model(serve, models):
    Path("folder").mkdir()
    server = serve("folder")
    config = {"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": ""}}
    with server.channel(service_config=json.dumps(config)) as channel:
        with ends_with(grpc.StatusCode.UNAVAILABLE):
            server_metadata(channel)
        publish(models["linear"], "folder/m.hrm")
        assert server_metadata(channel, wait_for_ready=True).version == headrace.__version__


def retrying(server, code, backoff):
    policy = {"maxAttempts": 5, "initialBackoff": backoff, "maxBackoff": "10s", "backoffMultiplier": 2}
    methods = [{"name": [{}], "retryPolicy": {**policy, "retryableStatusCodes": [code]}}]
    return server.channel(service_config=json.dumps({"methodConfig": methods}))


def test_a_client_retries_a_call_that_fails_after_its_message(serve, models):
    server = serve(models["linear"])
    with retrying(server, "NOT_FOUND", "0.05s") as channel, ends_with(grpc.StatusCode.NOT_FOUND):
        stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)
        stub.ModelInfer(service_pb2.ModelInferRequest(model_name="none"), timeout=30)
    assert server.metrics()["headrace_refusals_total"] == 5


def test_a_client_retries_unavailable_until_there_is_room(serve, models):
    server = serve(models["linear"], "--max-connections", 1, "--log-requests")
    with server.socket() as held, retrying(server, "UNAVAILABLE", "0.2s") as channel:
        held.sendall(b"GET /v2 HTTP/1.1\r\n\r\n")
        assert read_response(held)[0] == 200
        stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)
        call = stub.ServerMetadata.future(service_pb2.ServerMetadataRequest(), timeout=30)
        eventually(lambda: "ServerMetadata 503" in server.log)
        held.close()
        assert call.result().version == headrace.__version__


@pytest.mark.parametrize("limit", ["option", "memory", "descriptors"])
def test_health_is_answered_however_many_connections_are_idle(hr, serve, models, limit):
    arguments = ["--max-connections", 3] if limit == "option" else []
    arguments += ["--memory", advised_budget(hr, models["linear"])] if limit == "memory" else []
    options = limited(NOFILE=64) if limit == "descriptors" else {}
    server = serve(models["linear"], "--timeout", "60s", "--threads", 256, *arguments, **options)
    grpc_port = int(server.grpc_address.rpartition(":")[2])
    with contextlib.ExitStack() as stack:

        def add_idle_connections(count):
            for index in range(count):
                connection = stack.enter_context(
                    socket.create_connection(("127.0.0.1", grpc_port if index % 4 == 0 else server.port))
                )
                if index % 4 == 1:
                    connection.sendall(b"GET /v2/health/live HT")

        add_idle_connections(600)
        assert "--max-connections" in server.refusal(503, "/v2")
        for path in ("/v2/health/live", "/v2/health/ready", f"{server.url}/v2/health/ready"):
            assert server.request(path)[0] == 200
        with server.channel() as channel:
            assert [check(channel) for _ in range(3)] == [SERVING] * 3
            stream = watch(channel)
            assert next(stream) == SERVING
            with ends_with(grpc.StatusCode.UNAVAILABLE):
                next(stream)

        # Nor is a check pushed out by connections that arrive after it, before it has been read.
        server.process.send_signal(signal.SIGSTOP)
        stack.callback(server.process.send_signal, signal.SIGCONT)
        probe = stack.enter_context(server.socket())
        probe.sendall(b"GET /v2/health/live HTTP/1.1\r\n\r\n")
        add_idle_connections(200)
        server.process.send_signal(signal.SIGCONT)
        assert read_response(probe) == (200, {"live": True})
    eventually(lambda: server.request("/v2")[0] == 200)
    if limit == "memory":
        server.assert_within_budget()
