"""The suite for the default model: against LightGBM on the click log, and the cost of folds."""

import sys

from measuring import HERE, Measure, Recorder, preload, run_process
from trees import generated

# For each effort: by how much it must beat the peer's loss, and the most of the peer's time that it may take.
EFFORTS = {"quick": (0, 0.1), "standard": (0.0015, 1 / 3)}


def suite(bench: Recorder) -> None:
    folder = generated(bench, "clicks")
    data, test = folder / "train", folder / "test.parquet"
    preload(folder)
    figures = run_process(sys.executable, HERE / "tree_peers.py", "train", folder).report
    peer = bench.record("LightGBM, 100 rounds", Measure(**figures))
    for effort, (margin, share) in EFFORTS.items():
        ours = bench.train(f"auto, {effort}", data, bench.clear_cache, ("--split", "0", "--effort", effort), test=test)
        assert ours.log_loss is not None
        bench.targets += [
            (f"auto, {effort}: loss below LightGBM's", figures["log_loss"] - ours.log_loss, ">=", margin),
            (f"auto, {effort}: share of LightGBM's time", ours.seconds / peer.seconds, "<=", share),
        ]
    warm = bench.train("auto, quick, warm", data, options=("--effort", "quick"), test=test)
    options = ("--effort", "quick", "--folds", "5")
    folded = bench.train("The same with five folds", data, options=options, test=test, is_slow=True)
    bench.targets.append(("Five folds, in warm runs", folded.seconds / warm.seconds - 1, "<=", 5))
