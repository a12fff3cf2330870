"""Trims ICU's data, of which DuckDB needs only the time zones, calendars and collations."""

import struct
import tempfile
from pathlib import Path

from toolchain import dynamic_symbols, run_tool

# Converters, text segmentation, transliteration, spelled-out numbers, and the names of things in every language.
UNUSED_FOLDERS = {"brkitr", "curr", "lang", "rbnf", "region", "translit", "unit", "zone"}
UNUSED_ENDINGS = (".cnv", ".spp", ".cfu", "unames.icu")
ALIGNMENT = 16


def is_used(name: str) -> bool:
    """A name is such as icudt78l/coll/de.res."""
    return name.split("/")[1] not in UNUSED_FOLDERS and not name.endswith(UNUSED_ENDINGS)


# A package has a header, whose first two bytes are its size, and then a table: the number of items, and the offsets of
# each item's name and data from the table's start. See ICU's tools/toolutil/pkg_gencmn.cpp.
def read_package(package: bytes) -> tuple[bytes, dict[str, bytes]]:
    (header_size,) = struct.unpack_from("<H", package)
    header, body = package[:header_size], package[header_size:]
    (count,) = struct.unpack_from("<I", body)
    entries = list(struct.iter_unpack("<II", body[4 : 4 + 8 * count]))
    ends = [start for _, start in entries[1:]] + [len(body)]
    return header, {
        body[name : body.index(0, name)].decode(): body[start:end]
        for (name, start), end in zip(entries, ends, strict=True)
    }


def write_package(header: bytes, items: dict[str, bytes]) -> bytes:
    body = bytearray(struct.pack("<I", len(items)) + bytes(8 * len(items)))
    for index, name in enumerate(items):
        struct.pack_into("<I", body, 4 + 8 * index, len(body))
        body += name.encode() + b"\0"
    for index, data in enumerate(items.values()):
        body += bytes(-len(body) % ALIGNMENT)
        struct.pack_into("<I", body, 8 + 8 * index, len(body))
        body += data
    return header + body


def trim(library: Path) -> None:
    """Builds libicudata again, which holds nothing but one package."""
    [symbol] = [name for name in dynamic_symbols([library], defined=True) if name.startswith("icudt")]
    with tempfile.TemporaryDirectory() as scratch:
        package, source = Path(scratch, "package"), Path(scratch, "package.s")
        run_tool("objcopy", "--output-target=binary", "--only-section=.rodata", library, package)
        header, items = read_package(package.read_bytes())
        package.write_bytes(write_package(header, {name: data for name, data in items.items() if is_used(name)}))
        source.write_text(f'.section .rodata\n.balign {ALIGNMENT}\n.globl {symbol}\n{symbol}: .incbin "{package}"\n')
        options = f"-Wl,-soname,{library.name},-z,noexecstack"
        run_tool("gcc", "-shared", "-nostdlib", options, source, "-o", library)
