"""Models in other tools: MLflow, Triton, and ONNX Runtime for large or oddly spelled categories."""

import json
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from google.protobuf import text_format
from support import ROOT, save, save_parts, table
from tritonclient.grpc.model_config_pb2 import DataType, ModelConfig, ModelInstanceGroup

import headrace


def onnx_answers(path, frame, output="probability"):
    session = onnxruntime.InferenceSession(path)
    feed = {}
    for tensor in session.get_inputs():
        column = frame[tensor.name]
        cells = column.fillna("").to_numpy(object) if "string" in tensor.type else column.to_numpy(float)
        feed[tensor.name] = cells.reshape(-1, 1)
    return session.run([output], feed)[0][:, 0]


def assert_export_agrees(hr, frame):
    hr.json("export", "model.hrm", "-o", "m.onnx")
    expected = hr.predict(save(frame, "asked.parquet"), "--allow-unknown").probability
    np.testing.assert_allclose(onnx_answers("m.onnx", frame), expected, atol=1e-4)


def users(rows, values, seed=0):
    rng = np.random.default_rng(seed)
    user = rng.permutation(rows) % values
    return table(rows, seed).assign(user=user, y=(user % 3 == 0) ^ (rng.random(rows) < 0.1))


def as_text(frame):
    return frame.assign(user="User-" + frame.user.astype(str))


@pytest.mark.parametrize(
    ("model", "values"), [("linear", 100_000), ("trees", 6000), ("mlp", 6000), ("auto", 6000)], ids=str
)
def test_onnx_holds_a_large_vocabulary(hr, model, values):
    frame = as_text(users(4 * values, values))
    options = ["--effort", "quick"] if model == "auto" else ["--epochs", 3]
    hr.train(save_parts(frame, "parts", 3), "--model", model, *options)
    assert_export_agrees(hr, frame)


def test_onnx_holds_many_codes_and_long_texts(hr):
    frame = users(30_000, 6000).rename(columns={"user": "user_id"})
    frame["user_id"] = frame.user_id * 7 + 10**9
    frame["page"] = "https://example.com/" + "a/" * 60 + (frame.index % 2000).astype(str)
    hr.train(save(frame, "t.csv"), "--epochs", 2, "--types", "page=string")
    assert_export_agrees(hr, frame)


def test_listed_values_survive_updates_and_leave_out_rows_that_were_not_chosen(hr):
    frame = as_text(users(30_000, 6000))
    frame.loc[frame.city == "Oslo", "user"] = "private"
    hr.train(save(frame, "t.parquet"), "--epochs", 1, "--where", "city <> 'Oslo'")
    assert b"private" not in Path("model.hrm").read_bytes()
    new = as_text(users(2000, 500, seed=1)).assign(user=lambda rows: "new " + rows.user)
    assert hr.json("train", save(new, "new.parquet"), "--init", "model.hrm", "--split", 0)["replaced"]
    assert_export_agrees(hr, pd.concat([frame[frame.city != "Oslo"], new]))


def test_a_cluster_lists_the_same_values(hr, cluster):
    frame = as_text(users(30_000, 6000))
    headrace.train(save_parts(frame, "parts", 3), "y", epochs=1, client=cluster.client, output="model.hrm")
    assert_export_agrees(hr, frame)


def test_the_error_blames_only_the_column_with_too_many_values(hr):
    frame = as_text(users(500_000, 150_000)).assign(shop=lambda rows: "s" + (rows.index % 5000).astype(str))
    hr.train(save(frame, "t.parquet"), "--epochs", 1)
    assert "--drop user." in hr.fails(2, "export", "model.hrm", "-o", "m.onnx")


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_onnx_knows_every_spelling_that_training_saw(hr, ending):
    spellings = ["GOLD  ", "GOLD", "\tgold", "gOLD", "GoLd", "Caf\u00e9", "Cafe\u0301", "9", "12.0", "007", "  ", "x"]
    spellings += ["".join(c.upper() if mask >> i & 1 else c for i, c in enumerate("silver")) for mask in range(64)]
    rng = np.random.default_rng(0)
    index = np.r_[np.arange(len(spellings)), rng.integers(0, 12, 3000)]
    frame = pd.DataFrame({"c": np.array(spellings)[index], "y": rng.random(len(index)) < (index * 7 % 10) / 10})
    hr.train(save(frame, f"t.{ending}"), "--split", 0)
    assert_export_agrees(hr, pd.DataFrame({"c": [*spellings, "9.0", "12", "7", "7.0", "X", "unseen"]}))


