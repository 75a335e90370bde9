"""Learns relative risks from censored times, with the learners and losses that counts use.

Under proportional hazards, a row's likelihood is that of a Poisson count, which is 1 for an event
and 0 for none, whose exposure is the cumulative baseline hazard up to its time (Breslow, 1972).
"""

from dataclasses import replace

import numpy as np

from condex import _core
from condex._fit.learner import Problem, regression_head
from condex._fit.sample import Sample
from condex._fit.trees import Trees
from condex._typing import Floats

# The baseline depends on the risks, so a rough model of those comes first, and is refined.
_PILOT = Trees(
    rounds=25, learning_rate=0.2, max_leaves=4, min_samples_leaf=20, early_stopping=False
)
_REFINEMENTS = 3


def as_counts(sample: Sample, problem: Problem) -> tuple[Sample, Problem]:
    """From a sample whose targets are times and events, one whose scores are log relative risks.

    An offset is the log of a factor by which a row's times are longer, whatever its risk.
    """
    loss = _core.Objective.regression("poisson")
    problem = replace(problem, head=regression_head(loss), scoring=None)
    rows, (times, events) = sample.rows, sample.targets.T.copy()
    times /= np.exp(log_exposures(sample))
    known = (
        sample.whole(times[rows]),
        sample.whole(events[rows]),
        sample.whole(sample.own_weights()),
    )
    if not known[1].any():
        raise ValueError("event is false in every row, so there is nothing to learn from")

    def given(risks: Floats) -> Sample:
        hazards = sample.own(_cumulative_hazard(*known, sample.whole(risks)))
        offsets = sample.scattered(np.log(hazards)[:, None])
        return replace(sample, loss=loss, targets=events, offsets=offsets)

    counts = given(np.ones(len(rows)))
    for _ in range(_REFINEMENTS):
        pilot = _PILOT.fit(counts, replace(problem, callback=None)).model
        counts = given(np.exp(problem.scores(pilot, replace(counts, offsets=None))[:, 0]))
    return counts, problem


def log_exposures(sample: Sample) -> Floats:
    """For each row of the table, under a log link."""
    return np.zeros(sample.table.rows) if sample.offsets is None else sample.offsets[:, 0]


def _cumulative_hazard(times: Floats, events: Floats, weights: Floats, risks: Floats) -> Floats:
    """At each row's time. Half of a time's own step counts, as Efron's rule for ties has it."""
    _, places = np.unique(times, return_inverse=True)
    leaving = np.bincount(places, weights * risks)
    ended = np.bincount(places, weights * risks * events)
    at_risk = np.cumsum(leaving[::-1])[::-1] - ended / 2
    steps = np.bincount(places, weights * events) / at_risk
    hazards: Floats = np.cumsum(steps)[places] - events * steps[places] / 2
    # Rows that leave before the first event say almost nothing.
    return np.maximum(hazards, steps[steps > 0][0] / 1000)
