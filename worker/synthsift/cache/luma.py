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
Levels = NDArray[np.float32]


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

    def sample(self, box: Box, columns: int, rows: int) -> Levels:
        """`box` at the given size, filtered so that copies of any size give nearly the same values."""
        luma = self.halved_while(lambda luma: luma.span(box)[0] >= 6 * columns)
        width, height = luma.span(box)
        across, down = width / columns, height / rows
        left, top = box.x * luma.width / luma.step, box.y * luma.height / luma.step
        # Half an output pixel of blur in all, of which half an input pixel is there already.
        sigma = max(across**2 - 1, 0.04) ** 0.5 / 2
        reach = 3 * sigma + 2
        x, y = (max(int(start - reach), 0) for start in (left, top))
        window = luma.pixels[y : int(top + height + reach), x : int(left + width + reach)]
        sampled = cv2.warpAffine(
            cv2.GaussianBlur(window.astype(np.float32), (2 * round(3 * sigma) + 1,) * 2, sigma),
            np.array([[across, 0, left - x + across / 2 - 0.5], [0, down, top - y + down / 2 - 0.5]]),
            (columns, rows),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return cast(Levels, sampled)
