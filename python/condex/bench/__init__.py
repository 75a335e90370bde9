"""Times condex beside other implementations. `python -m condex.bench` uses the NumPy reference."""

from condex.bench.harness import Contender, Result, compare, friedman, report, rmse

__all__ = ["Contender", "Result", "compare", "friedman", "report", "rmse"]
