"""Keeps a wheel's libraries apart from those of the other packages in a Python process.

pyarrow, PyTorch and Python itself bring other versions of Arrow, protobuf, OpenSSL and libstdc++. Private file names,
which is what auditwheel gives, let both versions load. But the loader still binds a symbol to any library that was
loaded globally, and binds C++'s unique symbols across the whole process. So the symbols get private names too.

libgcc is the exception, because a process can have only one unwinder. glibc's own frames, such as pthread_once's, call
the system's, which aborts if another copy is unwinding them.
"""

import re
import tempfile
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bundle import LOADED_AT_RUN_TIME
from toolchain import dynamic_symbols, run_tool

LOOKED_UP_BY_NAME = {"PyInit__engine", "headrace_open_device"}
# auditwheel takes these versions for demands on the system, even where the wheel itself has the library. The loader
# only needs both sides to spell a version alike.
VERSION_FAMILIES = {
    "CXXABI": "libstdc++.so.6",
    "GLIBCXX": "libstdc++.so.6",
    "GCC": "libgcc_s.so.1",
    "ZLIB": "libz.so.1",
}
LIBGCC = VERSION_FAMILIES["GCC"]
NEWEST_SYSTEM_LIBGCC = 7  # In manylinux_2_28.


def needs_private_libgcc(binary: Path) -> bool:
    """A few libraries use arithmetic that an old system's libgcc lacks."""
    imported = dynamic_symbols([binary], defined=False)
    versions = (re.search(r"@GCC_(\d+)", symbol) for symbol in imported)
    is_too_new = any(int(version[1]) > NEWEST_SYSTEM_LIBGCC for version in versions if version)
    if is_too_new and any(symbol.startswith("_Unwind_") for symbol in imported):
        raise SystemExit(f"error: {binary.name} needs both the system's unwinder and a newer libgcc than the system's.")
    return is_too_new or binary.name == LIBGCC


def respell_versions(binary: Path, private_files: Collection[str]) -> None:
    families = "|".join(family for family, file in VERSION_FAMILIES.items() if file in private_files)
    version = re.compile(rf"\0({families})_[0-9][0-9.]*(?=\0)".encode())
    binary.write_bytes(version.sub(lambda found: found[0].lower(), binary.read_bytes()))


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
    symbols = private_symbols([*linked, *(path for path in own if ".so" in path.suffixes)], [*own, *bundled])
    [libgcc] = [library for library in bundled if library.name == LIBGCC]
    libgcc_symbols = {symbol.partition("@")[0] for symbol in dynamic_symbols([libgcc], defined=True)}

    def rename_in(binary: Path) -> None:
        private_files, private_names = set(file_names), set(symbols)
        if not needs_private_libgcc(binary):
            private_files.remove(LIBGCC)
            private_names -= libgcc_symbols
        with tempfile.NamedTemporaryFile("w") as table:
            present = dynamic_symbols([binary], defined=True) | dynamic_symbols([binary], defined=False)
            names = {symbol.partition("@")[0] for symbol in present} & private_names
            table.writelines(f"{name} {symbols[name]}\n" for name in names)
            table.flush()
            if names:
                run_tool("patchelf", "--rename-dynamic-symbols", table.name, binary)
        replacements = [word for old in sorted(private_files) for word in ("--replace-needed", old, file_names[old])]
        run_tool("patchelf", *replacements, binary)
        respell_versions(binary, private_files)
        if binary in linked:
            run_tool("patchelf", "--set-soname", file_names[binary.name], binary)
            binary.rename(binary.with_name(file_names[binary.name]))

    with ThreadPoolExecutor() as pool:
        list(pool.map(rename_in, [*own, *bundled]))
