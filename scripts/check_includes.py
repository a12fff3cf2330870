"""Check that includes point only downwards through the layers, and that the core has no third-party header."""

import re
import sys
from pathlib import Path

# Lowest first. A folder may include itself and those before it.
CORE = [
    "headrace",
    "base",
    "runtime",
    "data",
    "compute",
    "store",
    "prep",
    "device",
    "exec",
    "learn",
    "model",
    "analyze",
    "batching",
]
LAYERS = [*CORE, "simd", "cuda", "io", "dnn", "trees", "sql", "export", "net", "report", "engine", "serve", "apps"]
THIRD_PARTY = re.compile(
    r"(arrow|parquet|hwy|CLI|nlohmann|fast_float|arrow-adbc|oneapi|xgboost|toml\+\+|boost|nghttp2|openssl|cub|nvtx3)/|simdjson|xxh|utf8proc|cuda_|cublas"
)
EXCEPTIONS = {
    ("src/base/hash.cc", "xxhash.h"),
    ("src/base/hash_avx2.cc", "xxhash.h"),
    ("src/base/unicode.cc", "utf8proc.h"),
}


def faults(root: Path) -> list[str]:
    found = []
    for path in sorted(
        p for top in ("include", "src", "apps", "python/binding") for p in (root / top).rglob("*") if p.is_file()
    ):
        name = path.relative_to(root)
        layer = "apps" if name.parts[0] in ("apps", "python") else name.parts[1]
        if layer not in LAYERS:
            found.append(f"{name}: {layer}/ is not a known layer")
            continue
        for header in re.findall(r'^#include ["<](.+)[">]', path.read_text(), re.MULTILINE):
            target = header.split("/")[0]
            if target in LAYERS and LAYERS.index(target) > LAYERS.index(layer):
                found.append(f"{name}: {layer}/ may not include {header}")
            if layer in CORE and THIRD_PARTY.match(header) and (str(name), header) not in EXCEPTIONS:
                found.append(f"{name}: the core may not include {header}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[1]))) or 0)
