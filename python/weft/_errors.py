"""Each is also the built-in exception that fits, so `except ValueError` and `except OSError` work."""


class Error(Exception):
    """Anything that Weft refuses or fails to do."""


class ArgumentError(Error, ValueError):
    """A wrong input, attribute or option."""


class ModelError(Error, ValueError):
    """A damaged file, a graph that makes no sense, or one that passes a limit."""


class UnsupportedError(Error, NotImplementedError):
    """A valid model that needs something which Weft lacks."""


class FileError(Error, OSError):
    """A file that cannot be read."""


class OutOfMemoryError(Error, MemoryError):
    """The memory cap, or the machine's memory, was reached."""


class CancelledError(Error):
    """The run was stopped by `Context.cancel`."""


class DeadlineError(Error, TimeoutError):
    """The run passed its `timeout`."""


class DeviceError(Error, RuntimeError):
    """A GPU is missing, or failed."""


# By weft_status.
BY_STATUS: dict[int, type[Error]] = {
    1: ArgumentError,
    2: ModelError,
    3: UnsupportedError,
    4: FileError,
    5: OutOfMemoryError,
    6: ModelError,
    7: CancelledError,
    8: DeadlineError,
    9: DeviceError,
    10: Error,
}
