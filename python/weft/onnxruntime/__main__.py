"""Usage: python -m weft.onnxruntime (SCRIPT | -m MODULE) [ARG...]

Runs a program with Weft answering `import onnxruntime`, there and in the Python processes that it starts.
"""

import os
import runpy
import sys


def main() -> None:
    arguments = sys.argv[1:]
    is_module = arguments[:1] == ["-m"]
    if len(arguments) <= is_module or arguments[0] in ("-h", "--help"):
        print(__doc__, file=sys.stderr, end="")
        sys.exit(0 if arguments and not is_module else 2)
    if not is_module and not os.path.exists(arguments[0]):
        print(f"weft.onnxruntime: there is no script {arguments[0]!r}", file=sys.stderr)
        sys.exit(2)

    alias = os.path.join(os.path.dirname(__file__), "_alias")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (alias, os.environ.get("PYTHONPATH"))))
    if not is_module and not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(arguments[0]))
    sys.path.insert(0, alias)
    sys.argv = arguments[is_module:]
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
