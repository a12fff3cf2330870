"""Write a synthetic table of one text column and a 0/1 label, as DIR/train and DIR/test.parquet.

Each text has 5 to 55 words, drawn by Zipf's law from 200,000. Labels come from a linear model of the words.

    reviews.py DIR ROWS
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

WORDS = 200_000
FILE_ROWS = 250_000


def main(folder: Path, rows: int) -> None:
    random = np.random.default_rng(1)
    letters = random.integers(ord("a"), ord("z") + 1, (WORDS, 9), dtype=np.uint8)
    lengths = np.minimum(3 + np.log10(np.arange(WORDS) + 1).astype(int) + random.integers(0, 3, WORDS), 9)
    words = pa.array([row[:length].tobytes().decode() for row, length in zip(letters, lengths, strict=True)])
    effects = random.normal(0, 0.8, WORDS) * (random.random(WORDS) < 0.2)
    shares = np.cumsum(1 / np.arange(1, WORDS + 1))

    def write(path: Path) -> None:
        starts = np.concatenate([[0], np.cumsum(random.integers(5, 56, FILE_ROWS))])
        drawn = np.searchsorted(shares, random.random(starts[-1]) * shares[-1])
        margins = np.add.reduceat(effects[drawn], starts[:-1])
        texts = pc.binary_join(pa.ListArray.from_arrays(pa.array(starts, pa.int32()), words.take(drawn)), " ")
        labels = random.random(FILE_ROWS) < 1 / (1 + np.exp(-margins))
        pq.write_table(pa.table({"text": texts, "label": labels.astype(np.int8)}), path, row_group_size=FILE_ROWS // 2)

    (folder / "train").mkdir(parents=True, exist_ok=True)
    for part in range(rows // FILE_ROWS):
        write(folder / f"train/part-{part:04}.parquet")
    write(folder / "test.parquet")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
