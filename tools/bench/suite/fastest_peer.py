"""A table of rows beside the faster of ONNX Runtime and OpenVINO."""

from collections.abc import Sequence

from suite import command
from suite.command import milliseconds, print_header, print_row
from suite.measure import REFERENCE, Method, measure
from suite.rows import Row

PEERS = (REFERENCE, "openvino")


def report(row: Row, threads: int, method: Method) -> bool:
    figures = measure(row, ["weft", *PEERS], threads, method)
    times = [milliseconds(figures[e].turns.seconds) if e in figures else "fails" for e in ("weft", *PEERS)]
    if "weft" not in figures:
        print_row(row.name, *times)
        return False
    weft = figures["weft"]
    ratio = min(weft.turns.speed_up_over(figures[peer].turns) for peer in PEERS if peer in figures)
    right = weft.error <= row.tolerance
    speed = f"{ratio:.2f}x" + (" (short)" if ratio < row.target else "")
    print_row(row.name, *times, speed, f"{row.target:g}x", f"{weft.error:.1e}" + ("" if right else " (wrong)"))
    return right


def main(description: str | None, title: str, every: Sequence[Row]) -> int:
    parser = command.new_parser(description, rounds=11, seconds=0.1)
    parser.add_argument("--threads", type=command.positive, default=1, help="for every runtime (1)")
    options = parser.parse_args()
    rows = command.choose_rows(parser, options, every)
    method = Method(options.models, options.rounds, options.seconds, options.cpu_time)

    print(command.describe_setup(["weft", *PEERS]))
    print_header(title, "Weft ms", "ONNX Runtime ms", "OpenVINO ms", "Against the fastest", "Target", "Error")
    verdicts = [report(row, options.threads, method) for row in rows]
    return 0 if all(verdicts) else 1
