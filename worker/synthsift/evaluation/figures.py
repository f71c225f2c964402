"""The figures for one set of files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from synthsift.evaluation.outcomes import Outcome
from synthsift.evaluation.statistics import Curve, Estimate, Ranking, accuracy, estimate, resamples, share


@dataclass(frozen=True)
class Figures:
    """A figure is None where the files cannot support it."""

    reals: int
    fakes: int
    unscored: int
    borrowed: Literal["reals", "fakes"] | None = None
    """The class that these files lack, and that the whole task lent for the ranking."""
    auc: Estimate | None = None
    average_precision: Estimate | None = None
    accuracy: Estimate | None = None
    recall: Estimate | None = None
    """At the report's false-positive rate."""
    reals_flagged: Estimate | None = None
    reals_reviewed: Estimate | None = None
    fakes_flagged: Estimate | None = None
    fakes_reviewed: Estimate | None = None


def scored(outcomes: Sequence[Outcome], signal: str | None = None) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.score(signal) is not None]


def has_both(outcomes: Sequence[Outcome]) -> bool:
    return len({outcome.fake for outcome in outcomes}) == 2


def ranking(outcomes: Sequence[Outcome], signal: str | None = None) -> Ranking:
    return Ranking([o.fake for o in outcomes], np.array([o.score(signal) for o in outcomes]))


def measure(
    outcomes: Sequence[Outcome], rate: float, *, signal: str | None = None, task: Sequence[Outcome] = ()
) -> Figures:
    """Files of one class are ranked against the other class of `task`."""
    own = scored(outcomes, signal)
    reals, fakes = [o for o in own if not o.fake], [o for o in own if o.fake]
    lent = [o for o in scored(task) if o.fake != bool(fakes)] if own and not has_both(own) else []
    # With lent files, the other figures would describe those, or the mix, and not these.
    names = ["auc"] if lent else ["auc", "average_precision", "accuracy"]
    if fakes and sum(not outcome.fake for outcome in own + lent) * rate >= 1:
        names.append("recall")
    found = _ranked(own + lent, names, rate, signal) if has_both(own + lent) else {}
    for name, members in (("reals", reals), ("fakes", fakes)):
        if members and signal is None:
            decisions = [outcome.decision for outcome in members]
            found[f"{name}_flagged"] = share(decisions.count("flag"), len(members))
            found[f"{name}_reviewed"] = share(decisions.count("review"), len(members))
    borrowed: Literal["reals", "fakes"] | None = ("reals" if fakes else "fakes") if lent else None
    return Figures(len(reals), len(fakes), len(outcomes) - len(own), borrowed, **found)


def _ranked(
    outcomes: Sequence[Outcome], names: list[str], rate: float, signal: str | None
) -> dict[str, Estimate]:
    ranks, scores = ranking(outcomes, signal), np.array([o.score(signal) for o in outcomes])
    figures: dict[str, Callable[[Curve, ArrayLike], float]] = {
        "auc": lambda curve, _: curve.auc(),
        "average_precision": lambda curve, _: curve.average_precision(),
        "accuracy": lambda _, weights: accuracy(ranks.fake, scores, weights),
        "recall": lambda curve, _: curve.recall_at(rate),
    }
    draws = resamples(ranks.fake, [outcome.example.group for outcome in outcomes])
    rows = []
    for weights in [np.ones(len(outcomes), dtype=np.int32), *draws]:
        curve = ranks.curve(weights)
        rows.append([figures[name](curve, weights) for name in names])
    return {name: estimate(row[0], row[1:]) for name, row in zip(names, np.array(rows).T, strict=True)}


def auc_change(before: Sequence[Outcome], after: Sequence[Outcome]) -> tuple[float, float, Estimate] | None:
    """Both AUCs over the files that both scored. Each resample takes the same files from both."""
    later = {outcome.example.path: outcome for outcome in scored(after)}
    earlier = [outcome for outcome in scored(before) if outcome.example.path in later]
    if not has_both(earlier):
        return None
    old, new = ranking(earlier), ranking([later[outcome.example.path] for outcome in earlier])
    draws = resamples(old.fake, [outcome.example.group for outcome in earlier])
    changes = [new.curve(weights).auc() - old.curve(weights).auc() for weights in draws]
    old_auc, new_auc = old.curve().auc(), new.curve().auc()
    return old_auc, new_auc, estimate(new_auc - old_auc, changes, lowest=-1.0)
