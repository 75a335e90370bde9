"""What the benchmarks that print a grid of cells share."""

import time


def add_clock_option(parser):
    parser.add_argument(
        "--cpu-time",
        dest="clock",
        action="store_const",
        const=time.process_time,
        default=time.perf_counter,
        help="for a busy machine, with OMP_NUM_THREADS=1",
    )


def print_markdown(rows):
    print("", *(f"| {' | '.join(row)} |" for row in rows), sep="\n")
