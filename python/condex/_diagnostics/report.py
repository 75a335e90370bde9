"""The result of `diagnose`."""

from dataclasses import dataclass, replace
from math import isnan
from typing import TYPE_CHECKING

from condex._diagnostics.advice import advise
from condex._diagnostics.drawing import draw_residuals
from condex._diagnostics.findings import Findings
from condex._diagnostics.kernel import KernelCheck
from condex._diagnostics.layout import Section, as_html, as_text
from condex._diagnostics.significance import FLAG_ABOVE, GOOD_BELOW

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_SHOWN = 12


@dataclass(frozen=True, repr=False, eq=False)
class Report(Findings):
    """Where and how a model is wrong. A residual is actual minus predicted.

    Attributes
    ----------
    overall : Region
        All rows: `rows`, `metrics`, `bias`, `bias_error`, `actual_over_expected`, `biased` and
        `mask`.
    skill : Skill
        The `share` of a constant's loss that the model saves, its `error`, and `is_clear`.
    regions : dict of Region
    worst_region : Region or None
        None if no region's errors are larger than chance explains.
    features : dict of FeatureCheck
        The most troubling first: `correlation`, `pattern`, their verdicts, and `bins`.
    calibration : FeatureCheck or None
        The same check, with the prediction as the feature.
    unseen : list of Unseen
        The columns in which most labels are new to a condex model: `name`, `share`, `example`.
    kernels : list of KernelCheck
        One for each kernel term of a condex model.
    convergence : Convergence or None
    outcomes : Outcomes
        `actual`, `predicted` and `residuals`, each of shape (rows, outputs).
    """

    @property
    def advice(self) -> list[str]:
        """What to try next."""
        return advise(self)

    def plot(self) -> "Figure":
        """Residuals against the prediction and the most troubling features. Needs matplotlib."""
        return draw_residuals(self)

    def __repr__(self) -> str:
        return as_text(self._sections())

    def _repr_html_(self) -> str:
        return as_html(self._sections())

    def _sections(self) -> list[Section]:
        return [
            self._errors(),
            self._patterns(),
            *map(self._kernel, self.kernels),
            Section("What to try next", bullets=self.advice),
        ]

    def _errors(self) -> Section:
        regions = [self.overall, *self.regions.values()]
        first, *others = self.outcomes.names
        subject = f" for {first}" if first and not others else ""
        notes = [f"Bias is the mean of actual minus predicted{subject}, with its standard error."]
        if has_totals := self.outcomes.has_totals:
            notes.append("A/E is the actual total over the expected one.")
        if self.outcomes.power:
            notes.append(f"The deviance is Tweedie's, with power {self.outcomes.power:g}.")
        if not isnan(self.skill.share):
            notes.append(
                f"The model saves {self.skill.share:.1%} +/- {self.skill.error:.1%} of the loss of "
                "the best constant."
            )
        if self.worst_region is None:
            notes.append("Worst region: none is worse than chance explains.")
        else:
            regions.append(replace(self.worst_region, name="worst region"))
            notes.append(f"Worst region: {self.worst_region.name}")
        table = [["region", "rows", *self.overall.metrics, "bias", "+/-", "A/E" * has_totals]]
        table[0] += ["", ""]
        for region in regions:
            figures = map(_number, [*region.metrics.values(), region.bias, region.bias_error])
            ratio = _number(region.actual_over_expected) if has_totals else ""
            verdict = "biased" if region.biased else ""
            output = region.output if others else ""
            table.append([region.name, f"{region.rows:,}", *figures, ratio, output, verdict])
        return Section("Errors", _without_blank_columns(table), notes)

    def _patterns(self) -> Section:
        checks = list(self.features.values())[:_MAX_SHOWN]
        notes = [
            f"Under {GOOD_BELOW} is good and over {FLAG_ABOVE} is flagged; 'noise' is what chance "
            "explains in this many rows."
        ]
        if self.outcomes.has_totals:
            notes.append(
                "Binned means are also flagged if they differ by a tenth of the prediction."
            )
        if hidden := len(self.features) - len(checks):
            notes.append(f"{hidden} less troubling feature(s) are in report.features.")
        if self.calibration:
            checks.append(replace(self.calibration, name="(prediction)"))
        table = [["feature", "correlation", "", "binned means", "", ""]]
        table += [
            [
                check.name,
                "-" if check.correlation is None else f"{check.correlation:+.3f}",
                check.correlation_verdict or "",
                f"{check.pattern:.3f}",
                check.pattern_verdict,
                check.output if len(self.outcomes.names) > 1 else "",
            ]
            for check in checks
        ]
        return Section("Residuals against features", _without_blank_columns(table), notes)

    def _kernel(self, kernel: KernelCheck) -> Section:
        coverage = (
            f"Coverage: the median row is {kernel.median_distance:.2g} length scales from a "
            f"landmark, and {kernel.uncovered.mask.mean():.1%} of rows are far from any"
        )
        if kernel.uncovered.rows:
            metric, value = next(iter(kernel.uncovered.metrics.items()))
            coverage += f" ({metric} {_number(value)} there)"
        spreads = [f"{name} {spread:.2g}" for name, spread in kernel.spreads.items()]
        if len(spreads) > _MAX_SHOWN:
            spreads[_MAX_SHOWN - 2 : -1] = ["..."]
        notes = [
            f"{coverage}.",
            f"Scaling, as standard deviations in length scales: {', '.join(spreads)}.",
        ]
        if end := self.convergence:
            notes.append(
                f"Convergence: {'reached' if end.converged else 'not reached'} in {end.steps} "
                f"step(s), with the gradient at {end.residual:.2g} of its start."
            )
        return Section(f"Kernel term with {kernel.landmarks:,} landmarks", notes=notes)


def _number(value: float) -> str:
    return "-" if isnan(value) else f"{value:.4g}"


def _without_blank_columns(table: list[list[str]]) -> list[tuple[str, ...]]:
    return list(zip(*filter(any, zip(*table, strict=True)), strict=True))
