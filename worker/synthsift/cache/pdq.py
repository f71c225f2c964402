"""Meta's PDQ hash (facebook/ThreatExchange, hashing/hashing.pdf), as two matrix products.

Its blur and its sampling are linear, so each axis is one matrix, whatever the size of the picture.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

SAMPLES = 64
_DCT = np.cos(np.pi / (2 * SAMPLES) * np.outer(np.arange(1, 17), 2 * np.arange(SAMPLES) + 1))


def pdq(luma: NDArray[np.uint8], rows: int, columns: int) -> tuple[str, int]:
    """The hash in hex, and its quality from 0 to 100. `luma` may be a shrunk copy of `rows` x `columns`."""
    samples = _sampler(rows, luma.shape[0]) @ luma.astype(np.float32) @ _sampler(columns, luma.shape[1]).T
    steps = sum(np.trunc(np.abs(np.diff(samples, axis=axis)) * 100 / 255).sum() for axis in (0, 1))
    spectrum = (_DCT @ samples @ _DCT.T).ravel()
    bits = spectrum > np.median(spectrum)
    return np.packbits(bits[::-1]).tobytes().hex(), min(int(steps) // 90, 100)


def distance(one: str, other: str) -> int:
    return (int(one, 16) ^ int(other, 16)).bit_count()


@lru_cache(maxsize=64)
def _sampler(length: int, cells: int) -> NDArray[np.float32]:
    """How much each of `cells` equal parts of an axis gives to each sample, after two box blurs."""
    window = -(-length // (2 * SAMPLES))
    ahead = window // 2
    behind = window - ahead - 1
    centres = ((np.arange(SAMPLES) + 0.5) * length / SAMPLES).astype(int)
    middles = centres[:, None] + np.arange(-behind, ahead + 1)
    inside = (middles >= 0) & (middles < length)
    middles = middles.clip(0, length - 1)
    starts, ends = np.maximum(middles - behind, 0), np.minimum(middles + ahead + 1, length)
    edges = np.linspace(0, length, cells + 1)
    # The share of each inner box that lies before each cell's edge.
    before = ((edges - starts[..., None]) / (ends - starts)[..., None]).clip(0, 1)
    weights = np.einsum("sm,sme->se", inside / inside.sum(axis=1, keepdims=True), before)
    return np.diff(weights).astype(np.float32)
