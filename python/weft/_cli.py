"""The `weft` command of the wheel: it hands over to the program that the wheel carries."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.execv(Path(__file__).parent / "bin" / "weft", ["weft", *sys.argv[1:]])
