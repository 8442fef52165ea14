"""Usage: batch_inference.py MODEL INPUTS.npz OUTPUTS.npz [--workers N] [--batch-size N]

Runs a model over many rows with Ray Data (`pip install "weft[ray]"`). Give it a file from `weft convert --pack`, at a
path that every node can read: the workers of a node then map the same pages, and its weights are in memory once.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray

Batch = dict[str, NDArray[Any]]
ROW = "__row__"  # Batches finish in any order.


class Predictor:
    """One for each worker process. It loads the model once."""

    def __init__(self, path: str) -> None:
        import weft

        self.model = weft.load(path, threads=1)  # Ray gives each worker one core.

    def __call__(self, batch: Batch) -> Batch:
        inputs = {name: array for name, array in batch.items() if name != ROW}
        return {ROW: batch[ROW], **self.model.run(inputs)}


def to_batch(rows: Batch, inputs: Batch) -> Batch:
    return {ROW: rows["id"], **{name: array[rows["id"]] for name, array in inputs.items()}}


def predict(path: Path, inputs: Batch, workers: int, batch_size: int, predictor: type[Predictor] = Predictor) -> Batch:
    """The outputs for each row of `inputs`, in order. In real use the dataset would come from `ray.data.read_*`."""
    count = len(next(iter(inputs.values())))
    dataset = ray.data.range(count, override_num_blocks=-(-count // batch_size)).map_batches(
        to_batch, fn_args=(inputs,)
    )
    results = dataset.materialize().map_batches(
        predictor,
        fn_constructor_args=(str(path.resolve()),),
        batch_size=batch_size,
        compute=ray.data.ActorPoolStrategy(size=workers),
        num_cpus=1,
    )
    outputs: Batch = results.take_batch(count)
    order = np.argsort(outputs.pop(ROW))
    return {name: array[order] for name, array in outputs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "inputs", "outputs"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=64)
    arguments = parser.parse_args()
    outputs = predict(arguments.model, dict(np.load(arguments.inputs)), arguments.workers, arguments.batch_size)
    np.savez(arguments.outputs, allow_pickle=False, **outputs)


if __name__ == "__main__":
    main()
