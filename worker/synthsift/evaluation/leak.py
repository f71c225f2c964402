"""A classifier that sees only size and format. If it does well, the files give their labels away."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedGroupKFold

from synthsift.evaluation.looks import Shape
from synthsift.evaluation.outcomes import Outcome
from synthsift.evaluation.statistics import Estimate, Ranking, estimate, resamples

FOLDS = 5
MIN_FILES = 10
"""Of each class."""


@dataclass(frozen=True)
class Leak:
    auc: Estimate
    files: int
    folds_by: str
    """`source`; or `group` or `file` where a class has one source, which flatters the classifier."""


def find_leak(outcomes: Sequence[Outcome], shapes: Mapping[Path, Shape]) -> Leak | None:
    known = [outcome for outcome in outcomes if outcome.example.path in shapes]
    fake = np.array([outcome.fake for outcome in known], dtype=bool)
    if min(fake.sum(), (~fake).sum()) < MIN_FILES:
        return None
    features = _features([shapes[outcome.example.path] for outcome in known])
    for folds_by in ("source", "group", "path"):
        names = np.array([str(getattr(o.example, folds_by) or o.example.path) for o in known])
        spread = min(len(set(names[fake])), len(set(names[~fake])))
        if spread > 1 and all(getattr(o.example, folds_by) for o in known):
            break
    scores = np.full(len(known), 0.5)
    folds = StratifiedGroupKFold(min(FOLDS, spread), shuffle=True, random_state=0)
    for fit, held in folds.split(features, fake, names):
        if len(held) and len(set(fake[fit])) == 2:
            # Without balance, each fold leans towards the class that it holds out least.
            forest = RandomForestClassifier(50, min_samples_leaf=3, class_weight="balanced", random_state=0)
            scores[held] = forest.fit(features[fit], fake[fit]).predict_proba(features[held])[:, 1]
    ranks = Ranking(fake, scores)
    draws = resamples(fake, [outcome.example.group for outcome in known])
    auc = estimate(ranks.curve().auc(), [ranks.curve(weights).auc() for weights in draws])
    return Leak(auc, len(known), folds_by.replace("path", "file"))


def _features(shapes: Sequence[Shape]) -> NDArray[np.float64]:
    formats = sorted({shape.format for shape in shapes})
    return np.array(
        [
            [
                s.width,
                s.height,
                s.width / s.height,
                s.bytes_per_pixel,
                *(s.format == name for name in formats),
            ]
            for s in shapes
        ],
        dtype=np.float64,
    )
