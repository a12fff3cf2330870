"""The peers of describe and graph, and the graphs that they are run on. Each peer prints its seconds."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FILE_EDGES = 5_000_000


def make_graph(folder: Path, edges: int, nodes: int) -> None:
    """Both ends follow a power law with exponent 2.5 (Chung and Lu's model), and the ids are in no order."""
    rng = np.random.default_rng(1)
    folder.mkdir(parents=True)
    ids = [rng.permutation(nodes) for _ in range(2)]
    for part in range(edges // FILE_EDGES):
        src, dst = (each[(nodes * rng.random(FILE_EDGES) ** 3).astype(np.int64)] for each in ids)
        pq.write_table(pa.table({"src": src, "dst": dst}), folder / f"part-{part:03}.parquet")


def summarize(folder: Path) -> float:
    import duckdb

    database = duckdb.connect(config={"memory_limit": "512MiB"})
    start = time.perf_counter()
    database.sql(f"SUMMARIZE FROM '{folder}/*.parquet'").fetchall()
    return time.perf_counter() - start


def igraph(folder: Path) -> float:
    from igraph import Graph

    start = time.perf_counter()
    table = pq.read_table(folder)
    graph = Graph(edges=np.column_stack([table["src"], table["dst"]]), directed=True)
    nodes = {"pagerank": graph.pagerank(), "component": graph.connected_components("weak").membership}
    pq.write_table(pa.table(nodes), folder.with_suffix(".parquet"))
    return time.perf_counter() - start


if __name__ == "__main__":
    name, path, *sizes = sys.argv[1:]
    if name == "make-graph":
        make_graph(Path(path), *map(int, sizes))
    else:
        print(json.dumps({"summarize": summarize, "igraph": igraph}[name](Path(path))))
