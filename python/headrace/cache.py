"""Look into the cache, or shrink it. It is the one that the program uses."""

from typing import Any, Unpack

from . import _options
from ._commands import report
from ._options import Data
from ._request import documented
from ._result import Result

__all__ = ["clear", "ls", "prune", "stats", "verify", "why"]


@documented("cache ls")
def ls(**options: Unpack[_options.Resources]) -> Result:
    """Lists the entries."""
    return report("cache ls", options)


@documented("cache stats")
def stats(**options: Unpack[_options.Resources]) -> Result:
    """The size of each kind of entry."""
    return report("cache stats", options)


@documented("cache why")
def why(data: Data, **options: Any) -> Result:
    """What a run on this data would rebuild, and why."""
    return report("cache why", {"DATA": data, **options})


@documented("cache verify")
def verify(**options: Unpack[_options.Resources]) -> Result:
    """Checks every checksum, and removes damaged entries."""
    return report("cache verify", options)


@documented("cache prune")
def prune(**options: Unpack[_options.Prune]) -> Result:
    """Removes old or less useful entries."""
    return report("cache prune", options)


@documented("cache clear")
def clear(**options: Unpack[_options.Resources]) -> Result:
    """Removes every entry that no running job holds."""
    return report("cache clear", options)
