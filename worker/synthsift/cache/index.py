"""A near-neighbour index of PDQ hashes: each is filed under 16 of its own pieces.

Two hashes that differ in fewer than 16 bits share a 16-bit piece, so a look-up reads 16 buckets and no more.
"""

from typing import NamedTuple

import numpy as np

from synthsift.cache.pdq import MAX_DISTANCE

PIECES = 16
BUCKET_SIZE = 128
"""The oldest member makes way beyond this, which bounds a look-up and keeps Redis's compact encoding."""
MEMBER_BYTES = 64


class Neighbour(NamedTuple):
    sha256: str
    distance: int


def member(pdq: str, sha256: str) -> bytes:
    return bytes.fromhex(pdq + sha256)


def pieces(pdq: str, bits: int) -> list[str]:
    """Pieces of more than 16 bits overlap, and the last one wraps around."""
    return [f"{n:x}{(pdq + pdq)[4 * n : 4 * n + bits // 4]}" for n in range(PIECES)]


def neighbours(pdq: str, members: bytes) -> list[Neighbour]:
    """Those of the joined `members` that are near `pdq`, each once, in the order given."""
    rows = np.frombuffer(members, np.uint64).reshape(-1, 2, 4)
    distances = np.bitwise_count(rows[:, 0] ^ np.frombuffer(bytes.fromhex(pdq), np.uint64)).sum(axis=1)
    near = np.flatnonzero(distances <= MAX_DISTANCE)
    return list(dict.fromkeys(Neighbour(rows[n, 1].tobytes().hex(), int(distances[n])) for n in near))
