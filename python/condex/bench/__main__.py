"""Compares condex with its NumPy reference on this machine, in under a minute."""

import condex
from condex.bench import kernel

if __name__ == "__main__":
    condex.show_config()
    for part in (kernel,):
        print()
        part.run()
