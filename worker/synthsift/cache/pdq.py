"""Meta's PDQ hash (facebook/ThreatExchange), as matrix products.

Its blur and its sampling are linear, so each axis is one matrix, whatever the size of the picture.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from synthsift.cache.luma import Luma

MAX_DISTANCE = 31
MIN_QUALITY = 50
"""Both are the limits that PDQ's makers give."""

SAMPLES = 64
_DCT = np.cos(np.pi / (2 * SAMPLES) * np.outer(np.arange(1, 17), 2 * np.arange(SAMPLES) + 1))


def pdq(luma: Luma) -> tuple[str, int]:
    """The hash in hex, and its quality from 0 to 100."""
    luma = luma.halved_while(can_halve)
    down, across = _sampler(luma.height, luma.step), _sampler(luma.width, luma.step)
    samples = down @ luma.pixels.astype(np.float32) @ across.T
    steps = sum(np.trunc(np.abs(np.diff(samples, axis=axis)) * 100 / 255).sum() for axis in (0, 1))
    spectrum = (_DCT @ samples @ _DCT.T).ravel()
    bits = spectrum > np.sort(spectrum)[127]
    return np.packbits(bits[::-1]).tobytes().hex(), min(int(steps) // 90, 100)


def can_halve(luma: Luma) -> bool:
    """Whether the hash would stay within a few bits of the reference's."""
    return min(luma.width, luma.height) // luma.step >= 8 * SAMPLES


def distance(one: str, other: str) -> int:
    return (int(one, 16) ^ int(other, 16)).bit_count()


@lru_cache(maxsize=16)
def _sampler(length: int, step: int) -> NDArray[np.float32]:
    """What each run of `step` pixels on an axis gives to each sample, after two box blurs."""
    window = -(-length // (2 * SAMPLES))
    ahead = window // 2
    behind = window - ahead - 1
    centres = ((np.arange(SAMPLES) + 0.5) * length / SAMPLES).astype(int)
    middles = (centres[:, None] + np.arange(-behind, ahead + 1)).clip(0, length - 1)
    starts, ends = np.maximum(middles - behind, 0), np.minimum(middles + ahead + 1, length)
    cells = starts[:, :1] // step + np.arange(2 * window // step + 3)
    # The share of each inner box that lies before each cell.
    before = ((cells[:, None] * step - starts[..., None]) / (ends - starts)[..., None]).clip(0, 1)
    weights = np.zeros((SAMPLES, length // step), np.float32)
    places = np.arange(SAMPLES)[:, None], np.minimum(cells[:, :-1], length // step - 1)
    np.add.at(weights, places, np.diff(before.mean(axis=1)))
    return weights