def test_triton_parses_the_configuration_and_its_model_predicts(hr):
    frame = table().rename(columns={"count": 'odd "name"\\ é'})
    hr.train(save(frame, "t.parquet"), "-o", "my churn.hrm")
    Path("repository/other").mkdir(parents=True)
    hr.json("export", "my churn.hrm", "--format", "triton", "-o", "repository")
    result = hr.json("export", "my churn.hrm", "--format", "triton", "-o", "repository", "--gpus", "0,1")
    assert result["output"] == "repository/my_churn"
    assert sorted(path.name for path in Path("repository").iterdir()) == ["my_churn", "other"]
    config = text_format.Parse(Path("repository/my_churn/config.pbtxt").read_text(), ModelConfig())
    assert (config.name, config.backend) == ("my_churn", "onnxruntime") and config.max_batch_size > 1
    assert config.HasField("dynamic_batching") and config.response_cache.enable
    assert [(group.kind, list(group.gpus)) for group in config.instance_group] == [
        (ModelInstanceGroup.KIND_GPU, [0, 1])
    ]
    path = "repository/my_churn/1/model.onnx"
    session, types = (
        onnxruntime.InferenceSession(path),
        {"tensor(double)": "TYPE_FP64", "tensor(string)": "TYPE_STRING"},
    )
    for listed, tensors in ((config.input, session.get_inputs()), (config.output, session.get_outputs())):
        assert [(item.name, DataType.Name(item.data_type), list(item.dims)) for item in listed] == [
            (tensor.name, types[tensor.type], tensor.shape[1:]) for tensor in tensors
        ]
    expected = hr.predict("t.parquet", model="my churn.hrm").probability
    np.testing.assert_allclose(onnx_answers(path, frame), expected, atol=1e-5)


def test_triton_runs_on_the_cpu_by_default_and_no_file_of_another_is_lost(hr):
    hr.train(save(table(), "t.parquet"))
    command = ["export", "model.hrm", "--format", "triton", "-o", "new", "--name", "churn"]
    hr.json(*command)
    config = text_format.Parse(Path("new/churn/config.pbtxt").read_text(), ModelConfig())
    assert config.instance_group[0].kind == ModelInstanceGroup.KIND_CPU
    Path("new/churn/config.pbtxt").write_text(Path("new/churn/config.pbtxt").read_text() + "# mine\n")
    assert "has been edited" in hr.fails(2, *command)
    Path("new/churn/labels.txt").write_text("mine")
    assert "labels.txt" in hr.fails(2, *command)
    assert "--name" in hr.fails(2, *command[:-1], "../up")
    assert "for Triton" in hr.fails(2, "export", "model.hrm", "-o", "m.onnx", "--gpus", 0)


def test_mlflow_gives_a_logged_model_back_in_a_new_process(hr):
    frame = table().assign(at=pd.date_range("2026-01-01", periods=2000, freq="h", tz="Europe/Oslo"))
    frame = frame.rename(columns={"y": "churned"}).astype({"city": "category"})
    frame["user"] = [{"age": row % 50} for row in range(2000)]
    save(frame, "sales/t.parquet")
    env = {"MLFLOW_TRACKING_URI": f"sqlite:///{hr.folder}/mlflow.db", "MLFLOW_DISABLE_TELEMETRY": "true"}
    example = re.findall(r"```python\n(.*?)```", (ROOT / "docs/production.md").read_text(), re.DOTALL)[0]
    start = "import pandas as pd\nframe = pd.read_parquet('sales/t.parquet')\n"
    uri = hr.python(start + example + "model.save('model.hrm')\nprint(logged.model_uri)", env=env).splitlines()[-1]
    script = """
        import json, sys, mlflow, pandas as pd
        loaded = mlflow.pyfunc.load_model(sys.argv[1])
        frame = pd.read_parquet("sales/t.parquet")
        loaded.predict(frame.assign(count=frame["count"].where(frame.index > 5))).to_parquet("answers.parquet")
        run = mlflow.get_run(loaded.metadata.run_id)
        signature = loaded.metadata.signature
        report = mlflow.artifacts.load_text(run.info.artifact_uri + "/churn/report.html")
        names = [signature.inputs.input_names(), signature.outputs.input_names()]
        print(json.dumps([run.data.params, run.data.metrics, names, "Learning curve" in report]))
    """
    params, metrics, names, has_report = json.loads(hr.python(script, uri, env=env).splitlines()[-1])
    expected = hr.predict(save(frame.assign(count=frame["count"].where(frame.index > 5)), "gaps.parquet"))
    pd.testing.assert_frame_equal(pd.read_parquet("answers.parquet"), expected)
    about = hr.json("inspect", "model.hrm")
    assert (params["digest"], params["target"], metrics) == (about["model"]["digest"], "churned", about["metrics"])
    assert (
        names == [["at", "city", "count", "gappy", "user.age", "x", "user"], ["prediction", "probability"]]
        and has_report
    )
