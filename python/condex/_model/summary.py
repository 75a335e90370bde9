"""Says in plain words what a model is made of."""

import numpy as np

from condex import _core

_NAMED_FEATURES = 3


def summarize(model: _core.Model) -> str:
    parts = []
    # Combining drops the derived features that no term reads.
    model = _core.Model.combine([model], np.ones(1), model.head)
    for term in model.describe_terms(forests=False):
        if term["kind"] == "kernel":
            landmarks = term["coefficients"].size // model.outputs
            parts.append(f"a kernel model ({term['shape']}) on {_count(landmarks, 'landmark')}")
        elif term["kind"] == "linear":
            columns = {j for one in term["encodings"] for j in model.schema.sources(one["column"])}
            parts.append(f"the separate effects of {_count(len(columns), 'column')}")
    if leaves := model.leaf_counts():
        parts.append(f"{_count(len(leaves), 'tree')} of up to {max(leaves)} leaves")
    derived = range(model.schema.width, model.schema.coded_width)
    names = [model.schema.describe(j) for j in derived[:_NAMED_FEATURES]]
    if more := len(derived) - len(names):
        names.append(_count(more, "more derived feature"))
    return (" plus ".join(parts) or "a constant") + (", with " + "; ".join(names) if names else "")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
