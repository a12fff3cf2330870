import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_array, csgraph
from support import save, save_parts, warnings

import headrace

ENDS = ["--source", "src", "--dest", "dst"]


def nodes(hr, data, measures, *options):
    hr.json("graph", data, *ENDS, "--compute", measures, "-o", "nodes.parquet", *options)
    return pd.read_parquet("nodes.parquet").set_index("node")


def edges(count=20_000, size=3000, seed=0):
    rng = np.random.default_rng(seed)
    ends = (size ** rng.random((2, count))).astype(int) - 1
    return pd.DataFrame({"src": ends[0], "dst": ends[1], "w": rng.random(count) + 0.01})


def test_the_email_graph_matches_networkx(hr, shared):
    wanted = pd.read_csv(shared / "graph/expected_nodes.csv", index_col="node").drop(columns="betweenness")
    found = nodes(hr, shared / "graph/edges.csv", "degree,pagerank,components,triangles,cores")
    pd.testing.assert_frame_equal(found, wanted, check_exact=False, rtol=1e-6, atol=0)


@pytest.mark.parametrize(("kind", "start"), [("directed", 1), ("undirected", 2)])
def test_ldbcs_answers(hr, shared, kind, start):
    wanted = pd.read_csv(shared / f"graph/ldbc/{kind}_expected.csv", index_col="node")
    path, options = shared / f"graph/ldbc/{kind}_edges.csv", ["--start", start, *(["--undirected"] * (start - 1))]
    found = nodes(hr, path, "bfs,communities,pagerank,components", "--iterations", 2, *options)
    assert list(found.bfs.fillna(-1)) == list(wanted.bfs.replace(2**63 - 1, -1))
    assert list(found.community) == list(wanted.cdlp) and list(found.component) == list(wanted.wcc)
    np.testing.assert_allclose(found.pagerank, wanted.pr, rtol=1e-9)
    np.testing.assert_allclose(
        nodes(hr, path, "paths", "--weight", "weight", *options).distance.fillna(np.inf), wanted.sssp
    )


@pytest.mark.parametrize("undirected", [False, True])
def test_weighted_measures_agree_with_scipy(hr, undirected):
    frame = edges().drop_duplicates(["src", "dst"])
    options = ["--weight", "w", "--start", 0, *(["--undirected"] * undirected)]
    found = nodes(hr, save_parts(frame, "parts", 3), "pagerank,components,triangles,bfs,paths", *options)
    src, dst = (found.index.get_indexer(frame[end]) for end in ("src", "dst"))
    matrix = coo_array((frame.w, (src, dst)), shape=(len(found), len(found))).tocsr()
    for name, counts_steps in (("bfs", True), ("distance", False)):
        wanted = csgraph.dijkstra(matrix, directed=not undirected, indices=0, unweighted=counts_steps)
        np.testing.assert_allclose(found[name].astype(float).fillna(np.inf), wanted)
    labels = csgraph.connected_components(matrix, directed=False)[1]
    assert list(found.component) == list(found.index.to_series().groupby(labels).transform("min"))

    weights = matrix.toarray()
    links = ((weights + weights.T > 0) & ~np.eye(len(found), dtype=bool)).astype(np.float32)
    assert list(found.triangles) == list((links @ links * links).sum(axis=1) / 2)
    if undirected:
        weights = weights + weights.T - np.diag(weights.diagonal())
    totals = weights.sum(axis=1, keepdims=True)
    steps = np.where(totals > 0, weights / np.maximum(totals, 1e-300), 1 / len(found))
    np.testing.assert_allclose(found.pagerank, 0.85 * found.pagerank @ steps + 0.15 / len(found), rtol=1e-6)


