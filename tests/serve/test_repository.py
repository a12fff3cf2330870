"""Model folders, reloading, and many clients at once."""

import asyncio
import collections
import itertools
import json
import shutil
import threading
from pathlib import Path

import pytest
from serving import assert_same, fails_to_serve, post, publish, records, skip_memory_checks_if_sanitized
from support import eventually, soaked
from tritonclient.utils import InferenceServerException


def answers_as(server, models, name, kind):
    status, body = server.request(f"/predict/{name}", records(models.rows[:3]))
    return status == 200 and body == records(models.expected[kind][:3])


def test_versions_come_and_go(serve, models):
    Path("folder").mkdir()
    server = serve("folder", "--allow-schema-change")
    assert server.request("/v2/health/ready")[0] == 503
    publish(models["linear"], "folder/my model/2/model.hrm")
    eventually(lambda: answers_as(server, models, "my%20model", "linear"))
    publish(models["trees"], "folder/my model/10/model.hrm")
    publish(models["pca"], "folder/my model/old/model.hrm")
    eventually(lambda: answers_as(server, models, "my%20model", "trees"))
    assert server.request("/v2/models/my%20model")[1]["versions"] == ["2", "10"]
    assert answers_as(server, models, "my%20model/versions/2", "linear")
    shutil.rmtree("folder/my model/10")
    eventually(lambda: answers_as(server, models, "my%20model", "linear"))


def test_a_replaced_file_is_not_answered_from_the_old_cache_and_a_broken_one_changes_nothing(serve, models):
    publish(models["linear"], "m.hrm")
    server = serve("m.hrm")
    assert answers_as(server, models, "m", "linear") and answers_as(server, models, "m", "linear")
    assert server.metrics()["headrace_cache_hits_total"] == 1
    Path("m.hrm").write_bytes(models["other"].read_bytes()[:-1])
    eventually(lambda: "stays as it was: m.hrm is damaged" in server.log)
    Path("m.hrm").unlink()
    eventually(lambda: "cannot read m.hrm" in server.log)
    assert answers_as(server, models, "m", "linear") and server.metrics()["headrace_model_file_loaded"] == 0
    shutil.copy(models["other"], "m.hrm")
    eventually(lambda: server.log.count(" loaded ") == 2)
    assert answers_as(server, models, "m", "other") and not answers_as(server, models, "m", "linear")


def test_a_broken_version_leaves_the_earlier_one(serve, models):
    publish(models["linear"], "folder/m/1/model.hrm")
    publish(models.rows_file, "folder/m/2/model.hrm")
    server = serve("folder")
    assert answers_as(server, models, "m", "linear")
    index = server.request("/v2/repository/index", {})[1]
    assert [item["state"] for item in index] == ["READY", "UNAVAILABLE"] and "not a headrace" in index[1]["reason"]
    assert server.request("/v2/repository/index", {"ready": True})[1] == index[:1]


@pytest.mark.parametrize("protocol", ["binary", "grpc"])
def test_loading_and_unloading_stay_within_the_folder(serve, models, protocol):
    publish(models["linear"], "folder/m.hrm")
    publish(models["linear"], "outside.hrm")
    server = serve("folder", "--allow-load")
    with server.client(protocol) as client:
        client.unload_model("m")
        publish(models["mlp"], "folder/new.hrm")
        client.load_model("new")
        assert client.is_model_ready("new") and not client.is_model_ready("m")
        client.load_model("m")
        assert_same(server.infer(protocol, "m", models.rows), models.expected["linear"])
        for name in ("../outside", str(Path("outside").resolve()), "outside"):
            with pytest.raises(InferenceServerException, match=r"unknown model|no such route"):
                client.load_model(name)
        with pytest.raises(InferenceServerException, match="not supported"):
            client.load_model("m", config="{}", files={"file:1/model.hrm": b"x"})
    assert "web page" in server.refusal(403, "/v2/repository/models/m/unload", {}, {"Origin": "http://localhost"})


def test_two_files_of_one_name_are_refused(hr, models):
    publish(models["linear"], "a/linear.hrm")
    assert "are both version 1 of" in fails_to_serve(hr, 2, "a", models["linear"])


@pytest.mark.soak
def test_many_requests_with_reloads_and_bad_ones_get_the_right_answers_in_flat_memory(serve, models):
    total = soaked(100_000)
    publish(models["linear"], "folder/m.hrm")
    publish(models["trees"], "folder/t.hrm")
    server = serve("folder", "--cache-size", "32KiB")
    rows = records(models.rows)
    expected = {kind: records(models.expected[kind]) for kind in ("linear", "other", "trees")}
    requests = [
        (post(f"/predict/{name}", rows[first:end]), {kind: expected[kind][first:end] for kind in kinds})
        for first, end in ((row, row + 1 + row % 3) for row in range(297))
        for name, kinds in (("m", ["linear", "other"]), ("t", ["trees"]))
    ]
    for index, bad in zip(range(0, 594, 19), itertools.cycle([b"[{", b'[{"x": "one"}]', b"[" * 99, b"\0"])):
        requests[index] = post("/predict/m", bad), {}
    numbers, seen, sizes, has_ended = itertools.count(), collections.Counter(), [], threading.Event()

    def replace_the_model():
        for kind in itertools.cycle(["other", "linear", None]):
            if has_ended.wait(0.2):
                return
            publish(models[kind], "folder/m.hrm") if kind else Path("folder/m.hrm").write_bytes(b"broken")

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        # A short run goes on until a reload has happened under its load.
        while (number := next(numbers)) < total or not seen["other"]:
            request, answers = requests[number * 7 % len(requests) if number % 2 else number % 40]
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            body = json.loads(await reader.readexactly(int(head.split(b"Length: ")[1].split()[0])))
            assert head.split()[1] == (b"200" if answers else b"400"), body
            (kind,) = [kind for kind, answer in answers.items() if answer == body] if answers else ["bad"]
            seen[kind] += 1
            if (number + 1) % (total // 5) == 0:
                sizes.append(server.mib())
        writer.close()

    async def clients():
        await asyncio.wait_for(asyncio.gather(*(client() for _ in range(64))), 280)

    replacing = threading.Thread(target=replace_the_model)
    replacing.start()
    try:
        asyncio.run(clients())
    finally:
        has_ended.set()
        replacing.join()
    assert seen.total() >= total and set(seen) == {"linear", "other", "trees", "bad"}
    metrics = server.metrics()
    assert 0 < metrics["headrace_cache_hits_total"] < seen.total() == metrics["headrace_requests_total"]
    skip_memory_checks_if_sanitized()
    assert max(sizes) - sizes[0] < 4, sizes
