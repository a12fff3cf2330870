"""Keeps a wheel's libraries apart from those of the other packages in a Python process.

pyarrow, PyTorch and Python itself bring other versions of Arrow, protobuf, OpenSSL and libstdc++. Private file names,
which is what auditwheel gives, let both versions load. But the loader still binds a symbol to any library that was
loaded globally, and binds C++'s unique symbols across the whole process. So the symbols get private names too.
"""

import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bundle import LOADED_AT_RUN_TIME
from toolchain import dynamic_symbols, run_tool

LOOKED_UP_BY_NAME = {"PyInit__engine", "headrace_open_device"}
# auditwheel takes these versions for demands on the system, even where the wheel itself has the library. The loader
# only needs both sides to spell a version alike.
SYSTEM_LIKE_VERSION = re.compile(rb"\0(CXXABI|GCC|GLIBCXX|ZLIB)_[0-9][0-9.]*(?=\0)")


def private_symbols(libraries: list[Path], binaries: list[Path]) -> dict[str, str]:
    """Returns a short name for each symbol that `libraries` export, but those that `binaries` want from the system."""
    exported = {symbol.partition("@")[0] for symbol in dynamic_symbols(libraries, defined=True)}
    imported = (symbol.partition("@") for symbol in dynamic_symbols(binaries, defined=False))
    from_system = {name for name, _, version in imported if version.startswith("GLIBC_")}
    return {
        name: f"headrace.{index:x}" for index, name in enumerate(sorted(exported - from_system - LOOKED_UP_BY_NAME))
    }


def isolate(own: list[Path], bundled: list[Path]) -> None:
    """Renames the `bundled` libraries and their symbols, and makes headrace's `own` binaries use the new names."""
    # What is loaded by its name runs in the SQL worker, which is a process of its own.
    linked = [library for library in bundled if library.name not in LOADED_AT_RUN_TIME]
    file_names = {library.name: library.name.replace(".so", "-headrace.so", 1) for library in linked}
    replacements = [word for old, new in file_names.items() for word in ("--replace-needed", old, new)]
    symbols = private_symbols([*linked, *(path for path in own if ".so" in path.suffixes)], [*own, *bundled])

    def rename_in(binary: Path) -> None:
        with tempfile.NamedTemporaryFile("w") as table:
            present = dynamic_symbols([binary], defined=True) | dynamic_symbols([binary], defined=False)
            names = {symbol.partition("@")[0] for symbol in present} & symbols.keys()
            table.writelines(f"{name} {symbols[name]}\n" for name in names)
            table.flush()
            if names:
                run_tool("patchelf", "--rename-dynamic-symbols", table.name, binary)
        run_tool("patchelf", *replacements, binary)
        binary.write_bytes(SYSTEM_LIKE_VERSION.sub(lambda version: version[0].lower(), binary.read_bytes()))
        if binary in linked:
            run_tool("patchelf", "--set-soname", file_names[binary.name], binary)
            binary.rename(binary.with_name(file_names[binary.name]))

    with ThreadPoolExecutor() as pool:
        list(pool.map(rename_in, [*own, *bundled]))
