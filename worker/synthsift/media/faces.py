"""Finds faces with the bundle's detector, which has YuNet's outputs so that OpenCV can run it."""

from functools import cache
from pathlib import Path

import cv2

from synthsift.frames import Box, Pixels, shrink

SEARCH_SIDE = 640
"""At this size a face of 50 px in 1080p video still covers two of the detector's finest cells."""
MIN_CONFIDENCE = 0.7


def find_faces(pixels: Pixels, detector: Path) -> tuple[Box, ...]:
    """Largest first. Not for several threads at once."""
    small = cv2.cvtColor(shrink(pixels, SEARCH_SIDE), cv2.COLOR_RGB2BGR)
    rows, columns = small.shape[:2]
    network = _load(detector)
    network.setInputSize((columns, rows))
    _, found = network.detect(small)
    if found is None:
        return ()
    boxes = (Box(*map(float, row[:4] / (columns, rows, columns, rows))) for row in found)
    return tuple(sorted(boxes, key=lambda box: -box.width * box.height))


@cache
def _load(detector: Path) -> cv2.FaceDetectorYN:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    return cv2.FaceDetectorYN.create(str(detector), "", (SEARCH_SIDE, SEARCH_SIDE), MIN_CONFIDENCE)
