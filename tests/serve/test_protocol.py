"""NVIDIA's own client, against `headrace predict`."""

import queue
import time

import grpc
import numpy as np
import pandas as pd
import pytest
import tritonclient.grpc
import tritonclient.http
from serving import PROTOCOLS, assert_same, frame_of, tensors
from support import save, table
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException

import headrace

KINDS = ["linear", "trees", "mlp", "kmeans", "pca"]


def as_json(protocol):
    return {"as_json": True} if protocol == "grpc" else {}


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_answers_as_predict_does(server, models, kind, protocol):
    assert_same(server.infer(protocol, kind, models.rows), models.expected[kind])


@pytest.mark.parametrize("kind", KINDS)
def test_a_row_has_one_prediction_in_the_program_python_and_the_server_alone_or_in_a_batch(server, models, kind):
    expected, model = models.expected[kind], headrace.load(models[kind])
    assert_same(server.predict(kind, models.rows), expected)
    for row in range(0, 300, 23):
        alone = models.rows[row : row + 1]
        assert_same(server.predict(kind, alone), expected[row : row + 1])
        assert_same(model.predict(alone).to_pandas(), expected[row : row + 1])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_types_order_case_and_extra_columns_do_not_matter(server, models, protocol):
    rows, expected = models.rows, models.expected["linear"]
    for kind in (float, str, np.float32, np.float16, np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint64):
        if kind is not np.float16 or protocol != "json":
            assert_same(server.infer(protocol, "linear", rows.astype({"count": kind})), expected)
    other = rows.assign(note="anything", count=rows["count"].astype(str) + ".0").rename(columns={"city": "City"})
    assert_same(server.infer(protocol, "linear", other.iloc[:, ::-1]), expected)


def test_an_unseen_category_is_unknown_and_moves_no_other_row(server, models):
    rows = pd.concat([models.rows[2:3]] * 3).assign(city=["Atlantis", "Lima", "El Dorado"])
    first, known, second = server.predict("linear", rows).probability
    assert first == second != known == server.predict("linear", rows[1:2]).probability[0]


def test_every_way_to_send_a_missing_value_is_the_same(server, models):
    row = {"x": 0.5, "count": 3, "city": None, "gappy": None}
    expected = server.predict("linear", [row])
    assert expected.probability[0] != server.predict("linear", [{**row, "gappy": 0, "city": "Lima"}]).probability[0]
    for missing in ("", "NA", float("nan")):
        assert_same(server.predict("linear", [{**row, "city": missing, "gappy": missing}]), expected)
    assert_same(server.predict("linear", [{"x": 0.5, "count": 3}, row])[:1], expected)


@pytest.mark.parametrize("protocol", ["binary", "grpc"])
def test_health_metadata_and_config(server, models, protocol):
    with server.client(protocol) as client:
        assert client.is_server_live() and client.is_server_ready()
        assert client.is_model_ready("trees") and client.is_model_ready("trees", "1")
        assert not client.is_model_ready("trees", "2") and not client.is_model_ready("forest")
        about = client.get_server_metadata(**as_json(protocol))
        metadata = client.get_model_metadata("trees", **as_json(protocol))
        config = client.get_model_config("trees", **as_json(protocol))
        index = client.get_model_repository_index(**as_json(protocol))
        with pytest.raises(InferenceServerException, match='unknown model "forest".*"trees"'):
            client.get_model_metadata("forest")
    assert about["version"] == headrace.__version__ and "binary_tensor_data" in about["extensions"]
    assert {tensor["name"]: tensor["datatype"] for tensor in metadata["inputs"] + metadata["outputs"]} == {
        **{"city": "BYTES", "count": "INT64", "gappy": "FP64", "x": "FP64"},
        **{"prediction": "BYTES", "probability": "FP64"},
    }
    assert metadata["versions"] == ["1"] and list(map(int, metadata["inputs"][0]["shape"])) == [-1, 1]
    config = config.get("config", config)
    assert [tensor["data_type"] for tensor in config["output"]] == ["TYPE_STRING", "TYPE_FP64"]
    assert config["parameters"]["digest"]["string_value"] == headrace.load(models["trees"]).digest
    assert config["response_cache"]["enable"] and config["instance_group"][0]["kind"] == "KIND_CPU"
    assert {"name": "trees", "version": "1", "state": "READY"}.items() <= (
        index["models"] if protocol == "grpc" else index
    )[-1].items()


