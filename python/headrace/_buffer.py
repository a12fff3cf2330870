"""The type of objects that expose their bytes, for annotations. Python 3.11 has none."""

import sys
from typing import Any, TypeAlias

if sys.version_info >= (3, 12):
    from collections.abc import Buffer
else:
    Buffer: TypeAlias = Any

__all__ = ["Buffer"]
