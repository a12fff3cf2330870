"""The memory budget, and threads that fit themselves to it and to the limits of the process."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from serving import (
    FREE_PORTS,
    RESERVED,
    ROW,
    SANITIZED_BIN,
    advised_budget,
    assert_same,
    fails_to_serve,
    frame_of,
    limited,
    post,
    publish,
    read_response,
    records,
    tensors,
)
from support import eventually, save, soaked, table
from tritonclient.utils import InferenceServerException

GIB = 2**30
limits_address_space = pytest.mark.skipif(bool(SANITIZED_BIN), reason="sanitizers need an unlimited address space")


def assert_answers_many_clients(server, models, kinds, clients=64):
    """All the connections are open at once, and each has a request under way."""
    connections = [(server.socket(), kinds[index % len(kinds)]) for index in range(clients)]
    requests = {kind: post(f"/predict/{kind}", records(models.rows[:20])) for kind in kinds}
    expected = {kind: records(models.expected[kind][:20]) for kind in kinds}
    for _ in range(3):
        for connection, kind in connections:
            connection.sendall(requests[kind])
        for connection, kind in connections:
            assert read_response(connection) == (200, expected[kind])
    for connection, _ in connections:
        connection.close()


@pytest.mark.parametrize("threads", [1, 16, 64, 256])
def test_a_budget_that_is_advised_for_one_thread_serves_on_any_number(hr, serve, models, threads):
    advice = advised_budget(hr, models.folder, "--threads", 1, "--no-cache")
    server = serve(models.folder, "--memory", advice, "--threads", threads, "--no-cache")
    assert_answers_many_clients(server, models, list(models.expected))
    server.assert_within_budget()


@pytest.mark.parametrize("folder", ["many", "large"])
def test_the_advised_budget_holds_every_model(hr, serve, models, folder):
    source = models["mlp"]
    if folder == "large":
        source = "large.hrm"
        hr.train(
            save(table(300), "rows.csv"), "--model", "mlp", "--param", "hidden=1500,1500", "--epochs", 1, "-o", source
        )
        assert os.path.getsize(source) > 2**23
    count = 40 if folder == "many" else 3
    for index in range(count):
        publish(source, f"{folder}/m{index}.hrm")
    server = serve(folder, "--memory", advised_budget(hr, folder, "--threads", 256), "--threads", 256)
    assert len(server.announced["models"]) == count
    assert len(server.predict("m0", [ROW])) == 1
    server.assert_within_budget()


def test_threads_start_when_they_have_work_and_give_their_buffers_back(serve, models):
    single, server = (serve(models["trees"], "--threads", n, "--memory", "4GiB", "--no-cache") for n in (1, 256))
    idle_threads, idle_bytes = single.status("Threads"), single.metrics()[RESERVED]
    assert server.status("Threads") == idle_threads
    eventually(lambda: server.metrics()[RESERVED] < idle_bytes + 2 * 2**20)
    assert_answers_many_clients(server, models, ["trees"], clients=16)
    assert idle_threads + 15 <= server.status("Threads") <= idle_threads + 40
    eventually(lambda: server.metrics()[RESERVED] < idle_bytes + 6 * 2**20)


@limits_address_space
def test_the_server_goes_on_with_the_threads_that_can_start(serve, models):
    # A thread's stack is as large as the stack limit, so only three fit.
    server = serve(models["trees"], "--threads", 64, "--no-cache", **limited(STACK=GIB, AS=4 * GIB))
    assert_answers_many_clients(server, models, ["trees"])
    assert server.status("Threads") == 1 + 3


@limits_address_space
def test_threads_leave_address_space_for_requests(serve, models):
    server = serve(models["trees"], "--threads", 256, "--no-cache", **limited(AS=GIB))
    assert_answers_many_clients(server, models, ["trees"], clients=200)
    assert len(server.predict("trees", [ROW] * 50_000)) == 50_000


@limits_address_space
@pytest.mark.parametrize("room", [GIB, 3 * GIB], ids=["no thread", "one thread"])
def test_a_server_without_its_two_threads_says_so(hr, models, room):
    message = fails_to_serve(hr, 4, models["trees"], *FREE_PORTS, **limited(STACK=2 * GIB, AS=room))
    assert "cannot start a thread" in message


@pytest.mark.soak
@pytest.mark.parametrize("threads", [2, 256])
def test_large_requests_stay_within_the_budget(serve, models, budget, threads):
    server = serve(models["trees"], "--memory", budget(256), "--threads", threads)
    rows = models.rows.sample(90_000, replace=True, random_state=0)
    bodies = [json.dumps(records(rows)), "[" + "1," * 4_000_000 + "1]"]
    inputs = tensors("grpc", rows)

    def send(index):
        if index % 3 < 2:
            return server.request("/predict/trees", bodies[index % 3])[0]
        try:
            with server.client("grpc") as client:
                return 200 if len(client.infer("trees", inputs).as_numpy("probability")) == len(rows) else 500
        except InferenceServerException as error:
            return 503 if error.status() == "StatusCode.UNAVAILABLE" else 500

    with ThreadPoolExecutor(16) as pool:
        count = soaked(160)
        assert set(pool.map(send, range(count))) <= {200, 413, 503}
    eventually(lambda: send(0) == 200)
    server.assert_within_budget()


def test_large_grpc_messages_harm_neither_the_budget_nor_other_calls(serve, models, budget):
    server = serve(models["linear"], "--memory", budget(128))
    huge, small = bytes(150_000_000), tensors("grpc", models.rows[:1])
    with server.client("grpc") as client, grpc.insecure_channel(server.grpc_address) as channel:
        infer = channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
        calls = [infer.future(huge, compression=kind) for kind in (None, grpc.Compression.Gzip)]

        def have_ended():
            result = client.infer("linear", small)
            assert_same(frame_of(result, ["prediction", "probability"]), models.expected["linear"][:1])
            return all(call.done() for call in calls)

        eventually(have_ended, 60)
        assert all("--max-body" in str(call.exception()) for call in calls)
    assert 'headrace_refusals_total{status="413"} 2' in server.request("/metrics")[1]
    assert "raise --memory" in server.refusal(413, "/predict/linear", [ROW] * 99_000)
    server.assert_within_budget()
