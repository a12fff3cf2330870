"""Draw the figures of the suite `auto`.

usage: chart.py DIR/loss-against-time.json docs/images/loss-against-time.svg
"""

import json
import sys
from pathlib import Path

from matplotlib import pyplot, ticker

OUR_COLOUR, PEER_COLOUR = "#2563eb", "#6b7280"
SECONDS_TICKS = (1, 2, 5, 10, 20, 50, 100, 200)


def main() -> None:
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "headrace", "font.size": 10})
    figure, axes = pyplot.subplots(figsize=(8, 4.2), layout="constrained")
    for name, points in json.loads(Path(sys.argv[1]).read_text()).items():
        is_ours = name.startswith("headrace")
        colour = OUR_COLOUR if is_ours else PEER_COLOUR
        axes.plot(*zip(*points, strict=True), marker="o", color=colour)
        label = {"xytext": (0, 8), "ha": "center"} if is_ours else {"xytext": (-8, -3), "ha": "right"}
        axes.annotate(name, points[-1 if is_ours else 0], textcoords="offset points", color=colour, **label)
    axes.set_xscale("log")
    axes.set_xticks(SECONDS_TICKS, map(str, SECONDS_TICKS))
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.set(xlabel="Seconds from Parquet files to a model (log scale)", ylabel="Test log loss (lower is better)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e5e7eb")
    figure.savefig(sys.argv[2], metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
