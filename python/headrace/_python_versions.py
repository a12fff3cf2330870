"""What differs between the versions of Python that headrace runs on."""

import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

if sys.version_info >= (3, 12):
    from collections.abc import Buffer
else:
    Buffer: TypeAlias = Any

if sys.version_info >= (3, 14):  # Annotations are evaluated late, and may name what does not exist.
    import annotationlib

    def annotations_of(owner: Any) -> dict[str, Any]:
        return annotationlib.get_annotations(owner, format=annotationlib.Format.FORWARDREF)

    def signature_of(function: Callable[..., Any]) -> inspect.Signature:
        return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)

else:

    def annotations_of(owner: Any) -> dict[str, Any]:
        return inspect.get_annotations(owner)

    def signature_of(function: Callable[..., Any]) -> inspect.Signature:
        return inspect.signature(function)


__all__ = ["Buffer", "annotations_of", "signature_of"]
