import subprocess
import sys

import cv2
import numpy as np
import pytest

from synthsift.cache import index
from synthsift.cache.fingerprint import frame_print
from synthsift.cache.pdq import MIN_QUALITY, distance
from synthsift.frames import Frame
from tests.cache.pictures import photo
from tests.shared_files import SHARED, needs_shared


def assert_agrees_with_meta(pixels):
    bits, quality = pytest.importorskip("pdqhash").compute(np.array(pixels))
    ours = frame_print(Frame(pixels))
    assert abs(ours.quality - quality) <= 5
    if quality >= MIN_QUALITY:
        assert distance(ours.pdq, np.packbits(bits.astype(np.uint8)).tobytes().hex()) <= 10


@pytest.mark.parametrize("size", [(64, 64), (97, 131), (512, 512), (1281, 719), (2049, 1535), (3001, 120)])
def test_agrees_with_metas_reference(size):
    assert_agrees_with_meta(photo(1, *size))


@needs_shared
def test_agrees_with_metas_reference_on_published_pictures():
    paths = sorted(
        path for path in (SHARED / "sample").rglob("*") if path.suffix in (".jpg", ".png", ".webp")
    )
    assert len(paths) > 50
    for path in paths[::2]:
        assert_agrees_with_meta(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))


def test_a_view_hashes_as_its_copy_does():
    turned = np.rot90(photo())
    assert frame_print(Frame(turned)).pdq == frame_print(Frame(turned.copy())).pdq


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 3), (7, 7), (600, 800)])
def test_a_flat_picture_of_any_shape_has_no_quality(shape):
    assert frame_print(Frame(np.full((*shape, 3), 90, np.uint8))).quality == 0


def test_the_pipeline_starts_without_importing_redis():
    script = "import sys, synthsift.cache, synthsift.cache.fingerprint; sys.exit('redis' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(("bits", "guaranteed"), [(16, 15), (24, 7)])
def test_near_hashes_share_a_bucket(bits, guaranteed):
    rng = np.random.default_rng(0)
    # One flip in each piece but the last is the worst case.
    spread_out = [256 // (guaranteed + 1) * n + 15 for n in range(guaranteed)]
    for flips in spread_out, *(rng.choice(256, guaranteed, replace=False).tolist() for _ in range(200)):
        one = rng.bytes(32).hex()
        other = f"{int(one, 16) ^ sum(1 << flip for flip in flips):064x}"
        assert set(index.pieces(one, bits)) & set(index.pieces(other, bits))


def test_neighbours_end_at_distance_31():
    members = b"".join(index.member(f"{2**n - 1:064x}", f"{n:064x}") for n in (32, 31, 0, 31))
    assert index.neighbours("0" * 64, members) == [(f"{31:064x}", 31), ("0" * 64, 0)]
