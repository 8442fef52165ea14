"""ONNX Runtime's exceptions, whose only common base is Exception. The package's other names are found here too."""

import sys
from typing import Any


class DeviceReset(Exception):
    pass


class EPFail(Exception):
    pass


class EngineError(Exception):
    pass


class Fail(Exception):
    pass


class InvalidArgument(Exception):
    pass


class InvalidGraph(Exception):
    pass


class InvalidProtobuf(Exception):
    pass


class ModelLoadCanceled(Exception):
    pass


class ModelLoaded(Exception):
    pass


class ModelRequiresCompilation(Exception):
    pass


class NoModel(Exception):
    pass


class NoSuchFile(Exception):
    pass


class NotFound(Exception):
    pass


class NotImplemented(Exception):
    pass


class RuntimeException(Exception):
    pass


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(sys.modules["weft.onnxruntime"], name)
