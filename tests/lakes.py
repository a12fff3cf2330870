"""Tables that the makers of Delta Lake and Iceberg have written."""

import datetime

import deltalake
import numpy as np
import pyarrow as pa
from support import table


def sales(seed):
    rng = np.random.default_rng(seed)
    return table(200, seed).assign(
        id=np.arange(200) + 1000 * seed,
        region=rng.choice(np.array(["NA", "007", "a b/c=%", None]), 200),
        day=[datetime.date(2026, 1, day) for day in rng.integers(1, 3, 200)],
    )


def changed_delta_table(location, partition_by, **options):
    """A table that has been overwritten, deleted from, checkpointed, added to and deleted from again."""
    for seed, mode in enumerate(["error", "overwrite", "append"]):
        deltalake.write_deltalake(location, sales(seed), partition_by=partition_by, mode=mode, **options)
    written = deltalake.DeltaTable(location, **options)
    written.delete("count < 10")
    written.create_checkpoint()
    deltalake.write_deltalake(location, sales(3), partition_by=partition_by, mode="append", **options)
    deltalake.DeltaTable(location, **options).delete("count > 44")
    return deltalake.DeltaTable(location, **options)


def iceberg_table(folder):
    """A table that has been overwritten and added to."""
    from pyiceberg.catalog.sql import SqlCatalog

    folder.mkdir()
    catalog = SqlCatalog("tests", uri="sqlite:///:memory:", warehouse=f"file://{folder}")
    catalog.create_namespace("shop")
    parts = [pa.Table.from_pandas(table(300, seed)) for seed in range(3)]
    written = catalog.create_table("shop.sales", parts[0].schema)
    written.append(parts[0])
    written.overwrite(parts[1])
    written.append(parts[2])
    return written
