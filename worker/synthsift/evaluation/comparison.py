"""What changes when one bundle takes another's place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from synthsift.evaluation.figures import auc_change
from synthsift.evaluation.outcomes import Outcome
from synthsift.evaluation.statistics import Estimate
from synthsift.events import Decision

SEVERITY = ("allow", "review", "flag")


@dataclass(frozen=True)
class Flip:
    file: str
    tier: str
    truth: str | None
    before: Decision | None
    after: Decision | None
    score_before: float | None
    score_after: float | None
    better: bool


@dataclass(frozen=True)
class Change:
    task: str
    tier: str
    auc_before: float | None
    auc_after: float | None
    auc_change: Estimate | None
    better: int
    worse: int


@dataclass(frozen=True)
class Comparison:
    against: str
    """The model version of `before`."""
    changes: list[Change]
    flips: list[Flip]


def flips(tier: str, before: Sequence[Outcome], after: Sequence[Outcome]) -> Iterator[Flip]:
    earlier = {outcome.example.path: outcome for outcome in before}
    for new in after:
        old = earlier[new.example.path]
        if old.decision == new.decision:
            continue
        if old.decision is None or new.decision is None:
            better = old.decision is None
        else:
            better = (SEVERITY.index(new.decision) > SEVERITY.index(old.decision)) == new.fake
        truth = new.example.label
        yield Flip(
            new.label.upload_id, tier, truth, old.decision, new.decision, old.score(), new.score(), better
        )


def change(task: str, tier: str, before: Sequence[Outcome], after: Sequence[Outcome]) -> Change:
    better = [flip.better for flip in flips(tier, before, after)]
    old, new, difference = auc_change(before, after) or (None, None, None)
    return Change(task, tier, old, new, difference, better.count(True), better.count(False))
