"""Compiles edited sources of the CUDA module on the GPU host, and links them with the bundle's other objects."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))


def tool(name: str) -> str:
    return shutil.which(name) or str(TOOLKIT / "bin" / name)


def rebuild(sources: list[Path], includes: list[Path]) -> None:
    """The current folder is a checkout, and `sources` are relative to it."""
    parts = HERE / "parts"
    options = (parts / "nvcc-options").read_text().split()

    def compile_source(source: Path) -> None:
        target = parts / "objects" / f"{source}.o"
        if not target.exists():
            raise SystemExit(f"{source} is no source of the CUDA module; expected a path such as ops/nn/softmax.cu")
        folders = [f"-I{folder}" for folder in (".", "include", parts / "include", *includes)]
        subprocess.run([tool("nvcc"), *options, *folders, "-c", source, "-o", target], check=True)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_source, sources))
    objects = sorted((parts / "objects").rglob("*.o"))
    needed = [f"-l:{name}" for name in (parts / "libraries").read_text().split()]
    link = ["-shared", f"-Xlinker=--version-script={parts / 'exports.map'},-z,defs", f"-L{HERE / 'lib'}", *needed]
    subprocess.run([tool("nvcc"), *objects, parts / "core.a", *link, "-o", HERE / "lib/libweft_cuda.so"], check=True)
