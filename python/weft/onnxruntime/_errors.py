"""Weft's errors as the exceptions that ONNX Runtime raises, with Weft's own explanations."""

from collections.abc import Callable
from typing import NoReturn

import weft
from weft.onnxruntime.capi import onnxruntime_pybind11_state as raised

_CODES: dict[type[Exception], str] = {
    raised.Fail: "1 : FAIL",
    raised.InvalidArgument: "2 : INVALID_ARGUMENT",
    raised.NoSuchFile: "3 : NO_SUCHFILE",
    raised.InvalidProtobuf: "7 : INVALID_PROTOBUF",
    raised.NotImplemented: "9 : NOT_IMPLEMENTED",
    raised.InvalidGraph: "10 : INVALID_GRAPH",
    raised.EPFail: "11 : EP_FAIL",
}


def error(kind: type[Exception], message: object) -> Exception:
    return kind(f"[ONNXRuntimeError] : {_CODES[kind]} : {message}")


def unsupported(what: str, advice: str = "") -> Exception:
    return error(raised.NotImplemented, f"Weft, which stands in for ONNX Runtime, does not support {what}{advice}")


def refusal(name: str) -> Callable[..., NoReturn]:
    """Takes the place of a function, a method or a class that Weft lacks."""

    def refuse(*_: object, **__: object) -> NoReturn:
        raise unsupported(name)

    return refuse


def translated(failure: weft.Error) -> Exception:
    message = str(failure)
    in_node = "node '" in message
    kind: type[Exception] = raised.Fail
    if isinstance(failure, weft.FileError):
        kind = raised.NoSuchFile
    elif isinstance(failure, weft.UnsupportedError):
        kind = raised.NotImplemented
    elif isinstance(failure, weft.DeviceError):
        kind = raised.EPFail
    elif isinstance(failure, weft.ModelError):
        kind = raised.InvalidGraph if in_node or "the graph" in message else raised.InvalidProtobuf
    elif isinstance(failure, weft.ArgumentError) and (not in_node or "out of range" in message):
        kind = raised.InvalidArgument
    return error(kind, message)
