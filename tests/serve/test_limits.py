"""Bad requests, overload, access and stopping."""

import gzip
import json
import signal
import ssl
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from serving import ROW, assert_same, fails_to_serve, frame_of, post, read_response, records, tensors
from support import eventually, write_certificate
from tritonclient.utils import InferenceServerException

INFER = "/v2/models/linear/infer"


def inputs(**changes):
    """With changes to the tensor of x."""
    listed = [{"name": name, "datatype": "BYTES", "shape": [1, 1], "data": [cell]} for name, cell in ROW.items()]
    first = {name: value for name, value in {**listed[0], **changes}.items() if value is not None}
    return {"inputs": [*listed[1:], first]}


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/predict/linear", [ROW, {**ROW, "x": "12,5O"}], 400, 'row 2, column "x": "12,5O" is not a number'),
        ("/predict/linear", [{**ROW, "city": [1, 2]}], 400, 'row 1, column "city": it holds a list'),
        ("/predict/linear", [{"x": 1, "count": 1, "gappy": 1, "citty": ""}], 400, 'If "citty" means "city"'),
        ("/predict/linear", [ROW, 7], 400, "row 2 is not a record"),
        ("/predict/linear", "7", 400, "a list of records"),
        ("/predict/linear", '[{"x" 1}]', 400, "not JSON: it goes wrong at about byte 7"),
        ("/predict/linear", b'["\xff"]', 400, "not JSON"),
        ("/predict/linear", "", 400, "not JSON"),
        ("/predict/linear", "[" * 10_000 + "]" * 10_000, 400, "nested more than 32 deep"),
        ("/predict/linear", "[" + "{}," * 100_000 + "{}]", 413, "100,001 rows"),
        ("/predict/linear", None, 405, "POST"),
        ("/predict/linear/versions/2", [ROW], 404, 'no version "2"'),
        ("/predict/%2e%2e%2flinear", [ROW], 404, 'unknown model "../linear"'),
        ("/nowhere", None, 404, "no such route"),
        (INFER, [ROW], 400, "/predict/NAME"),
        (INFER, {"inputs": []}, 400, "lacks 4 inputs"),
        (INFER, inputs(name="count"), 400, 'input "count" is given twice'),
        (INFER, inputs(name=None), 400, 'no "name"'),
        (INFER, inputs(datatype="FLOAT"), 400, 'input "x" has the unknown datatype "FLOAT"'),
        (INFER, inputs(shape=[1, 2]), 400, 'input "x" must have the shape [rows, 1]'),
        (INFER, inputs(shape=[-1, 1]), 400, 'input "x" must have the shape'),
        (INFER, inputs(shape=[2**40, 1]), 400, 'input "x" has 1,099,511,627,776 rows'),
        (INFER, inputs(data=[1, 2]), 400, 'input "x" has 2 elements'),
        (INFER, inputs(data=None), 400, 'input "x" needs either'),
        (INFER, inputs(data=None, parameters={"binary_data_size": 8}), 400, 'input "x": its "binary_data_size"'),
        (INFER, inputs(data=None, parameters={"binary_data_size": 0}), 400, 'input "x" has 0 elements'),
        (INFER, inputs(parameters={"shared_memory_region": "a"}), 400, "shared memory"),
        (INFER, {**inputs(), "outputs": [{"name": "score"}]}, 400, 'no output "score"'),
        ("/v2/repository/models/linear/unload", {}, 403, "--allow-load"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_what_is_wrong(server, path, body, status, words):
    assert words in server.refusal(status, path, body)


def test_bad_framing_is_refused(server):
    assert "within the body" in server.refusal(400, INFER, inputs(), {"Inference-Header-Content-Length": "9999"})
    assert "headers are larger" in server.refusal(431, "/v2", headers={"Cookie": "x" * 20_000})
    assert "gzip" in server.refusal(415, INFER, inputs(), {"Content-Encoding": "br"})
    assert "not valid gzip" in server.refusal(400, INFER, inputs(), {"Content-Encoding": "gzip"})
    assert "--max-body" in server.refusal(413, INFER, gzip.compress(bytes(2**25)), {"Content-Encoding": "gzip"})
    assert "--max-body" in server.refusal(413, INFER, bytes(2**24 + 1))
    for text in (b"\x16\x03\x01 hello\r\n\r\n", b"POST /v2 HTTP/1.1\r\nTransfer-Encoding: odd\r\n\r\n"):
        with server.socket() as connection:
            connection.sendall(text)
            assert read_response(connection)[0] == 400 and connection.recv(1) == b""


def test_chunks_pipelining_and_expect(server):
    expected, body = server.request("/predict/linear", [ROW]), json.dumps([ROW]).encode()
    with server.socket() as connection:
        connection.sendall(
            b"POST /predict/linear HTTP/1.1\r\nTransfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n"
        )
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        for chunk in (body[:9], body[9:], b""):
            connection.sendall(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        assert read_response(connection) == expected
        connection.sendall(post("/predict/linear", body) * 300 + b"HEAD /v2 HTTP/1.1\r\nConnection: close\r\n\r\n")
        answers = connection.makefile("rb").read()
    assert answers.count(b"200 OK") == 301 and answers.count(b"probability") == 300 and answers.endswith(b"\r\n\r\n")


def test_requests_share_a_batch_which_a_bad_one_does_not_fail(serve, models):
    server = serve(models["trees"], "--batch-delay", "60s", "--max-batch", 8, "--timeout", "60s")
    rows = [[row] for row in records(models.rows[:8])]
    with ThreadPoolExecutor(9) as pool:
        answers = list(pool.map(lambda body: server.request("/predict/trees", body), [*rows[:4], [{}], *rows[4:]]))
    assert answers.pop(4)[0] == 400
    assert answers == [(200, [row]) for row in records(models.expected["trees"][:8])]
    assert server.metrics()["headrace_batch_rows_count"] == 1


def test_a_full_queue_refuses_and_recovers(serve, models):
    server = serve(models["linear"], "--max-queue", 2, "--threads", 1, "--no-cache")
    connections = [server.socket() for _ in range(20)]
    eventually(lambda: server.metrics()["headrace_connections"] == 21)
    server.process.send_signal(signal.SIGSTOP)
    for connection in connections:
        connection.sendall(post("/predict/linear", [ROW]))
    server.process.send_signal(signal.SIGCONT)
    assert {read_response(connection)[0] for connection in connections} == {200, 429}
    assert len(server.predict("linear", [ROW])) == 1


def test_slow_clients_are_dropped_and_connections_are_limited(serve, models):
    server = serve(models["linear"], "--max-connections", 3, "--timeout", "60s")
    held = [server.socket() for _ in range(3)]
    assert "--max-connections" in server.refusal(503, "/v2")
    assert server.request("/v2/health/live")[0] == 200
    with pytest.raises(InferenceServerException, match="--max-connections"), server.client("grpc") as client:
        client.get_server_metadata()
    held.pop().close()
    eventually(lambda: server.request("/v2")[0] == 200)
    for connection in held:
        connection.close()

    server = serve(models["linear"], "--timeout", "300ms")
    for start in (b"", b"GET /v2 HT", post("/predict/linear", [ROW])[:-1]):
        with server.socket() as connection:
            connection.sendall(start)
            assert connection.recv(1) == b""


def test_tls_and_the_token_guard_both_protocols(hr, serve, models):
    write_certificate()
    (hr.folder / "token").write_text("open-sesame\n")
    server = serve(models["linear"], "--tls-cert", "cert", "--tls-key", "key", "--token-file", "token")
    context = ssl.create_default_context(cafile="cert")
    for protocol, options in (
        ("binary", {"ssl_context_factory": lambda *_, **__: context}),
        ("grpc", {"root_certificates": "cert"}),
    ):
        with server.client(protocol, ssl=True, **options) as client:
            assert client.is_server_ready()
            for headers in ({}, {"authorization": "Bearer open-sesam"}, {"authorization": "open-sesame"}):
                with pytest.raises(InferenceServerException, match="needs its token"):
                    client.infer("linear", tensors(protocol, models.rows), headers=headers)
            result = client.infer(
                "linear", tensors(protocol, models.rows), headers={"authorization": "Bearer open-sesame"}
            )
        assert_same(frame_of(result, ["prediction", "probability"]), models.expected["linear"])
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(server.url + "/metrics", context=context)

    bench = ["bench", server.url, "--data", models.rows_file, "--duration", "50ms", "--warm-up", 0, "--concurrency", 2]
    assert "certificate verify failed" in hr.fails(2, *bench)
    assert "--token-file" in hr.fails(2, *bench, "--tls-ca", "cert")
    assert hr.json(*bench, "--tls-ca", "cert", "--token-file", "token")["levels"][0]["requests"] > 0
    assert "--tls-key" in fails_to_serve(hr, 2, models["linear"], "--tls-cert", "cert", "--tls-key", "token")
    assert "holds no token" in fails_to_serve(hr, 2, models["linear"], env={"HEADRACE_TOKEN": ""})


def test_logs_hold_no_rows(serve, models):
    server = serve(models["linear"], "--log-requests")
    server.request("/predict/linear?name=Confidential", [{**ROW, "city": "Confidential"}])
    server.refusal(400, "/predict/linear", [{**ROW, "x": "Confidential"}])
    with pytest.raises(InferenceServerException, match="Confidential"):
        server.infer("grpc", "linear", models.rows.assign(x="Confidential"))
    assert all(line in server.log for line in ("POST /predict/linear 200", "linear 400", "gRPC ModelInfer 400"))
    assert "Confidential" not in server.log


def test_sigterm_lets_requests_finish(serve, models):
    server = serve(models["linear"], "--batch-delay", "60s", "--timeout", "60s")
    request = post("/predict/linear", records(models.rows[:1]))
    queued, arriving, idle = (server.socket() for _ in range(3))
    queued.sendall(request)
    arriving.sendall(request[:-5])
    with ThreadPoolExecutor() as pool, server.client("grpc") as client, server.client("grpc") as streaming:
        streaming.start_stream(lambda result, error: None)
        call = pool.submit(client.infer, "linear", tensors("grpc", models.rows))
        eventually(lambda: server.metrics()["headrace_queued_requests"] == 2)
        server.process.terminate()
        assert idle.recv(1) == b""
        arriving.sendall(request[-5:])
        assert read_response(queued) == read_response(arriving) == (200, records(models.expected["linear"][:1]))
        assert_same(frame_of(call.result(), ["prediction", "probability"]), models.expected["linear"])
        assert server.process.wait(30) == 0


def test_it_listens_on_loopback_and_says_why_it_cannot_start(hr, server, models):
    assert server.url.startswith("http://127.0.0.1:") and server.grpc_address.startswith("127.0.0.1:")
    assert "--http-port" in fails_to_serve(hr, 2, models["pca"], "--http-port", server.port)
    port = server.grpc_address.rpartition(":")[2]
    assert "--grpc-port" in fails_to_serve(hr, 2, models["pca"], "--http-port", 0, "--grpc-port", port)
    assert "not a headrace model" in fails_to_serve(hr, 3, models.rows_file)
    assert "cannot serve absent.hrm" in fails_to_serve(hr, 2, "absent.hrm")


def test_the_server_is_a_program_of_its_own_without_arrow(server):
    assert Path(f"/proc/{server.process.pid}/exe").resolve().name == "headrace-serve"
    assert "libarrow" not in Path(f"/proc/{server.process.pid}/maps").read_text()


def test_a_grpc_call_that_sends_nothing_is_dropped_and_health_is_answered(serve, models):
    server = serve(models["linear"], "--timeout", "300ms")
    never = threading.Event()
    with grpc.insecure_channel(server.grpc_address) as channel:
        assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == b"\x08\x01"
        with pytest.raises(grpc.RpcError) as error:
            channel.stream_unary("/inference.GRPCInferenceService/ModelInfer")(iter(never.wait, True))
        never.set()
    assert error.value.code() == grpc.StatusCode.CANCELLED
