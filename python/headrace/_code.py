"""What a function's code reads from outside itself."""

import dis
import functools
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import NamedTuple

_LIBRARY_FOLDERS = tuple(
    os.path.join(folder, "") for folder in (sysconfig.get_path("stdlib"), os.path.dirname(__file__))
)
# The types that compiled packages share belong to modules without a file.
_BINDING_TOOLS = ("_cython_", "cython_runtime", "pybind11_builtins", "nanobind")
# These sets hold the instructions of every supported Python.
_READS = {
    "LOAD_GLOBAL",
    "LOAD_NAME",
    "LOAD_DEREF",
    "LOAD_CLASSDEREF",
    "LOAD_FROM_DICT_OR_GLOBALS",
    "LOAD_FROM_DICT_OR_DEREF",
}
_ATTRIBUTE_READS = {"LOAD_ATTR", "LOAD_METHOD"}
_CONSTANTS = {"LOAD_CONST", "LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT"}
_PLAIN_VALUES = _CONSTANTS | {"LOAD_FAST", "LOAD_FAST_BORROW", "LOAD_DEREF"}
_ADDING_METHODS = {"append", "appendleft", "extend", "add"}


class Uses(NamedTuple):
    variables: list[str]
    """The globals and enclosing variables whose values may reach the result."""
    only_added_to: set[str]
    """Those of them whose only use is as in `name.append(...)`."""
    names: list[str]
    """Every name, among them those of attributes, but for attributes that are only set or counted with."""
    imports: list[tuple[str, int, tuple[str, ...]]]
    """Each module that it imports, with its relative level and the names taken from it."""


def is_users(module_name: str | None, file: str | None = None) -> bool:
    """Whether code is the user's own, and not Python's or that of an installed package."""
    if module_name == "__main__" and file is None:
        return True  # Under `python -m cProfile script.py`, the module of that name is the profiler's.
    module = sys.modules.get(module_name or "")
    file = file or getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), None)
    if file is None:
        package = (module_name or "").partition(".")[0]
        return package == "__main__" or not (package in sys.stdlib_module_names or package.startswith(_BINDING_TOOLS))
    installed = not {"site-packages", "dist-packages"}.isdisjoint(file.split(os.sep))
    return not (installed or file.startswith((*_LIBRARY_FOLDERS, "<frozen")))


@functools.lru_cache(maxsize=1024)
def uses_of(code: CodeType) -> Uses:
    variables, collections, names, imports = set[str](), set[str](), set[str](), []
    for part in _with_nested(code):
        names.update(_texts_in(part.co_consts))
        steps = [step for step in dis.get_instructions(part) if step.opname != "EXTENDED_ARG"]
        for index, step in enumerate(steps):
            following = steps[index + 1 : index + 4]
            is_counted_attribute = step.opname == "LOAD_ATTR" and steps[index - 1].opname == "COPY"
            if step.opcode in dis.hasname and step.opname != "STORE_ATTR" and not is_counted_attribute:
                names.add(step.argval)
            if step.opname == "IMPORT_NAME":
                imports.append((step.argval, steps[index - 2].argval, steps[index - 1].argval or ()))
            elif step.opname not in _READS or _is_counted(step.argval, following):
                continue
            elif following[0].opname in _ATTRIBUTE_READS and following[0].argval in _ADDING_METHODS:
                collections.add(step.argval)
            else:
                variables.add(step.argval)
    return Uses(sorted(variables | collections), collections - variables, sorted(names), imports)


def _texts_in(constants: Iterable[object]) -> Iterator[str]:
    for value in constants:
        if isinstance(value, str):
            yield value
        elif isinstance(value, tuple | frozenset):
            yield from _texts_in(value)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for value in code.co_consts:
        if isinstance(value, CodeType):
            yield from _with_nested(value)


def _is_counted(name: str, following: list[dis.Instruction]) -> bool:
    """Whether it is loaded just for `name += 1`, `name["key"] += 1`, `name.n += 1` or `name[key] = x`."""
    kinds = [step.opname for step in following]
    is_constant = kinds[0] in _CONSTANTS
    if is_constant and kinds[1:2] == ["BINARY_OP"]:
        return (
            following[1].argrepr == "+=" and kinds[2] in ("STORE_GLOBAL", "STORE_DEREF") and following[2].argval == name
        )
    is_stored_in = kinds[0] in _PLAIN_VALUES and "STORE_SUBSCR" in kinds[1 : 2 + (kinds[1:2] == ["LOAD_ATTR"])]
    return is_stored_in or kinds[:2] == ["COPY", "LOAD_ATTR"] or (is_constant and kinds[1:] == ["COPY", "COPY"])
