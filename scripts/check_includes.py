"""Check every include against the declared graph of folders, and that learners and Linux stay in their own."""

import graphlib
import itertools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each folder may include, beside itself and FOUNDATION. A subfolder that is not listed counts as its parent.
FOUNDATION = ["headrace", "base", "runtime", "data"]
GRAPH = {
    "kernels": "",
    "kernels/simd": "kernels",
    "store": "",
    "values": "",
    "io": "kernels store values",
    "prep": "kernels",
    "gpu": "kernels prep",
    "gpu/cuda": "gpu",
    "scan": "gpu kernels prep store",
    "sql": "io scan store values",
    "loss": "gpu kernels prep",
    "gpu/session": "gpu kernels loss",
    "model": "loss prep",
    "metrics": "kernels loss",
    "migration": "model prep scan",
    "model/file": "migration model",
    "export": "model values",
    "train": "gpu gpu/session kernels loss metrics migration model model/file prep scan store",
    "learners": "train",
    "learners/*": "gpu kernels loss model scan train",
    "learners/trees": "kernels learners/linear loss model prep scan train",
    "learners/auto": "learners/linear learners/mlp learners/trees loss model scan train",
    "cluster": "gpu scan train",
    "analyze": "kernels prep scan",
    "report": "",
    "advise/verdict": "",
    "job": "advise/verdict analyze cluster gpu gpu/session io kernels loss metrics migration model "
    "model/file prep report scan sql store train values",
    "advise": "advise/verdict io job kernels sql train",
    "serve/net": "",
    "serve/batching": "model",
    "serve": "kernels model model/file serve/batching serve/net values",
    "commands": "analyze export io job prep report scan serve/net sql train values",
    "apps": "commands report serve sql",
    "python": "cluster commands job model report train",
}
# The libraries whose headers each folder may include. Those of the C++ standard and of the system are not listed.
LIBRARIES = {
    "base": "utf8proc xxh",
    "kernels/simd": "hwy",
    "values": "fast_float simdjson",
    "io": "archive arrow aws expat fast_float nlohmann orc parquet simdjson",
    "gpu/cuda": "cub cuda nvtx3",
    "sql": "arrow nlohmann parquet",
    "export": "onnx",
    "learners/trees": "nlohmann",
    "learners/pca": "Eigen",
    "report": "nlohmann",
    "job": "arrow",
    "advise": "arrow nlohmann",
    "serve/net": "boost openssl zlib",
    "serve": "google nghttp2 nlohmann openssl prometheus simdjson",
    "commands": "arrow nlohmann toml++",
    "apps": "CLI arrow",
    "python": "arrow nanobind",
}
ALL_LIBRARIES = {prefix for prefixes in LIBRARIES.values() for prefix in prefixes.split()}
# Where any learner may be named.
KNOWS_LEARNERS = ("src/learners/registry.cc", "src/migration/")
COMMON_WORDS = {"auto"}  # C++ and --device have it too, so it is no mention of the learner of that name.
# What Linux has and macOS lacks, as far as headrace has had a use for it.
SYSTEM_FOLDER = "src/runtime/os/"
LINUX_ONLY = re.compile(
    r'"/(proc|sys)/|<linux/|<(elf|link|malloc|sys/(epoll|eventfd|inotify|prctl|statfs|syscall|sysinfo|vfs))\.h>'
    r"|\b(accept4|fallocate|memfd_create|pipe2|posix_fadvise|renameat2|sched_[gs]etaffinity|st_[amc]tim|syscall"
    r"|MADV_HUGEPAGE|MAP_POPULATE|O_DIRECT|O_PATH|O_TMPFILE|POLLRDHUP|RUSAGE_THREAD|SOCK_CLOEXEC)\b(?!\")"
)
INCLUDE = re.compile(r'^#include (["<])(.+)[">]', re.MULTILINE)
# In that order: includes, comments, strings and identifiers.
TOKEN = re.compile(r"""^#include .*|//[^\n]*|/\*.*?\*/|'(?:\\.|[^'\\\n])'|"(?:\\.|[^"\\\n])*"|\w+""", re.MULTILINE)


def sources(root: Path) -> Iterator[Path]:
    for top in ("include", "src", "apps", "python/binding"):
        yield from sorted(path for path in (root / top).rglob("*") if path.suffix in (".h", ".cc", ".cu"))


def node_of(path: str) -> str:
    """The longest folder of the graph that a path below src/ lies in. Each learner is a node of its own."""
    folders = path.split("/")[:-1]
    if folders[:1] == ["learners"] or "/".join(folders[:2]) in GRAPH:
        return "/".join(folders[:2])
    return "".join(folders[:1])


def entry_of(node: str) -> str:
    """A learner that builds on another gets an entry of its own, which lists that one."""
    return "learners/*" if node.startswith("learners/") and node not in GRAPH else node


def may_include(node: str, target: str) -> bool:
    foundation = FOUNDATION[: FOUNDATION.index(node)] if node in FOUNDATION else FOUNDATION
    return target == node or target in foundation or target in GRAPH.get(entry_of(node), "").split()


def include_faults(name: str, text: str) -> Iterator[str]:
    top, _, rest = name.partition("/")
    node = node_of(rest) if top in ("include", "src") else top
    if entry_of(node) not in GRAPH and node not in FOUNDATION:
        yield f"{name}: {node}/ is not in the graph of {Path(__file__).name}"
    for bracket, header in INCLUDE.findall(text):
        is_ours = bracket == '"' and "/" in header and header.split("/")[0] not in ALL_LIBRARIES
        if is_ours and not may_include(node, node_of(header)):
            yield f"{name}: {node}/ may not include {header}"
        library = next((prefix for prefix in ALL_LIBRARIES if header.startswith(prefix)), None)
        if library and not is_ours and library not in LIBRARIES.get(node, "").split():
            yield f"{name}: {node}/ may not use {header}"


def names_in(token: str) -> set[str]:
    """The words of an identifier or an include, alone and in pairs, as in KMeans. Prose counts only after --model."""
    if token.startswith(("/", "'")):
        return set()
    if token.startswith('"') and " " in token and "|" not in token:
        return set(re.findall(r"--model (\w+)", token))
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", token)]
    return {*words, *(first + second for first, second in itertools.pairwise(words))}


def learner_faults(learners: list[str], name: str, text: str) -> Iterator[str]:
    if name.startswith(KNOWS_LEARNERS):
        return
    node = node_of(name.partition("/")[2])
    foreign = {learner for learner in learners if not may_include(node, f"learners/{learner}")}
    for token in TOKEN.finditer(text):
        for learner in sorted(names_in(token[0]) & foreign - COMMON_WORDS):
            line = text.count("\n", 0, token.start()) + 1
            yield f"{name}:{line}: {token[0]} names the learner {learner} outside its folder. Ask its Learner or Model."


def system_faults(name: str, text: str) -> Iterator[str]:
    if not name.startswith(SYSTEM_FOLDER):
        yield from (f"{name}: only {SYSTEM_FOLDER} may use {found[0]}" for found in LINUX_ONLY.finditer(text))


def faults(root: Path) -> Iterator[str]:
    graphlib.TopologicalSorter({node: targets.split() for node, targets in GRAPH.items()}).prepare()
    learners = sorted(folder.name for folder in root.glob("src/learners/*/"))
    for path in sources(root):
        name, text = str(path.relative_to(root)), path.read_text()
        yield from include_faults(name, text)
        yield from learner_faults(learners, name, text)
        yield from system_faults(name, text)


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[1]))) or 0)
