import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from weft import KernelTime, ValueInfo

VERSION: str
_Path = str | os.PathLike[str]
_Stated = tuple[tuple[int | str | None, ...] | None, bool, str]

class DeviceArray:
    def __dlpack__(
        self, *, stream: int | None = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any: ...
    @property
    def _address(self) -> int: ...
    def __getitem__(self, key: Any) -> Any: ...
    def __getattr__(self, name: str) -> Any: ...
    @property
    def dtype(self) -> Any: ...
    @property
    def shape(self) -> tuple[int, ...]: ...

class Context:
    def run(
        self,
        inputs: Mapping[str, Any] | None = None,
        *,
        outputs: Mapping[str, Any] | None = None,
        timeout: float | None = None,
        cuda_stream: int | None = None,
    ) -> dict[str, Any]:
        """As `Model.run`. A linked input that is left out takes its state; outputs that are state are read-only.

        With a `cuda_stream` it returns while the GPU is at work; the next run, or `synchronize`, raises any failure.
        """

    def synchronize(self) -> None: ...
    def prepare(self, inputs: Mapping[str, Any] | None = None) -> None:
        """Plans and allocates for inputs of these shapes, by rehearsing, and then resets the state and the seed."""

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
    @property
    def peak_memory(self) -> int: ...

class Model:
    def run(
        self,
        inputs: Mapping[str, Any] | None = None,
        *,
        outputs: Mapping[str, Any] | None = None,
        timeout: float | None = None,
        cuda_stream: int | None = None,
    ) -> dict[str, Any]:
        """Runs on NumPy arrays or DLPack tensors, which are not copied, and returns NumPy arrays by output name.

        A sequence is a list of arrays, and an empty optional is None. `outputs` gives arrays to write
        to, of the results' own shapes. `timeout` is in seconds.
        With a `cuda_stream`, the address of one or 0, the run takes its turn there and returns DeviceArrays.
        """

    def profile(
        self, inputs: Mapping[str, Any] | None = None, *, duration: float = 1.0, trace: _Path | None = None
    ) -> list[KernelTime]:
        """Runs for `duration` seconds, and gives each kernel's median. `trace` saves the quickest run for Perfetto."""

    def context(self) -> Context: ...
    def _view_on_device(self, address: int, dtype: str, shape: Sequence[int], /) -> DeviceArray: ...
    @property
    def _stated_inputs(self) -> list[_Stated]: ...
    @property
    def _stated_outputs(self) -> list[_Stated]: ...
    @property
    def _provenance(self) -> dict[str, str]: ...
    @property
    def inputs(self) -> list[ValueInfo]: ...
    @property
    def outputs(self) -> list[ValueInfo]: ...
    @property
    def metadata(self) -> dict[str, str]: ...

class Graph:
    def _add_input(self, name: str, dtype: str, sizes: list[int], dim_names: list[str], /) -> None: ...
    def _add_constant(self, name: str, array: Any, dtype: str, /) -> None: ...
    def _add_node(self, op: str, inputs: Sequence[str], outputs: Sequence[str], attrs: str, /) -> None: ...
    def _add_output(self, name: str, /) -> None: ...

def load(
    source: _Path | bytes | Graph,
    *,
    threads: int,
    device: str,
    fetch: list[str],
    flags: int,
    memory_cap: int,
    stream: list[tuple[str, int]],
    chunk: int,
    cache_dir: _Path | None,
    cache_bytes: int,
    log: Callable[[str], object] | None,
) -> Model: ...
def convert(
    source: _Path | bytes | Graph,
    target: _Path,
    pack: bool,
    weights: str,
    fetch: list[str],
    stream: list[tuple[str, int]],
    chunk: int,
    /,
) -> None: ...
def load_plugin(path: _Path, /) -> None: ...
