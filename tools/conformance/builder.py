"""Builds a random ONNX graph node by node, computing each node's values with two peers as it goes."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

T = TypeVar("T")
Array = NDArray[Any]
MOST_ELEMENTS = 20_000
TOLERANCE = 1e-4


class Rejected(Exception):
    """The node is invalid, too large, or one on which the peers disagree."""


@dataclass(eq=False)
class Value:
    name: str
    array: Array

    @property
    def shape(self) -> list[int]:
        return list(self.array.shape)

    @property
    def rank(self) -> int:
        return int(self.array.ndim)


@dataclass
class Case:
    """A model, with every answer that counts as right."""

    model: Any
    inputs: dict[str, Array]
    answers: list[dict[str, Array]] = field(default_factory=list)


def agree(a: Array, b: Array) -> bool:
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    if a.dtype.kind != "f":
        return bool(np.array_equal(a, b))
    return bool(np.allclose(a, b, rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True))


def run_onnx_runtime(case: Case) -> list[Array]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(case.model.SerializeToString(), options, enable_fallback=False)
    return session.run(None, case.inputs)


def run_reference(case: Case) -> list[Array] | None:
    try:
        with np.errstate(all="ignore"):
            return [np.asarray(result) for result in ReferenceEvaluator(case.model).run(None, case.inputs)]
    except Exception:  # It lacks much, and says so in many ways.
        return None


class Builder:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.choice(7, 9, 10, 11, 12, 13, 14, 16, 17, 18, 19, 20, 21, 22, 23, 23)
        self.free_sizes = self.chance(0.5)
        self.nodes: list[Any] = []
        self.values: dict[str, Value] = {}
        self.constants: set[str] = set()
        self.unranked: set[str] = set()
        self.computed: list[Value] = []
        self.disputes: list[Case] = []

    def choice(self, *choices: T) -> T:
        return self.random.choice(choices)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def maybe(self, value: T) -> T | None:
        return value if self.chance(0.6) else None

    def integer(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def integers(self, count: int, low: int, high: int) -> list[int]:
        return [self.integer(low, high) for _ in range(count)]

    def axes(self, rank: int, count: int | None = None) -> list[int]:
        chosen = self.random.sample(range(rank), self.integer(1, rank) if count is None else count)
        return [axis - rank if self.opset >= 11 and self.chance(0.4) else axis for axis in chosen]

    def axis(self, rank: int) -> int:
        return self.axes(rank, 1)[0]

    def shape(self, rank: int | None = None) -> list[int]:
        sizes = (1, 1, 2, 2, 3, 3, 4, 5, 5, 7, 9, 17)
        return [0 if self.chance(0.01) else self.choice(*sizes) for _ in range(rank or self.integer(1, 4))]

    def given(self, array: Any, dtype: Any = None, constant: float = 0.7) -> Value:
        """A constant with this probability, else an input."""
        value = Value(f"v{len(self.values)}", np.array(array, dtype))
        self.values[value.name] = value
        if self.chance(constant):
            self.constants.add(value.name)
        return value

    def exact(
        self, shape: Sequence[int], dtype: Any = np.float32, low: float = -2, high: float = 2, constant: float = 0.3
    ) -> Value:
        """New values on a coarse grid, so with ties and no rounding: safe for ops that jump."""
        if np.prod(shape) > MOST_ELEMENTS:
            raise Rejected
        steps = 8 if np.dtype(dtype).kind == "f" else 1
        grid = self.numbers.integers(int(low * steps), int(high * steps), shape, endpoint=True)
        return self.given(grid / steps if steps > 1 else grid, dtype, constant)

    def weights(self, *shape: int) -> Value:
        return self.exact(shape, low=-0.5, high=0.5, constant=0.85)

    def tensor(self, rank: int | None = None) -> Value:
        """A float32 value: an earlier result if one suits."""
        suitable = [
            value
            for value in self.computed
            if value.array.dtype == np.float32
            and (value.rank == rank if rank else 0 < value.rank < 6)
            and bool(np.all(np.abs(value.array) < 20))
        ]
        if suitable and self.chance(0.8):
            return self.choice(*suitable[-2:])
        value = self.exact(self.shape(rank), constant=0)
        if self.chance(0.1):
            self.unranked.add(value.name)
        return value

    def op(self, op_type: str, *inputs: Value | None, **parameters: Any) -> list[Value]:
        """Adds a node with so many `outputs`, by default one.

        Each other parameter becomes an attribute or an input, as this opset has it, or else is dropped.
        """
        if not onnx.defs.has(op_type, self.opset):
            raise Rejected
        schema = onnx.defs.get_schema(op_type, self.opset)
        names = [value.name if value else "" for value in inputs]
        for formal in schema.inputs[len(inputs) :]:
            parameter = parameters.get(formal.name)
            if parameter is not None and not isinstance(parameter, Value):
                floats = np.asarray(parameter).dtype.kind == "f" and np.size(parameter) > 0
                parameter = self.given(parameter, np.float32 if floats else np.int64)
            names.append(parameter.name if parameter else "")
        while names and not names[-1]:
            names.pop()
        attributes = {key: value for key, value in parameters.items() if key in schema.attributes and value != []}
        results = [f"v{len(self.values) + i}" for i in range(parameters.get("outputs", 1))]
        node = helper.make_node(op_type, names, results, **attributes)
        values = [Value(name, array) for name, array in zip(results, self._evaluate(node), strict=True)]
        self.values.update((value.name, value) for value in values)
        self.computed += values
        self.nodes.append(node)
        return values

    def finish(self) -> Case:
        read = {name for node in self.nodes for name in node.input}
        outputs = [value for value in self.computed if value.name not in read or self.chance(0.25)]
        case = self._case(self.nodes, [value.name for value in outputs])
        case.answers = [{value.name: value.array for value in outputs}]
        return case

    def _evaluate(self, node: Any) -> list[Array]:
        case = self._case([node], list(node.output))
        try:
            first = run_onnx_runtime(case)
        except Exception as error:  # Its exceptions share no narrower base.
            raise Rejected from error
        if any(array.size > MOST_ELEMENTS for array in first):
            raise Rejected
        second = run_reference(case)
        if second is None or (len(first) == len(second) and all(map(agree, first, second))):
            return first
        case.answers = [dict(zip(node.output, answer, strict=False)) for answer in (first, second)]
        self.disputes.append(case)
        raise Rejected

    def _case(self, nodes: list[Any], outputs: list[str]) -> Case:
        made = {name for node in nodes for name in node.output}
        read = sorted({name for node in nodes for name in node.input if name} - made)
        inputs = {name: self.values[name].array for name in read if name not in self.constants}
        graph = helper.make_graph(
            nodes,
            "random",
            [self._declare(name, array) for name, array in inputs.items()],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            [numpy_helper.from_array(self.values[name].array, name) for name in read if name in self.constants],
        )
        return Case(
            helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", self.opset)]), inputs
        )

    def _declare(self, name: str, array: Array) -> Any:
        shape = [None if self.free_sizes and array.ndim > 1 else size for size in array.shape]
        dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
        return helper.make_tensor_value_info(name, dtype, None if name in self.unranked else shape)
