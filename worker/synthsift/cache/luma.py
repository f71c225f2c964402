"""A frame in grey, shrunk without losing track of where its pixels were.

`frames.resize` drops odd rows as it halves. That moves edges by part of a pixel, which two copies of
different sizes would show as a difference.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from synthsift.frames import Box

Grey = NDArray[np.uint8]


@dataclass(frozen=True)
class Luma:
    pixels: Grey
    width: int
    height: int
    """Of the frame."""
    step: int = 1
    """How many of the frame's pixels each of ours spans."""

    def halved_while(self, too_large: Callable[[Self], bool]) -> Self:
        luma = self
        while too_large(luma) and min(luma.pixels.shape) >= 2:
            rows, columns = (side // 2 for side in luma.pixels.shape)
            even = luma.pixels[: 2 * rows, : 2 * columns]
            half = cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA)
            luma = replace(luma, pixels=cast(Grey, half), step=2 * luma.step)
        return luma

    def span(self, box: Box) -> tuple[float, float]:
        """The width and height of `box`, in our pixels."""
        return box.width * self.width / self.step, box.height * self.height / self.step

    def sample(self, box: Box, columns: int, rows: int) -> Grey:
        """`box` at the given size, filtered so that copies of any size give nearly the same values."""
        luma = self.halved_while(lambda luma: luma.span(box)[0] >= 4 * columns)
        width, height = luma.span(box)
        across, down = width / (2 * columns), height / (2 * rows)
        # pyrDown centres each output on an even input, so those are put at the centres of the cells.
        left = box.x * luma.width / luma.step + across - 0.5
        top = box.y * luma.height / luma.step + down - 0.5
        double = cv2.warpAffine(
            luma.pixels,
            np.array([[across, 0, left], [0, down, top]]),
            (2 * columns, 2 * rows),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return cast(Grey, cv2.pyrDown(double))
