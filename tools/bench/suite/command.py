"""What the commands share: their flags, and Markdown tables."""

import argparse
import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from suite.engines import BUILD, import_engine
from suite.rows import Row
from suite.zoo import default_folder


def new_parser(description: str | None, rounds: int, seconds: float) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, epilog="WEFT_BUILD names the build folder (build/release)."
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="names or patterns, such as 'minilm*' (all)")
    add("--list", action="store_true", help="name the chosen rows and stop")
    add("--models", type=Path, default=default_folder(), help="where models are kept (WEFT_MODELS)")
    add("--rounds", type=positive, default=rounds, help=f"turns that each engine gets ({rounds})")
    add("--seconds", type=float, default=seconds, help=f"the length of a turn ({seconds})")
    add("--cpu-time", action="store_true", help="count processor time: for one thread on a busy machine")
    return parser


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive number, got {text}")
    return int(text)


def choose_rows(parser: argparse.ArgumentParser, options: argparse.Namespace, rows: Sequence[Row]) -> list[Row]:
    """The rows asked for. Exits after --list, or if a pattern matches nothing."""
    patterns = options.rows or ["*"]
    for pattern in patterns:
        if not any(fnmatchcase(row.name, pattern) for row in rows):
            parser.error(f"no row matches '{pattern}'; --list names them")
    chosen = [row for row in rows if any(fnmatchcase(row.name, p) for p in patterns)]
    if options.list:
        print("\n".join(row.name for row in chosen))
        parser.exit()
    return chosen


def describe_setup(engines: Sequence[str]) -> str:
    try:
        versions = ", ".join(f"{engine} {import_engine(engine)}" for engine in engines)
    except ImportError as error:
        advice = f"build Weft with its Python package in {BUILD}, and install requirements.txt"
        raise SystemExit(f"{error}: {advice}") from error
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    processor = names[0] if names else os.uname().machine
    return f"{versions}; {processor}, {len(os.sched_getaffinity(0))} cores."


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---|" + "--:|" * (len(titles) - 1))


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def milliseconds(seconds: float) -> str:
    value = 1000 * seconds
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"
