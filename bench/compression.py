"""Measure what compressing a cache entry would save and cost, block-sized piece by piece, on one thread.

usage: compression.py ENTRY.blocks
"""

import sys
import time
from pathlib import Path

import pyarrow as pa

PIECE = 128 * 1024


def main() -> None:
    data = Path(sys.argv[1]).read_bytes()
    pieces = [data[start : start + PIECE] for start in range(0, len(data), PIECE)]
    for codec in (pa.Codec("lz4_raw"), pa.Codec("zstd", 1)):
        start = time.perf_counter()
        packed = [codec.compress(piece) for piece in pieces]
        middle = time.perf_counter()
        for piece, small in zip(pieces, packed, strict=True):
            codec.decompress(small, len(piece))
        end = time.perf_counter()
        share = sum(map(len, packed)) / len(data)
        packing, unpacking = len(data) / (middle - start) / 1e6, len(data) / (end - middle) / 1e6
        print(f"{codec.name}: {share:.0%} of the size, packs at {packing:.0f} MB/s, unpacks at {unpacking:.0f} MB/s")


if __name__ == "__main__":
    main()