@pytest.mark.parametrize("protocol", ["binary", "grpc"])
def test_statistics_and_metrics_count_what_happened(serve, models, protocol):
    server = serve(models["linear"])
    for rows in (models.rows[:5], models.rows[:5], models.rows[5:7]):
        server.infer(protocol, "linear", rows)
    with pytest.raises(InferenceServerException, match='lacks 1 input that the model needs: "x"'):
        server.infer(protocol, "linear", models.rows.drop(columns="x"))
    with server.client(protocol) as client:
        (stats,) = client.get_inference_statistics(**as_json(protocol))["model_stats"]
    counts = {name: int(tally["count"]) for name, tally in stats["inference_stats"].items()}
    assert counts == {"success": 3, "fail": 1, "queue": 3, "cache_hit": 1, "cache_miss": 2} | dict.fromkeys(
        ["compute_input", "compute_infer", "compute_output"], 2
    )
    assert (int(stats["inference_count"]), int(stats["execution_count"])) == (7, 2)
    assert [int(batch["batch_size"]) for batch in stats["batch_stats"]] == [2, 5]
    assert abs(int(stats["last_inference"]) / 1000 - time.time()) < 600
    metrics = server.metrics()
    wanted = {"requests_total": 4, "cache_hits_total": 1, "batch_rows_sum": 7, "refusals_total": 1}
    wanted |= {"request_seconds_count": 3, "queue_seconds_count": 2, "compute_seconds_count": 2}
    assert {name: metrics[f"headrace_{name}"] for name in wanted} == wanted
    assert 'headrace_batch_rows_bucket{model="linear",version="1",le="4"} 1\n' in server.request("/metrics")[1]


def test_chosen_outputs_ids_and_compression(server, models):
    expected = models.expected["linear"]
    for protocol, module in (("binary", tritonclient.http), ("grpc", tritonclient.grpc)):
        option = "compression_algorithm" if protocol == "grpc" else "request_compression_algorithm"
        for compression in ("gzip", "deflate"):
            with server.client(protocol) as client:
                outputs = [module.InferRequestedOutput("probability")]
                inputs = tensors(protocol, models.rows)
                result = client.infer("linear", inputs, outputs=outputs, request_id='a "b"', **{option: compression})
            assert result.as_numpy("prediction") is None
            assert result.get_response(**as_json(protocol))["id"] == 'a "b"'
            assert_same(frame_of(result, ["probability"]), expected[["probability"]])


def test_a_grpc_stream_goes_on_after_a_bad_request(server, models):
    answers = queue.SimpleQueue()
    with server.client("grpc") as client:
        client.start_stream(lambda result, error: answers.put(error or result))
        for rows in (models.rows[:2], models.rows.assign(x="one"), models.rows[2:9]):
            client.async_stream_infer("mlp", tensors("grpc", rows))
        first, bad, last = (answers.get(timeout=30) for _ in range(3))
    assert 'row 1, column "x": "one" is not a number' in str(bad)
    assert_same(
        pd.concat([frame_of(first, ["prediction"]), frame_of(last, ["prediction"])]), models.expected["mlp"][:9]
    )


def test_grpc_takes_typed_contents(server, models):
    request, rows = service_pb2.ModelInferRequest(model_name="linear"), models.rows.fillna({"city": ""})
    for name, datatype, field, cells in (
        ("x", "FP64", "fp64_contents", rows.x),
        ("gappy", "FP32", "fp32_contents", rows.gappy),
        ("count", "UINT8", "uint_contents", rows["count"]),
        ("city", "BYTES", "bytes_contents", rows.city.str.encode("utf-8")),
    ):
        request.inputs.add(name=name, datatype=datatype, shape=[300], contents={field: cells.tolist()})
    with grpc.insecure_channel(server.grpc_address) as channel:
        stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)
        result = tritonclient.grpc.InferResult(stub.ModelInfer(request))
        with pytest.raises(grpc.RpcError) as error:
            stub.SystemSharedMemoryStatus(service_pb2.SystemSharedMemoryStatusRequest())
    assert_same(frame_of(result, ["prediction", "probability"]), models.expected["linear"])
    assert error.value.code() == grpc.StatusCode.UNIMPLEMENTED


def test_times_words_lists_maps_structs_and_booleans_are_read_as_in_a_file(hr, serve):
    frame = table(3000)
    frame = frame.assign(
        when=pd.Timestamp("2026-01-01") + pd.to_timedelta(frame["count"] * 50 + frame.y * 7, "h"),
        words=np.where(frame.y == 1, "Very good, thanks", "so so") + " " + frame.city,
        tags=[["a", "b", "c"][: count % 4] for count in frame["count"]],
        vector=[[x, 0.5 - x] for x in frame.x],
        user=[{"id": f"u{count}", "age": count} for count in frame["count"]],
        flag=frame.x > 1,
        code=frame["count"] + 2**60,
        y=frame.y == 1,
    )
    hr.train(save(frame, "rows.parquet"), "--types", "words=text,code=string")
    frame = frame[:50].drop(columns="y")
    expected = hr.predict(save(frame, "new.parquet"), "--all-probabilities")
    server = serve("model.hrm", "--all-probabilities")
    frame = frame.assign(when=frame.when.astype(str))
    assert_same(server.predict("model", frame), expected)
    flat = frame.drop(columns="user").join(pd.json_normalize(frame.user.tolist()).add_prefix("user."))
    flat = flat.assign(
        **{name: flat[name].map(lambda cell: str(cell).replace("'", '"')) for name in ("tags", "vector")}
    )
    for protocol in PROTOCOLS:
        assert_same(server.infer(protocol, "model", flat), expected)


