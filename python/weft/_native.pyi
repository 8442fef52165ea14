from collections.abc import Mapping
from typing import Any

from weft import ValueInfo

VERSION: str

class DeviceArray:
    def __dlpack__(
        self, *, stream: int | None = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any: ...
    def __getitem__(self, key: Any) -> Any: ...
    def __getattr__(self, name: str) -> Any: ...
    @property
    def dtype(self) -> Any: ...
    @property
    def shape(self) -> tuple[int, ...]: ...

class Context:
    def run(
        self, inputs: Mapping[str, Any] | None = None, *, timeout: float | None = None, cuda_stream: int | None = None
    ) -> dict[str, Any]:
        """As `Model.run`. A linked input that is left out takes its state; outputs that are state are read-only.

        With a `cuda_stream` it returns while the GPU is at work; the next run, or `synchronize`, raises what goes wrong.
        """

    def synchronize(self) -> None: ...
    def link_state(self, output: str, input: str) -> None:
        """From now on each run's `output` is the next run's `input`. It starts as zeros unless you pass it."""

    def reset_state(self) -> None: ...
    def save_state(self) -> bytes:
        """The state, and the places of the random sequences, for any context of this model with the same links."""

    def restore_state(self, saved: bytes) -> None: ...
    def set_seed(self, seed: int) -> None:
        """Restarts the sequences of random ops."""

    def cancel(self) -> None:
        """From any thread: stops the run in progress at its next node."""

    def trim(self) -> None:
        """Gives back all memory but that of state."""

    @property
    def memory_in_use(self) -> int: ...

class Model:
    def run(
        self, inputs: Mapping[str, Any] | None = None, *, timeout: float | None = None, cuda_stream: int | None = None
    ) -> dict[str, Any]:
        """Runs on NumPy arrays or DLPack tensors, which are not copied, and returns NumPy arrays by output name.

        A sequence is a list of arrays, and an empty optional is None. `timeout` is in seconds.
        With a `cuda_stream`, the address of one or 0, the run takes its turn there and returns DeviceArrays.
        """

    def context(self) -> Context: ...
    @property
    def inputs(self) -> list[ValueInfo]: ...
    @property
    def outputs(self) -> list[ValueInfo]: ...
    @property
    def metadata(self) -> dict[str, str]: ...

def load(
    source: bytes,
    is_path: bool,
    threads: int,
    device: str,
    fetch: list[str],
    flags: int,
    memory_cap: int,
    streamed: list[str],
    time_axes: list[int],
    chunk: int,
    /,
) -> Model: ...
def load_plugin(path: bytes, /) -> None: ...
