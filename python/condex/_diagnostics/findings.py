"""What `diagnose` found, from which a report's text, advice and picture are made."""

from dataclasses import dataclass

from condex._diagnostics.kernel import Convergence, KernelCheck
from condex._diagnostics.outcomes import Outcomes
from condex._diagnostics.patterns import FeatureCheck
from condex._diagnostics.regions import Region
from condex._diagnostics.skill import Skill
from condex._diagnostics.unseen import Unseen


@dataclass(frozen=True, repr=False, eq=False)
class Findings:
    overall: Region
    skill: Skill
    regions: dict[str, Region]
    worst_region: Region | None
    features: dict[str, FeatureCheck]
    calibration: FeatureCheck | None
    unseen: list[Unseen]
    kernels: list[KernelCheck]
    convergence: Convergence | None
    outcomes: Outcomes
