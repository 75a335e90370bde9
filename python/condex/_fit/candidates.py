"""The learners that the default model chooses among."""

from dataclasses import dataclass, replace

import numpy as np

from condex import _core
from condex._fit import linear
from condex._fit.kernel import Kernel
from condex._fit.learner import Constant, Learner, Problem
from condex._fit.sample import Sample
from condex._fit.screening import Screened
from condex._fit.stack import Stack
from condex._fit.steps import Steps
from condex._fit.trees import Trees, rate_for_rounds, trees_per_round
from condex._fit.trend import with_trends

# Enough for accuracy, and few enough that the kernel term stays in cache while serving.
_MAX_LANDMARKS = 3000
_MAX_COORDINATES = 120_000
# A solve costs the square of the landmarks, so a table of modest size gets fewer.
_LANDMARKS_PER_ROOT_ROW = 16
_MODEST_LANDMARKS = 1500
# A kernel model reads every zero of a sparse table, so a large and wide one is left to the trees.
_NARROW_COLUMNS = 4096
_MAX_WIDE_VALUES = 2e7
_TEMPERATURE = 10.0
# A blend averages several forests, so each can take longer steps than one that stands alone.
_RATE = 0.08
# Only the largest trees go on for long where there is little noise.
_MAX_ROUNDS, _MAX_SMALL_ROUNDS = 2000, 600
# A round costs a tree for each output, so a short table of many outputs gets fewer rounds.
_MODEST_TREES, _TREES_PER_ROW = 4000, 3
# Trees that have good features, or only a rest to fit, do as well when they are small.
_SMALL_LEAVES, _SMALL_FEATURES = 12, 0.3
_ROWS_PER_SMALL_BIN, _MIN_SMALL_BINS = 64, 31


@dataclass(frozen=True)
class Limits:
    """What the user allows. None leaves a size to the data."""

    max_trees: int | None
    max_landmarks: int | None
    monotone: tuple[int, ...]
    interactions: tuple[tuple[int, ...], ...]


def candidates(sample: Sample, problem: Problem, limits: Limits) -> dict[str, Learner]:
    """In the order of their race."""
    loss, capped = sample.loss, limits.max_trees is not None
    kernel = _kernel(sample, problem, limits)
    trees = _trees(sample, limits, forests=1 if kernel is None else 2)
    if trees is None and kernel is None:
        raise ValueError(
            f"max_trees={limits.max_trees} allows no tree for each of {loss.outputs} output(s), "
            "and n_landmarks=0, monotonic_cst or interaction_cst rules out a kernel model"
        )
    free_trees = None if capped else trees
    # Trends stand in for the refinements, which a few periods would be too little to choose among.
    time = problem.resampling.forward_column(sample)
    small = None if time is not None or free_trees is None else _small(sample, free_trees)
    found: dict[str, Learner] = {} if trees is None else {"trees": trees}
    if small is not None and sample.schema.coded_width <= linear.MAX_COLUMNS:
        # The sum goes first, or it would leave the race whenever its first part did.
        effects = linear.Linear(limits.monotone)
        found |= {"additive+trees": Stack(effects, Screened(small)), "additive": effects}
    if kernel is not None:
        kernel.design.ignores_drift = trees is not None
        plain = loss.link == _core.Link.identity and loss.outputs == 1 and not loss.classifies
        found["kernel"] = Stack(Steps(), kernel) if plain and not capped else kernel
        if trees is not None:
            found["kernel+trees"] = Stack(found["kernel"], small or trees)
    found["constant"] = Constant()
    if time is None:
        return found
    additive = bool(limits.interactions)
    return with_trends(found, sample, problem, time, limits.monotone, free_trees, additive)


def _small(sample: Sample, trees: Trees) -> Trees:
    return replace(
        trees,
        rounds=min(_MAX_SMALL_ROUNDS, int(np.max(trees.rounds or 1))),
        max_leaves=_SMALL_LEAVES,
        max_bins=int(np.clip(len(sample) // _ROWS_PER_SMALL_BIN, _MIN_SMALL_BINS, 255)),
        max_features=_SMALL_FEATURES,
    )


def _kernel(sample: Sample, problem: Problem, limits: Limits) -> Kernel | None:
    rows, width, landmarks = len(sample), sample.schema.width, limits.max_landmarks
    if limits.monotone or limits.interactions or landmarks == 0:
        return None
    if landmarks is None:
        if width > _NARROW_COLUMNS and rows * width > _MAX_WIDE_VALUES and limits.max_trees != 0:
            return None
        affordable = max(_MODEST_LANDMARKS, round(_LANDMARKS_PER_ROOT_ROW * rows**0.5))
        landmarks = min(_MAX_LANDMARKS, affordable)
    design = _core.DesignOptions()
    design.shape = None
    design.max_landmarks = landmarks
    design.max_coordinates = _MAX_COORDINATES
    return Kernel(design, _core.NewtonOptions(seed=problem.resampling.seed), keeps_scores=True)


def _trees(sample: Sample, limits: Limits, forests: int) -> Trees | None:
    """So many `forests` of the blend share `max_trees`."""
    outputs = trees_per_round(sample.loss)
    if limits.max_trees is None:
        rounds = min(_MAX_ROUNDS, max(_MODEST_TREES, _TREES_PER_ROW * len(sample)) // outputs) or 1
    elif not (rounds := limits.max_trees // (forests * outputs)):
        return None
    return Trees(
        rounds,
        # A short budget needs a rate at which it can be spent.
        rate_for_rounds(rounds) if rounds < max(50, 200 / outputs**0.5) else None,
        min_learning_rate=_RATE,
        temperature=_TEMPERATURE,
        monotone=limits.monotone,
        interactions=limits.interactions,
    )
