"""Delta, Iceberg and Hudi tables, whose folders keep files that have been replaced."""

import datetime
import json
from pathlib import Path

import deltalake
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from lakes import changed_delta_table, iceberg_table
from querying import frame_of
from support import save, table


def by_id(frame):
    return frame.sort_values("id", ignore_index=True)[sorted(frame.columns)]


@pytest.mark.parametrize("partition_by", [None, ["region", "day"]])
@pytest.mark.parametrize("keeps_early_commits", [True, False])
def test_a_delta_table_gives_its_live_rows(hr, partition_by, keeps_early_commits):
    wanted = changed_delta_table("t", partition_by).to_pyarrow_dataset().to_table().to_pandas()
    for early in sorted(Path("t/_delta_log").glob("*.json"))[: 0 if keeps_early_commits else 3]:
        early.unlink()
    everything = list(Path("t").rglob("part-*.parquet"))
    assert sum(pq.read_metadata(path).num_rows for path in everything) > 2 * len(wanted)
    Path("link").symlink_to("t")
    for places in (["t"], ["link/"], ["t/**/*.parquet"], everything):
        pd.testing.assert_frame_equal(by_id(frame_of(hr, "FROM data", *places)), by_id(wanted))
    assert hr.json("describe", "t", "--where", "region = 'NA'")["rows"] == (wanted.region == "NA").sum()
    if partition_by:
        for place in ("t/region=NA", "t/region=NA/*/*", "t/*=NA"):
            assert hr.json("describe", place)["rows"] == (wanted.region == "NA").sum()
    assert "no part of its latest" in hr.fails(3, "sql", "SELECT count(*) FROM read_parquet('t/**/part-*.parquet')")
    live = {Path(path).name for path in deltalake.DeltaTable("t").file_uris()}
    replaced = next(path for path in everything if path.name not in live)
    assert "no part of its latest version" in hr.fails(3, "describe", replaced)


def test_a_new_commit_costs_only_its_files(hr):
    for seed in range(3):
        deltalake.write_deltalake("t", table(300, seed).assign(day=seed), partition_by="day", mode="append")
        cache = hr.train("t")["cache"]
        assert (cache["files_built"], cache["files_reused"]) == (1, seed)
    deltalake.DeltaTable("t").delete("day = 1")
    result = hr.train("t")
    assert (result["cache"]["files_built"], result["rows"]["train"] + result["rows"]["test"]) == (0, 600)


def test_a_checkpoint_in_parts_counts_only_if_it_is_whole(hr):
    wanted = len(changed_delta_table("t", None).to_pyarrow_dataset().to_table().to_pandas())
    (whole,) = Path("t/_delta_log").glob("*.checkpoint.parquet")
    actions = pq.read_table(whole)
    whole.unlink()
    for part, piece in enumerate((actions[:2], actions[2:]), 1):
        pq.write_table(piece, whole.with_suffix(f".{part:010}.{2:010}.parquet"))
        assert hr.json("describe", "t")["rows"] == wanted
    Path(f"t/_delta_log/{0:020}.json").unlink()
    assert hr.json("describe", "t")["rows"] == wanted
    whole.with_suffix(f".{1:010}.{2:010}.parquet").unlink()
    assert "lacks version 0" in hr.fails(3, "describe", "t")


def protocol(*features):
    return {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features}}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda first: [protocol("deletionVectors", "columnMapping", "timestampNtz")], None),
        (lambda first: [protocol("variantType")], "variantType"),
        (lambda first: [{"protocol": {"minReaderVersion": 4}}], "reader version 4"),
        (
            lambda first: [
                {"add": first["add"] | {"deletionVector": {"storageType": "u", "pathOrInlineDv": "ab", "offset": 1}}},
                {"remove": {"path": first["add"]["path"]}},
            ],
            "deletionVectors",
        ),
        (
            lambda first: [
                protocol("columnMapping"),
                {"metaData": first["metaData"] | {"configuration": {"delta.columnMapping.mode": "name"}}},
            ],
            "columnMapping",
        ),
        (lambda first: [{"add": first["add"] | {"path": "../other.parquet"}}], "outside its folder"),
        (lambda first: [{"add": first["add"] | {"path": "gone.parquet"}}], "gone.parquet"),
        (lambda first: [{"add": 5}], "00001.json is damaged"),
    ],
)
def test_what_a_delta_log_asks_for_is_done_or_refused_by_name(hr, change, words):
    deltalake.write_deltalake("t", pa.table({"day": [datetime.date(2026, 1, 1)] * 5}))
    first = {}
    for line in Path(f"t/_delta_log/{0:020}.json").read_text().splitlines():
        first |= json.loads(line)
    Path(f"t/_delta_log/{1:020}.json").write_text("\n".join(map(json.dumps, change(first))))
    if words is None:
        assert hr.json("describe", "t")["rows"] == 5
    else:
        assert words in hr.fails(3, "describe", "t")


def test_iceberg_and_hudi_are_refused_however_they_are_reached(hr):
    root = Path(iceberg_table(Path("lake").absolute()).location().removeprefix("file://"))
    file = next(root.glob("data/*.parquet"))
    for place in ("lake", root, root / "data", root / "data/*.parquet", file, next(root.glob("metadata/*.json"))):
        assert "table.scan()" in hr.fails(3, "describe", place)
    save(table(5), "hudi/2026/01/a.parquet")
    Path("hudi/.hoodie").mkdir()
    for place in ("hudi", "hudi/2026", "hudi/**/*.parquet"):
        assert "hudi is a Hudi table" in hr.fails(3, "describe", place)


def test_other_data_below_a_delta_table_is_read_as_it_is(hr):
    deltalake.write_deltalake(".", table(7))
    assert hr.json("describe", save(table(5), "exports/a.parquet").parent)["rows"] == 5
    assert hr.json("describe", save(table(3), "lookup.csv"))["rows"] == 3
