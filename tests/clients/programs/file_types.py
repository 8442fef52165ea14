from pathlib import Path

from common import collect
from magika import Magika


def results():
    magika = Magika()
    root = Path(__file__).parents[3]
    for path in sorted(
        (*root.glob("docs/*"), *root.glob("cmake/*"), *root.glob("runtime/*.*"), *root.glob("tools/gpu/*.py"))
    ):
        result = magika.identify_path(path)
        yield result.output.label
        yield result.score


collect(results())
