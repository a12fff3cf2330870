"""The suite for the default model: loss against time beside the peers on the click log, and the cost of folds."""

import json

from measuring import Measure, Recorder
from trees import generated, lightgbm

# For each effort: by how much it must beat LightGBM's loss, and the most of LightGBM's time that it may take.
EFFORTS = {"quick": (0, 0.1), "standard": (0.0015, 1 / 3)}


def suite(bench: Recorder) -> None:
    """Also writes the points of chart.py to loss-against-time.json."""
    folder = generated(bench, "clicks")
    data, test = folder / "train", folder / "test.parquet"

    def cold(name: str, *options: str) -> Measure:
        return bench.train(name, data, bench.clear_cache, ("--split", "0", *options), test=test)

    peer = lightgbm(bench, "clicks")
    efforts = {effort: cold(f"auto, {effort}", "--effort", effort) for effort in EFFORTS}
    for effort, (margin, share) in EFFORTS.items():
        ours = efforts[effort]
        assert ours.log_loss is not None and peer.log_loss is not None
        bench.targets += [
            (f"auto, {effort}: loss below LightGBM's", peer.log_loss - ours.log_loss, ">=", margin),
            (f"auto, {effort}: share of LightGBM's time", ours.seconds / peer.seconds, "<=", share),
        ]
    warm = bench.train("auto, quick, warm", data, options=("--effort", "quick"), test=test)
    options = ("--effort", "quick", "--folds", "5")
    folded = bench.train("The same with five folds", data, options=options, test=test, is_slow=True)
    bench.targets.append(("Five folds, in warm runs", folded.seconds / warm.seconds - 1, "<=", 5))

    converting = bench.peer("vw-text", data, folder=folder)
    vw = bench.peer("vw-cold", folder / "peers/train.vw", folder=folder)
    runs = {
        "headrace auto": list(efforts.values()),
        "headrace trees": [cold("trees, 40 rounds", "--model", "trees", "--epochs", "40")],
        "headrace linear": [cold("linear, one pass", "--model", "linear", "--epochs", "1")],
        "Vowpal Wabbit": [Measure(converting.seconds + vw.seconds, vw.peak_mib, vw.log_loss)],
        "scikit-learn": [bench.peer("sklearn", data, folder=folder)],
    }
    points = {name: [(run.seconds, run.log_loss) for run in measures] for name, measures in runs.items()}
    (bench.data / "loss-against-time.json").write_text(json.dumps({**points, "LightGBM": peer.report}))
