"""What to try next, given a report's findings."""

from collections.abc import Iterator
from math import isnan

from condex._diagnostics.findings import Findings
from condex._diagnostics.regions import Region
from condex._diagnostics.significance import FLAG_ABOVE, GOOD_BELOW, critical_z

_MAX_NAMES = 5
_FEW_ROWS = 200


def advise(report: Findings) -> list[str]:
    checks = (_on_labels, _on_sign, _on_kernels, _on_skill, _on_features, _on_total, _on_regions)
    advice = [sentence for check in checks for sentence in check(report)]
    if not advice:
        advice.append("Nothing stands out: gains are likelier from new features or more rows.")
    if report.overall.rows < _FEW_ROWS:
        advice.append(f"{report.overall.rows} rows reveal only gross faults. Check on more.")
    return advice


def _listed(names: list[str]) -> str:
    more = len(names) - _MAX_NAMES
    return ", ".join(names[:_MAX_NAMES]) + (f" and {more} more" if more > 0 else "")


def _bias(region: Region) -> str:
    subject = f"Predictions of {region.output}" if region.output else "Predictions"
    text = f"{subject} are too {'low' if region.bias > 0 else 'high'} by {abs(region.bias):.3g}"
    ratio = region.actual_over_expected
    return text if isnan(ratio) else f"{text} (actual over expected is {ratio:.3g})"


def _on_labels(report: Findings) -> Iterator[str]:
    for name, share, example in report.unseen:
        yield (
            f"{share:.0%} of the labels in {name} are unseen, such as {example}, and count as "
            "missing. Check their spelling, or drop the column if it is an identifier."
        )


def _on_sign(report: Findings) -> Iterator[str]:
    outcomes = report.outcomes
    share = outcomes.mean(1.0 * (outcomes.predicted < 0)).mean()
    if share > GOOD_BELOW and outcomes.actual[outcomes.weights > 0].min() >= 0:
        yield (
            f"{share:.0%} of predictions are negative, and y never is. Fit amounts with "
            "loss='tweedie', and counts with loss='poisson'."
        )


def _on_skill(report: Findings) -> Iterator[str]:
    if not report.skill.is_clear and not isnan(report.skill.share):
        verdict = "no better" if report.skill.share <= 0 else "not clearly better"
        yield (
            f"On these rows the model is {verdict} than a constant. Check that X and y line up "
            "and are like the training rows; then regularize more, or find other features."
        )


def _on_total(report: Findings) -> Iterator[str]:
    overall = report.overall
    miss = abs(overall.actual_over_expected - 1)
    is_clear = abs(overall.bias) > critical_z(len(report.outcomes.names)) * overall.bias_error
    if overall.biased or (is_clear and miss > GOOD_BELOW):
        yield (
            f"{_bias(overall)} overall. Unless the loss or the weights intend that, these rows "
            "differ from the training rows: refit on ones like them."
        )
    elif miss > FLAG_ABOVE:
        yield f"{_bias(overall)} overall, though chance could explain it. Check on more rows."


def _on_kernels(report: Findings) -> Iterator[str]:
    if report.convergence and not report.convergence.converged:
        yield "The solver stopped before it converged. Raise max_iter or the penalty."
    if any(kernel.too_narrow for kernel in report.kernels):
        yield (
            "Most rows are beyond the reach of every landmark. Check that X has the units it had "
            "in training, then raise length_scale or leave it at 'auto'."
        )
    if counts := [kernel.uncovered.rows for kernel in report.kernels if kernel.poorly_covered]:
        yield (
            f"{max(counts) / report.overall.rows:.0%} of rows are far from any landmark, where the "
            "kernel model extrapolates. Train on rows like them, or raise n_landmarks."
        )
    if drowned := sorted({name for kernel in report.kernels for name in kernel.drowned}):
        yield (
            f"The kernel barely sees {_listed(drowned)}, on which the residuals depend. Use "
            "standardize=True and length_scale='auto', or a shorter length scale there."
        )


def _on_features(report: Findings) -> Iterator[str]:
    flagged = [check for check in report.features.values() if check.verdict == "flag"]
    if trends := [check.name for check in flagged if check.correlation_verdict == "flag"]:
        yield (
            f"Residuals trend with {_listed(trends)}. Check that the model is given this, then "
            "regularize less or train for longer."
        )
    if shapes := [check.name for check in flagged if check.correlation_verdict != "flag"]:
        yield (
            f"Residuals differ among bins of {_listed(shapes)}, which correlation misses. Try a "
            "more flexible model: more trees or landmarks, or a blend of both."
        )
    if report.calibration and report.calibration.verdict == "flag":
        yield (
            "Residuals depend on the prediction itself. Recalibrate on held-out rows, or try "
            "another loss or amount of regularization."
        )


def _on_regions(report: Findings) -> Iterator[str]:
    for region in report.regions.values():
        if region.biased:
            yield (
                f"{_bias(region)} in '{region.name}'. Add a feature that marks these rows, or "
                "give them more weight."
            )
    worst = report.worst_region
    if worst is None:
        return
    if worst.biased:
        remedy = f"{_bias(worst)} there: add rows, weight or a feature for that region."
    elif report.outcomes.classifies:
        remedy = "There is no clear bias there: look for a feature that separates those classes."
    else:
        remedy = (
            "There is no clear bias there: look for a jump or a missing feature, or give "
            "intervals with ConditionalDistribution."
        )
    yield f"Errors are largest where {worst.name}. {remedy}"
