"""Compares condex with its NumPy reference on this machine, in under a minute."""

import condex
from condex.bench import boosting, kernel, nystroem

if __name__ == "__main__":
    condex.show_config()
    for part in (kernel, boosting, nystroem):
        print()
        part.run()