def test_text_follows_the_conventions_of_training(hr, serve):
    frame = table().assign(day=lambda rows: [f"{1 + count % 28:02}/02/2026" for count in rows["count"]])
    hr.train(save(frame.assign(day=pd.to_datetime(frame.day, dayfirst=True)), "rows.parquet"), "-o", "plain.hrm")
    hr.train(save(frame, "rows.csv"), "-o", "shown.hrm")
    hr.train("rows.csv", "--date-order", "dmy", "--null", "unknown", "-o", "told.hrm")
    server = serve("plain.hrm", "shown.hrm", "told.hrm")
    row = {"x": 1.5, "count": 1234, "city": "Oslo", "gappy": None, "day": "2026-02-03"}
    assert_same(server.predict("plain", [{**row, "x": "1,5", "count": "1,234.0"}]), server.predict("plain", [row]))
    assert "decimal mark or a thousands mark" in server.refusal(400, "/predict/plain", [{**row, "x": "1,234"}])
    assert "--date-order" in server.refusal(400, "/predict/plain", [{**row, "day": "03/02/2026"}])
    for day in ("16/02/2026", "02/16/2026", 1771200000, 1771200000000, 20260216):
        assert_same(
            server.predict("plain", [{**row, "day": day}]), server.predict("plain", [{**row, "day": "2026-02-16"}])
        )
    assert "impossible times" in server.refusal(400, "/predict/plain", [{**row, "day": 3}])
    as_in_training = {**row, "day": "03/02/2026", "count": "1,234"}
    assert_same(server.predict("shown", [as_in_training]), server.predict("shown", [row]))
    spelled = {**row, "day": "03/02/2026", "gappy": "unknown"}
    assert_same(server.predict("told", [spelled]), server.predict("told", [row]))


def test_categories_are_read_as_in_training(hr, serve):
    frame = table().assign(
        member=lambda rows: np.where(rows.x > 0, "Y", "N"), zip=lambda rows: "0213" + (rows["count"] % 4).astype(str)
    )
    hr.train(save(frame, "rows.csv"), "-o", "m.hrm")
    server, lenient = serve("m.hrm"), serve("m.hrm", "--allow-unknown")
    row = {"x": 1.5, "count": 12, "city": "Zürich", "gappy": None, "member": "Y", "zip": "02131"}
    for cells in ({"city": "ZU\u0308RICH"}, {"member": True}, {"member": 1}, {"zip": 2131}):
        assert_same(server.predict("m", [row | cells]), server.predict("m", [row]))
    for name, other_kind, unknown in (("city", 2, "Bern"), ("count", "many", None)):
        assert "--allow-unknown" in server.refusal(400, "/predict/m", [row | {name: other_kind}])
        assert_same(lenient.predict("m", [row | {name: other_kind}]), server.predict("m", [row | {name: unknown}]))


def test_a_vector_of_whole_numbers_is_still_a_vector(hr, serve):
    frame = table()
    hr.train(save(frame[["y"]].assign(vector=[[x, 0.5] for x in frame.x]), "rows.parquet"))
    (hr.folder / "whole.jsonl").write_text('{"vector": [2, 1]}\n')
    (hr.folder / "spelled.jsonl").write_text('{"vector": [2.0, 1.0]}\n')
    expected, server = hr.predict("spelled.jsonl"), serve("model.hrm")
    assert_same(hr.predict("whole.jsonl"), expected)
    assert_same(server.predict("model", [{"vector": [2, 1], "id": 10**30}]), expected)
    assert 'If "vectro" means "vector"' in server.refusal(400, "/predict/model", [{"vectro": [2, 1]}])


def test_libsvm_features_go_as_an_object(hr, serve):
    lines = [f"{y} 1:{x} {2 + count}:1\n" for y, x, count in table()[["y", "x", "count"]].itertuples(index=False)]
    (hr.folder / "rows.svm").write_text("".join(lines))
    (hr.folder / "new.svm").write_text("0 1:0.5 7:1\n")
    hr.train("rows.svm", target=None)
    assert_same(serve("model.hrm").predict("model", [{"features": {"1": 0.5, "7": 1}}]), hr.predict("new.svm"))


def test_one_record_or_none(server, models):
    row = {"x": 0.5, "count": 3, "city": "Oslo", "gappy": 1}
    assert server.request("/predict/linear", row)[1] == server.request("/predict/linear/versions/1", [row])[1][0]
    assert server.request("/predict/linear", []) == (200, [])
    assert len(server.infer("binary", "pca", models.rows[:0])) == 0
