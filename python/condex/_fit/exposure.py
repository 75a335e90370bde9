"""Turns a column that multiplies the mean into what learners know: offsets and weights."""

from dataclasses import replace

import numpy as np

from condex import _core
from condex._fit.sample import Sample
from condex._typing import Floats


def per_unit_exposure(
    sample: Sample, weights: Floats | None, outputs: slice
) -> tuple[Sample, Floats | None]:
    """The whole table and its weights, such that a fit gives the mean at an exposure of one.

    Under a log link the exposure's logarithm is an offset. Otherwise the target becomes a rate,
    whose variance falls as the exposure grows. Without exposure, the `outputs` must be zero.
    """
    assert sample.schema.exposure is not None
    what = sample.schema.describe(sample.schema.exposure)
    exposures = _core.exposures(sample.table, sample.schema)
    targets = sample.targets.reshape(len(exposures), sample.loss.outputs)
    counts = np.ones(len(exposures)) if weights is None else weights
    exposed, counted = exposures > 0, counts > 0
    kinds = [exposed & counted, ~exposed & counted & targets[:, outputs].any(axis=1), ~exposed]
    usable, impossible, unexposed = sample.team.sum(np.sum(kinds, axis=1))
    if impossible:
        raise ValueError(
            f"{what} is zero in {impossible} row(s) where y is not, though it is the exposure that "
            "multiplies the mean; correct or drop those rows"
        )
    if unexposed and not usable:
        raise ValueError(f"{what} is the exposure, but is zero in every row that has weight")
    divisors = np.where(exposed, exposures, 1)[:, None]
    if sample.loss.link != _core.Link.log:
        rates = (targets / divisors).reshape(sample.targets.shape)
        return replace(sample, targets=rates), counts * exposures
    offsets = np.log(divisors) + (
        np.zeros_like(targets) if sample.offsets is None else sample.offsets
    )
    return replace(sample, offsets=offsets), counts * exposed if unexposed else weights
