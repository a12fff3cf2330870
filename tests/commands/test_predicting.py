import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import save, save_parts, table, warnings, with_users


def test_an_unseen_category_is_unknown_and_moves_no_other_row(hr):
    frame = with_users(table(60_000), 10**6)
    hr.train(save(frame, "train.parquet"), "--epochs", 1)
    new = frame.head(100)
    before = hr.predict(save(new, "new.csv")).probability
    strangers = pd.concat(
        [new.head(1).assign(city="Atlantis"), new.head(1).assign(city="Mu"), new.head(1).assign(user="nobody")]
    )
    after = hr.predict(save(pd.concat([strangers, new]), "more.csv")).probability
    assert after[0] == after[1]
    assert 0 < after[2] < 1
    assert list(after[3:]) == list(before)


@pytest.mark.parametrize("types", [[], ["--types", "count=string"]])
def test_types_order_and_extra_columns_do_not_matter(hr, types):
    frame = table()
    hr.train(save(frame, "train.parquet"), *types)
    wanted = hr.predict("train.parquet")
    for ending in ("csv", "parquet"):
        for kind in (float, str):
            other = frame.astype({"count": kind}).assign(extra="x").drop(columns="y").iloc[:, ::-1]
            assert hr.predict(save(other, f"other.{ending}")).equals(wanted)
    assert hr.predict(save(frame.rename(columns=str.upper), "upper.csv")).equals(wanted)
    assert hr.predict(save(frame[77:78], "alone.csv")).probability[0] == wanted.probability[77]


@pytest.mark.parametrize("output", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet"])
def test_rows_come_out_in_input_order(hr, output):
    frame = table(60_000).assign(id=np.arange(60_000) + 2**62)
    hr.train(save(frame.head(1000), "train.csv"), "--drop", "id")
    result = hr.json(
        "predict", "model.hrm", save_parts(frame, "data", 9), "--keep", "id,city", "-o", output, "--threads", 4
    )
    out = (
        pd.read_parquet(output)
        if output.endswith("parquet")
        else pd.read_csv(output, sep="\t" if "tsv" in output else ",")
    )
    assert result["rows"]["predicted"] == 60_000
    assert list(out) == ["id", "city", "prediction", "probability"]
    assert out[["id", "city"]].equals(frame[["id", "city"]])


def test_without_an_output_rows_go_to_standard_output(hr):
    hr.train(save(table(), "data.csv"))
    assert len(pd.read_csv(io.StringIO(hr.run("predict", "model.hrm", "data.csv").stdout))) == 2000
    assert hr.run("predict", "model.hrm", save(table().head(0), "none.csv")).stdout == "prediction,probability\n"


def test_kept_text_gets_a_type_only_if_every_cell_survives_it(hr):
    frame = table(90_000).assign(id=np.arange(90_000), late=["1"] * 89_999 + ["007"], half=["1"] * 89_999 + ["2.5"])
    hr.train(save(table(), "train.csv"))
    out = hr.predict(save(frame, "data.csv"), "--keep", "id,late,half")
    assert (out.id.iloc[-1], out.late.iloc[-1], out.half.iloc[-1]) == (89_999, "007", 2.5)


def test_formulas_are_escaped_in_csv_alone(hr):
    notes = ["=1+1", "+cmd|x", "@SUM(A1)", "-2+3", "\tx", "-5", "+1.5e3", "plain", 'a,"b"\nc']
    hr.train(save(table(), "train.csv"))
    data = save(table(len(notes)).assign(note=notes), "data.parquet")
    result = hr.json("predict", "model.hrm", data, "--keep", "note", "-o", "out.csv")
    assert list(pd.read_csv("out.csv").note) == ["'" + note for note in notes[:5]] + notes[5:]
    assert "--raw-csv" in warnings(result)["formula_escaped"]
    assert not hr.json("predict", "model.hrm", data, "--keep", "note", "-o", "out.csv", "--raw-csv")["warnings"]
    assert list(pd.read_csv("out.csv").note) == list(hr.predict(data, "--keep", "note").note) == notes


def test_kept_columns_keep_their_arrow_types(hr):
    hr.train(save(table(), "train.csv"))
    extra = {
        "at": pa.array([1, None], pa.timestamp("us", "UTC")),
        "small": pa.array([1, 2], pa.uint8()),
        "tags": pa.array([["a"], []]),
    }
    data = pa.Table.from_pandas(table(2))
    for name, column in extra.items():
        data = data.append_column(name, column)
    pq.write_table(data, "data.parquet")
    hr.predict("data.parquet", "--keep", ",".join(extra))
    assert (
        pq.read_table("predictions.parquet")
        .select(list(extra))
        .equals(pq.read_table("data.parquet").select(list(extra)))
    )
