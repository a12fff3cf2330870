"""Write tables of awkward shapes to DIR/shapes, from the click log in DIR.

usage: shapes.py DIR
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def one_row_group(data: Path, out: Path) -> None:
    table = pq.read_table(data / "train")
    pq.write_table(table, out, row_group_size=len(table))


def one_csv(data: Path, out: Path) -> None:
    parts = sorted((data / "csv").glob("*.csv"))
    with out.open("wb") as joined:
        for index, part in enumerate(parts * 5):
            with part.open("rb") as stream:
                if index > 0:
                    stream.readline()
                shutil.copyfileobj(stream, joined)


def tiny_files(data: Path, out: Path) -> None:
    table = pq.read_table(data / "test.parquet")
    out.mkdir()
    for index in range(10_000):
        pq.write_table(table.slice(index * 50, 50), out / f"{index:05}.parquet")


def wide(data: Path, out: Path) -> None:
    values = np.random.default_rng(0).standard_normal((5000, 40_000), dtype=np.float32)
    columns = {f"x{i}": column for i, column in enumerate(values)}
    pq.write_table(pa.table({**columns, "label": values[:10].sum(axis=0) > 0}), out, use_dictionary=False)


def main() -> None:
    data = Path(sys.argv[1])
    (data / "shapes").mkdir(exist_ok=True)
    makers = {
        "10M-rows-in-one-group.parquet": one_row_group,
        "50M-rows-in-10-GB.csv": one_csv,
        "10000-files-of-50-rows": tiny_files,
        "5000-columns-40K-rows.parquet": wide,
    }
    for name, make in makers.items():
        if not (data / "shapes" / name).exists():
            make(data, data / name)
            (data / name).rename(data / "shapes" / name)


if __name__ == "__main__":
    main()
