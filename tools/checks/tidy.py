"""Usage: tidy.py BUILD_DIR SOURCE...

Runs clang-tidy quickly. Nearly all of its time goes to the standard headers, so the sources of a folder are checked
together as one unit wherever their names do not clash. A source that passed is skipped until it, a header that it
reaches, or the configuration changes.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "weft" / "tidy"
INCLUDE = re.compile(r'^\s*#\s*include\s+["<]([^">]+)[">]', re.MULTILINE)
# The first name before a bracket, brace, colon or equals sign, on a line that is not indented.
DEFINITION = re.compile(
    r"^(?:#define +(\w+)|(?!namespace|template|TEST|WEFT_|BUILD_)\w.*?\b(\w+)(?: final)? ?(?:[(\[{=]|: ))", re.MULTILINE
)


@dataclass
class Unit:
    flags: tuple[str, ...]
    sources: list[Path] = field(default_factory=list)
    names: set[str] = field(default_factory=set)


@cache
def text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def fingerprint(source: Path) -> str:
    reached, pending = {source}, [source]
    while pending:
        for name in INCLUDE.findall(text_of(pending.pop())):
            found = {path for path in (Path(name), "include" / Path(name)) if path.is_file()} - reached
            reached |= found
            pending += found
    texts = [text_of(path) for path in [Path(".clang-tidy"), source, *sorted(reached)]]
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()


def read_flags(build: Path) -> dict[Path, tuple[str, ...]]:
    """The definitions and include paths of each source that the build compiles, alone or in a group."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text(encoding="utf-8")):
        words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        kept = tuple(word for word in words if word.startswith(("-D", "-I", "-isystem")))
        source = Path(entry["file"])
        for member in INCLUDE.findall(text_of(source)) if source.is_relative_to(build.resolve()) else [source]:
            flags[Path(os.path.relpath(member))] = kept
    return flags


def make_units(sources: list[Path], build: Path) -> list[Unit]:
    flags = read_flags(build)
    # For a source of another configuration, such as a fuzzer: every include path that the build knows.
    every_path = tuple(sorted({flag for known in flags.values() for flag in known if not flag.startswith("-D")}))
    units: dict[tuple[Path, tuple[str, ...]], list[Unit]] = defaultdict(list)
    for source in sources:
        own = (*flags.get(source, every_path), "-I.", "-std=c99" if source.suffix == ".c" else "-std=c++20")
        names = {macro or name for macro, name in DEFINITION.findall(text_of(source))}
        alone = source.suffix == ".c" or "HWY_TARGET_INCLUDE" in names
        group = units[source if alone else source.parent, own]
        unit = next((unit for unit in group if not unit.names & names), None)
        if unit is None:
            group.append(unit := Unit(own))
        unit.sources.append(source)
        unit.names |= names
    return sorted((unit for group in units.values() for unit in group), key=lambda unit: -len(unit.sources))


def check(unit: Unit) -> bool:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.writelines(f'#include "{source.resolve()}"\n' for source in unit.sources)
        joined.flush()
        target = joined.name if len(unit.sources) > 1 else str(unit.sources[0])
        command = ["clang-tidy-19", "--quiet", "--config-file=.clang-tidy", target, "--", *unit.flags]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        for source in unit.sources:
            (CACHE / fingerprint(source)).touch()
    elif len(unit.sources) > 1 and "[clang-diagnostic-error]" in result.stdout:
        middle = len(unit.sources) // 2
        return check(Unit(unit.flags, unit.sources[:middle])) & check(Unit(unit.flags, unit.sources[middle:]))
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    CACHE.mkdir(parents=True, exist_ok=True)
    sources = [Path(name) for name in sys.argv[2:] if not (CACHE / fingerprint(Path(name))).exists()]
    with ThreadPoolExecutor(int(os.environ.get("WEFT_JOBS", len(os.sched_getaffinity(0))))) as pool:
        passed = list(pool.map(check, make_units(sources, Path(sys.argv[1]))))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
