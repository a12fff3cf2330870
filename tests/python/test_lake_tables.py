"""Tables that Python objects stand for."""

from pathlib import Path

import deltalake
import numpy as np
import pandas as pd
import polars as pl
import pytest
from lakes import changed_delta_table, iceberg_table
from support import save, table

import headrace


def total_of(data):
    return headrace.sql("SELECT count(*) AS n, sum(count)::INT AS total FROM data", data).to_pylist()[0]


def expected(frame):
    return {"n": len(frame), "total": frame["count"].sum()}


def test_a_delta_table_gives_the_version_that_it_was_loaded_at(hr):
    latest = changed_delta_table("t", ["region"])
    for version in (latest, deltalake.DeltaTable("t", version=1)):
        assert total_of(version) == expected(version.to_pyarrow_dataset().to_table().to_pandas())
    assert total_of("t") == total_of(latest)


def test_an_iceberg_scan_gives_its_live_rows(hr):
    written = iceberg_table(Path("lake").absolute())
    live = pd.concat([table(300, 1), table(300, 2)])
    assert total_of(written) == total_of(written.scan()) == expected(live)
    assert total_of(written.scan(row_filter="count > 20", selected_fields=("count",))) == expected(
        live[live["count"] > 20]
    )
    assert total_of(written.scan(limit=7))["n"] == 7


def test_a_lazy_frame_is_streamed(hr):
    frame = table()
    lazy = pl.scan_parquet(save(frame, "t.parquet")).filter(pl.col("count") > 20)
    assert total_of(lazy) == expected(frame[frame["count"] > 20])


def test_polars_categoricals_reach_sql_and_outputs(hr):
    frame = pl.from_pandas(table()).cast({"city": pl.Categorical})
    assert headrace.sql("FROM data", frame.lazy())["city"].to_pylist() == frame["city"].to_list()
    headrace.train(frame, target="y", where="city <> 'Oslo'").predict(frame, keep="city", output="out.parquet")
    assert list(pd.read_parquet("out.parquet").city) == frame["city"].to_list()


@pytest.mark.filterwarnings("ignore::headrace.HeadraceWarning")
@pytest.mark.parametrize("levels", [["when"], ["city", "when"]])
def test_a_named_index_is_a_column(hr, levels):
    frame = table().assign(when=pd.date_range("2025-01-01", periods=2000, freq="h"))
    model = headrace.train(frame.set_index(levels), target="y")
    assert model.digest == headrace.train(frame, target="y").digest
    assert model.digest == headrace.train(frame.set_index(levels, drop=False), target="y").digest
    assert model.digest == headrace.train(frame.set_axis(np.arange(2000)[::-1]), target="y").digest
    assert model.predict(frame.set_index(levels)).equals(model.predict(frame))
