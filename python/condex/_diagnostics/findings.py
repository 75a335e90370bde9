"""What `diagnose` found, from which a report's text, advice and picture are made."""

from dataclasses import dataclass

from condex._diagnostics.kernel import Convergence, KernelCheck
from condex._diagnostics.outcomes import Outcomes
from condex._diagnostics.patterns import FeatureCheck
from condex._diagnostics.regions import Region


@dataclass(frozen=True, repr=False, eq=False)
class Findings:
    overall: Region
    regions: dict[str, Region]
    worst_region: Region | None
    features: dict[str, FeatureCheck]
    calibration: FeatureCheck | None
    kernels: list[KernelCheck]
    convergence: Convergence | None
    outcomes: Outcomes