def test_communities_are_the_planted_groups(hr):
    rng = np.random.default_rng(0)
    group = rng.integers(0, 8, 6000)
    frame = pd.DataFrame({"src": group * 50 + rng.integers(0, 50, 6000), "dst": group * 50 + rng.integers(0, 50, 6000)})
    frame.loc[:80, "dst"] = rng.integers(0, 400, 81)
    found = nodes(hr, save(frame, "edges.csv"), "communities", "--undirected")
    assert found.community.nunique() == 8 and (found.groupby(found.index // 50).community.nunique() == 1).all()


def test_text_and_huge_ids_stay_as_they_are(hr):
    frame = edges(2000, 300)
    plain = nodes(hr, save(frame, "plain.csv"), "degree,pagerank")
    for spell in (lambda id: f"{id:05}", lambda id: f"user é{id}", lambda id: 2**62 + id):
        for ending in ("csv", "parquet"):
            found = nodes(hr, save(frame[["src", "dst"]].map(spell), f"edges.{ending}"), "degree,pagerank")
            np.testing.assert_allclose(found.loc[[spell(id) for id in plain.index]], plain, rtol=1e-9)


def test_threads_budget_and_cache_change_nothing(hr):
    folder = save_parts(edges(400_000, 50_000), "parts", 4)
    measures = "degree,pagerank,components,triangles,cores,communities"
    first = nodes(hr, folder, measures, "--weight", "w")
    for options in (["--threads", 1, "--no-cache", "--memory", "160MiB"], ["--threads", 3]):
        pd.testing.assert_frame_equal(nodes(hr, folder, measures, "--weight", "w", *options), first, check_exact=True)
    assert hr.json("graph", folder, *ENDS, "--weight", "w", "-o", "n.csv")["cache"]["files_built"] == 0
    for entry in hr.entries("blocks"):
        data = bytearray(entry.read_bytes())
        data[100] ^= 1
        entry.write_bytes(data)
    pd.testing.assert_frame_equal(nodes(hr, folder, measures, "--weight", "w"), first, check_exact=True)
    save(pd.DataFrame({"src": [10**6], "dst": [0], "w": [1.0]}), folder / "part-0004.parquet")
    assert nodes(hr, folder, "degree", "--weight", "w").out_degree[10**6] == 1


def test_nodes_that_do_not_fit_are_refused_with_a_budget_that_does(hr):
    path = save(pd.DataFrame({"src": np.arange(2_000_000), "dst": np.arange(2_000_000) + 2_000_000}), "edges.parquet")
    message = hr.fails(4, "graph", path, *ENDS, "-o", "nodes.parquet", "--memory", "160MiB")
    assert "a graph of about" in message
    enough = int(message.split("--memory ")[1].split("MiB")[0])
    assert hr.peak_mib("graph", path, *ENDS, "-o", "nodes.parquet", "--memory", f"{enough}MiB") < enough


def test_bad_edges_and_options_get_clear_answers(hr):
    path = save(pd.DataFrame({"src": ["a", "b", None], "dst": ["b", "c", "a"], "w": [1, -2, 1]}), "edges.csv")
    assert "skipped 1 row" in warnings(hr.json("graph", path, *ENDS, "-o", "n.csv"))["skipped_rows"]
    assert 'from "b" to "c"' in hr.fails(3, "graph", path, *ENDS, "-o", "n.csv", "--weight", "w")
    assert "--start" in hr.fails(2, "graph", path, *ENDS, "-o", "n.csv", "--compute", "bfs")
    assert '"z"' in hr.fails(2, "graph", path, *ENDS, "-o", "n.csv", "--compute", "bfs", "--start", "z")
    assert "pagerank" in hr.fails(2, "graph", path, *ENDS, "-o", "n.csv", "--compute", "pagernk")


def test_the_output_joins_into_training_and_python_gives_the_same(hr):
    frame = edges()
    found = nodes(hr, save(frame, "edges.csv"), "degree")
    users = pd.DataFrame({"user": found.index, "y": (found.in_degree > 4).astype(int)})
    query = "SELECT y, in_degree FROM data JOIN nodes ON user = node"
    trained = hr.train(save(users, "users.csv"), "--table", "nodes=nodes.parquet", "--sql", query, "--model", "trees")
    assert trained["metrics"]["auc"] > 0.99
    returned = headrace.graph(frame, source="src", dest="dst", compute=["degree"], no_cache=True)
    pd.testing.assert_frame_equal(returned.to_pandas().set_index("node"), found)


def test_a_condition_sees_the_ids_as_numbers(hr):
    data = save(pd.DataFrame({"src": [1, 3, 9, 10], "dst": [2, 2, 10, 11], "year": [9, 10, 11, 12]}), "edges.csv")
    assert list(nodes(hr, data, "degree", "--where", "src < dst").index) == [1, 2, 9, 10, 11]
    assert list(nodes(hr, data, "degree", "--where", "year > 10").index) == [9, 10, 11]


def test_an_id_is_the_same_with_a_point_and_a_zero(hr):
    data = save(pd.DataFrame({"src": [1, 2, 3, 3], "dst": [2, 3, 1, None]}), "edges.csv")
    assert nodes(hr, data, "components").component.to_dict() == {1: 1, 2: 1, 3: 1}
