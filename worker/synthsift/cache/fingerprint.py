"""What is kept of a frame to recognise it again."""

from dataclasses import dataclass

import cv2
import numpy as np

from synthsift.cache.pdq import pdq
from synthsift.frames import Frame, shrink


@dataclass(frozen=True)
class FramePrint:
    t_s: float | None
    pdq: str
    quality: int


def frame_print(frame: Frame) -> FramePrint:
    luma = np.asarray(cv2.cvtColor(shrink(frame.pixels, 512), cv2.COLOR_RGB2GRAY), np.uint8)
    return FramePrint(frame.t_s, *pdq(luma, *frame.pixels.shape[:2]))
