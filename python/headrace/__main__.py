"""The program, in the Python that it needs for --scheduler."""

import os
import sys

from . import _engine
from ._request import connect


def main() -> None:
    status = _engine.main([b"headrace", *map(os.fsencode, sys.argv[1:])], connect)
    sys.exit(status)


if __name__ == "__main__":
    main()
