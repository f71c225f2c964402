"""What every signal shares: the shape of its input, and the rules for what can be judged at all."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from synthsift.evidence import Reading
from synthsift.frames import Box, Frame, resize

SIDE = 224
"""The encoder's own input size, and that of the patch that the spectral signals read."""

MIN_SIDE = 64
"""Below this the models would see mostly interpolation."""
MIN_CONTRAST = 1.0
"""The standard deviation, in grey levels, under which a picture is one colour and dither."""
MIN_FACE_SIDE = 48
MAX_FACES = 4


@dataclass(frozen=True)
class Views:
    """What a signal cut from one frame: one input for each box, or the reason that there is none."""

    inputs: NDArray[Any] = field(default_factory=lambda: np.empty(0))
    boxes: tuple[Box, ...] = ()
    abstained: str | None = None


def why_unjudgeable(frame: Frame) -> str | None:
    if min(frame.pixels.shape[:2]) < MIN_SIDE:
        return "too_small"
    if resize(frame.overview, MIN_SIDE, MIN_SIDE).std(axis=(0, 1)).max() < MIN_CONTRAST:
        return "too_flat"
    return None


def judgeable_faces(frame: Frame) -> list[Box]:
    rows, columns = frame.pixels.shape[:2]
    large = [face for face in frame.faces if max(face.width * columns, face.height * rows) >= MIN_FACE_SIDE]
    return large[:MAX_FACES]


def score_regions(views: list[Views], logits_of: Callable[[NDArray[Any]], NDArray[Any]]) -> list[Reading]:
    """Scores every region of every frame in one call. A frame is as fake as its worst region."""
    inputs = [view.inputs for view in views if view.boxes]
    logits = iter(logits_of(np.concatenate(inputs)).tolist() if inputs else ())
    readings = []
    for view in views:
        own = [next(logits) for _ in view.boxes]
        worst = float(np.max(own)) if own else None
        readings.append(Reading(logit=worst, logits=own, boxes=list(view.boxes), abstained=view.abstained))
    return readings
