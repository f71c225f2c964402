"""The few figures that say whether a bundle is fit to use, each beside its goal."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from synthsift.evaluation.outcomes import FACE_SWAP_VIDEO, GENERATED_VIDEO, IMAGES
from synthsift.evaluation.results import Result
from synthsift.evaluation.statistics import Estimate

Unit = Literal["auc", "share"]

GOAL_RATE = 0.01
"""The false-positive rate that the goal for recall is set at."""


@dataclass(frozen=True)
class Goal:
    measure: str
    tier: str
    measured: Estimate | None
    unit: Unit
    bound: Literal["at least", "at most"]
    goal: float | None
    met: bool | None
    """By the estimate itself, not by its interval."""


def _goal(
    measure: str, tier: str, measured: Estimate | None, unit: Unit, goal: float | None, *, most: bool = False
) -> Goal:
    met = None
    if measured and goal is not None:
        met = measured.value <= goal if most else measured.value >= goal
    return Goal(measure, tier, measured, unit, "at most" if most else "at least", goal, met)


def goals_of(result: Result, rate: float) -> Iterator[Goal]:
    tier, overall = result.tier, result.overall
    if result.task == IMAGES:
        # The harsh tier is held to the web tier's figure instead.
        yield _goal("Images, AUC", tier, overall.auc, "auc", None if tier == "harsh" else 0.95)
        if result.paired:
            yield _goal("Paired sources, AUC", tier, result.paired.auc, "auc", 0.85)
        caught = f"Images caught at {100 * rate:g}% false positives"
        yield _goal(caught, tier, overall.recall, "share", 0.65 if rate == GOAL_RATE else None)
        yield _goal("Real images flagged", tier, overall.reals_flagged, "share", 0.005, most=True)
        yield _goal("Real images sent to review", tier, overall.reals_reviewed, "share", 0.05, most=True)
        for content, part in result.by_content.items():
            if part.reals:
                yield _goal(
                    f"Real images flagged: {content}", tier, part.reals_flagged, "share", 0.02, most=True
                )
    elif result.task == FACE_SWAP_VIDEO:
        sets = {f": {name}": part for name, part in result.by_source.items() if part.fakes}
        for name, part in (sets or {"": overall}).items():
            lent = " (against other sources' reals)" if part.borrowed else ""
            yield _goal(f"Face-swap video, AUC{name}{lent}", tier, part.auc, "auc", 0.85)
    elif result.task == GENERATED_VIDEO:
        yield _goal("Generated video, AUC", tier, overall.auc, "auc", 0.93)


def harsh_goal(loss: Estimate) -> Goal:
    return _goal("Images, AUC lost from web to harsh", "harsh", loss, "auc", 0.02, most=True)
