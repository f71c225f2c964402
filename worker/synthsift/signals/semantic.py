"""Generated pictures: heads on the adapted SigLIP 2 encoder (arXiv:2502.14786).

A cheap glance settles most real pictures. The rest get a closer look: the whole view, and crops for texture.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from synthsift.bundle import Bundle, Cascade, Tensors
from synthsift.evidence import Reading
from synthsift.frames import WHOLE, Box, Frame, Pixels, jpeg, patch, resize, shrink
from synthsift.inference.backend import Backend
from synthsift.signals.base import POSTED_QUALITY, POSTED_SIDE, SIDE, Views

VIEWS = ("glance", "whole", "crop", "face")
"""The encoder has a head for each."""
GLANCE_SIDE = 128
CROP_PLACES = ((0.35, 0.3), (0.65, 0.7))


def prepare(frame: Frame) -> Views:
    posted = shrink(frame.pixels, POSTED_SIDE)
    crops = [crop(posted, *place) for place in CROP_PLACES]
    inputs, boxes = zip((resize(posted, SIDE, SIDE), WHOLE), *crops, strict=True)
    return Views(np.stack(inputs), boxes)


def crop(posted: Pixels, across: float, down: float) -> tuple[Pixels, Box]:
    pixels, box = patch(posted, SIDE, across, down)
    return jpeg(pixels, POSTED_QUALITY), box


def glance_at(whole: Pixels) -> Pixels:
    return resize(whole, GLANCE_SIDE, GLANCE_SIDE)


def score(views: list[Views], bundle: Bundle, backend: Backend) -> dict[str, list[Reading]]:
    cascade = bundle.calibration.cascade
    small = np.stack([glance_at(view.inputs[0]) for view in views])
    glances = head(bundle.heads, "glance", backend.infer("siglip", small)).tolist()
    readings = [_settled(cascade, glance) for glance in glances]
    if doubted := [index for index, glance in enumerate(glances) if glance >= cascade.stop_below]:
        features = backend.infer("siglip", np.concatenate([views[index].inputs for index in doubted]))
        for index, own in zip(doubted, np.split(features, len(doubted)), strict=True):
            whole, crops = head(bundle.heads, "whole", own[:1]), head(bundle.heads, "crop", own[1:])
            logit = float(closer_look(cascade.crop_share, whole[0], crops.mean()))
            readings[index] = Reading(logit=logit, logits=[*whole, *crops], boxes=list(views[index].boxes))
    return {"semantic": readings}


def closer_look(crop_share: float, whole: Any, crops: Any) -> Any:
    return (1 - crop_share) * whole + crop_share * crops


def head(heads: Tensors, name: str, features: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(features @ heads[f"{name}.weight"] + heads[f"{name}.bias"], np.float64)


def _settled(cascade: Cascade, glance: float) -> Reading:
    logit = cascade.glance.at(glance)
    return Reading(logit=logit, logits=[logit], boxes=[WHOLE])
