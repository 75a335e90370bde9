"""One whole fit of a boosted forest: its defaults, early stopping and the refit that follows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from condex import _core
from condex._estimators.progress import Progress
from condex._typing import Floats

UNLIMITED = 2**31 - 1

_MOST_ROUNDS = 2000
# The learning rate times the rounds: of a fit that is not stopped early, and of a stall that stops.
_UNSTOPPED_LENGTH = 10.0
_STALL_LENGTH = 2.5
_FEWEST_ROWS_TO_HOLD_OUT = 60
_FEWEST_FOLDS = 6
_MOST_HELD_OUT_ROWS = 20_000
# With less than this share of the rows held out, a refit on all of them does not repay its time.
_SMALLEST_SHARE_TO_REFIT = 0.04


@dataclass(frozen=True)
class BoostingOptions:
    """The settings of a fit. Those that are None follow from the data."""

    # The number of rounds, or with early stopping the most.
    rounds: int | None = None
    learning_rate: float | None = None
    max_leaves: int = 31
    max_depth: int = UNLIMITED
    min_samples_leaf: int | None = None
    max_bins: int | None = None
    l2: float = 2.0
    subsample: float = 0.8
    max_features: float | None = None
    # A sign for each column, or none at all.
    monotone: tuple[int, ...] = ()
    early_stopping: bool = True
    # After stopping on a split of the data, whether to fit again on all of it.
    refit: bool = True
    seed: int = 0


class BoostingFit(NamedTuple):
    model: _core.Model
    # The options that give this model again in one run, with no rows held out.
    options: BoostingOptions
    # The mean loss before the first round and after each, in the run that held rows out if any did.
    training_loss: Floats
    held_out_loss: Floats
    # For each column, the gains of the model's splits on it.
    gains: Floats


def fit_boosting(
    data: _core.Dataset,
    split: _core.Split | None,
    head: _core.Head,
    options: BoostingOptions,
    *,
    jobs: int = 0,
    progress: Progress | None = None,
    earlier: _core.Model | None = None,
) -> BoostingFit:
    """Boost on `data`, going on from the `earlier` model if there is one.

    With early stopping, it trains on one side of `split`, or of a random split if that is None, and
    keeps the round that is best on the other side. If that left out rows of `data` and
    `options.refit` is set, it then trains on all of `data` for a matching number of rounds.
    Without early stopping, it trains on `data` alone. That needs the loss's value.
    """
    rows, columns, outputs = _core.dataset_shape(data)
    stops = options.early_stopping and data.loss.has_value
    refits = options.refit
    if stops and split is None and rows >= _FEWEST_ROWS_TO_HOLD_OUT:
        folds = max(_FEWEST_FOLDS, rows // _MOST_HELD_OUT_ROWS)
        split = _core.hold_out(data, folds, options.seed)
        refits = refits and 1 / folds >= _SMALLEST_SHARE_TO_REFIT
    split = split if stops else None

    rate = options.learning_rate or _learning_rate(rows, outputs, None if split else options.rounds)
    least = options.min_samples_leaf or min(5, max(1, rows // 20))
    # In a short, wide table the bins outnumber most leaves' values, and take most of the time.
    bins = options.max_bins or min(255, max(31, 16_384 // columns, rows // 128))
    features = options.max_features or min(0.7, max(0.25, 2.2 / columns**0.5))
    most = options.rounds
    if most is None:
        most = _MOST_ROUNDS if split else round(min(_MOST_ROUNDS, max(1, _UNSTOPPED_LENGTH / rate)))

    def run(
        train: _core.Dataset, held_out: _core.Dataset | None, rounds: int
    ) -> tuple[_core.Model, _core.BoostingSummary]:
        settings = _core.BoostingOptions(
            rounds=rounds,
            patience=round(min(UNLIMITED, max(10, _STALL_LENGTH / rate))),
            learning_rate=rate,
            max_leaves=options.max_leaves,
            max_depth=options.max_depth,
            min_samples_leaf=least,
            max_bins=bins,
            l2=options.l2,
            subsample=options.subsample,
            max_features=features,
            monotone=options.monotone,
            seed=options.seed,
        )
        return _core.boost(train, held_out, head, settings, earlier, jobs, progress)

    model, first = run(split.train, split.held_out, most) if split else run(data, None, most)
    last = first
    if split and refits and len(split.train) < rows:
        growth = growth_of_rounds(rows, len(split.train))
        model, last = run(data, None, min(most, round(first.rounds * growth)))
    settled = replace(
        options,
        rounds=last.rounds,
        learning_rate=rate,
        min_samples_leaf=least,
        max_bins=bins,
        max_features=features,
        early_stopping=False,
    )
    return BoostingFit(model, settled, first.training_loss, first.held_out_loss, last.gains)


def growth_of_rounds(rows: int, rows_tried: int) -> float:
    """More rows support more trees."""
    return min(rows / rows_tried, 1.15)


def rate_for_rounds(rounds: int) -> float:
    return min(0.5, _UNSTOPPED_LENGTH / max(rounds, 1))


def _learning_rate(rows: int, outputs: int, rounds: int | None) -> float:
    """The rate for a given number of rounds, or else one that rises with the cost of a round."""
    if rounds is not None:
        return rate_for_rounds(rounds)
    return float(min(0.2, max(0.04, 0.06 * (rows / 10_000) ** 0.25) * outputs**0.5))
