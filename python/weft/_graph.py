from collections.abc import Sequence
from typing import Any

import numpy as np

from weft import _native


class Graph(_native.Graph):
    """A graph under construction, for `weft.load` or `weft.convert`.

    Values are named, as in a JSON graph, and must be added before they are read. A failed call changes nothing.
    """

    __slots__ = ()

    def add_input(self, name: str, dtype: str, shape: Sequence[int | str | None]) -> None:
        """Each size is a number, a name, or None for any."""
        sizes = [-1 if size is None or isinstance(size, str) else size for size in shape]
        self._add_input(name, dtype, sizes, [size if isinstance(size, str) else "" for size in shape])

    def add_constant(self, name: str, value: Any) -> None:
        """Copies whatever numpy.asarray takes."""
        array = np.asarray(value)
        self._add_constant(name, array, "string" if array.dtype.kind in "OSUT" else array.dtype.name)

    def add_node(self, op: str, inputs: Sequence[str | None], outputs: Sequence[str], /, **attrs: Any) -> None:
        """`op` and its attributes are those of `weft ops`. None leaves out an optional input."""
        import json

        text = json.dumps(attrs, default=lambda value: value.name if isinstance(value, np.dtype) else value.tolist())
        self._add_node(op, [name or "" for name in inputs], outputs, text)

    def add_output(self, name: str) -> None:
        self._add_output(name)
