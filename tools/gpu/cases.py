"""What the check times. This file needs no PyTorch."""

from typing import NamedTuple


class Network(NamedTuple):
    network: str
    dtype: str
    batch: int

    @property
    def name(self) -> str:
        return f"{self.network}-{self.dtype}-{self.batch}"


NETWORKS = [
    Network(network, dtype, batch)
    for batch in (1, 32)
    for dtype in ("float32", "float16")
    for network in ("resnet50", "minilm")
]
BENCHMARKS = [*(case.name for case in NETWORKS), "flatten", "elementwise", "gemm", "fft", "sort", "branches"]
