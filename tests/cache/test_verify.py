import cv2
import numpy as np
import pytest

from synthsift.cache.likeness import Likeness
from synthsift.cache.pdq import MAX_DISTANCE, distance
from synthsift.cache.verify import why_different
from synthsift.frames import Box, cut
from tests.cache.pictures import FACE, photo, repost, seen, swapped

CLIP = [photo(seed, 640, 360) for seed in range(4)]


def why(first, then):
    return why_different(Likeness.unpack(Likeness.of(*first).pack()), *then)


@pytest.mark.parametrize("size", [(1280, 720), (2303, 1727), (701, 1201), (300, 200)])
@pytest.mark.parametrize("form", ["JPEG", "WEBP"])
def test_a_repost_is_the_same_picture(size, form):
    pixels = photo(2, *size)
    assert why(seen(pixels, faces=[FACE]), seen(repost(pixels, form=form), faces=[FACE])) is None


@pytest.mark.parametrize("found", [[], [FACE._replace(x=0.41, y=0.28, width=0.09)]])
def test_the_detector_may_jitter_or_miss_in_the_repost(found):
    assert why(seen(photo(), faces=[FACE]), seen(repost(photo()), faces=found)) is None


def test_signals_that_lack_a_face_are_not_reused():
    assert why(seen(photo()), seen(repost(photo()), faces=[FACE])) == "new_face"


@pytest.mark.parametrize("side", [32, 48, 64, 200])
@pytest.mark.parametrize("found_in", ["both", "real", "fake", "neither"])
def test_a_face_swap_in_1080p_differs_either_way(side, found_in):
    box, pixels = Box(0.6, 0.2, side / 1920, 1.3 * side / 1080), photo(3, 1920, 1080)
    real = seen(pixels, faces=[box] if found_in in ("both", "real") else [])
    fake = seen(swapped(pixels, box), faces=[box] if found_in in ("both", "fake") else [])
    assert distance(real.media.pdq, fake.media.pdq) <= MAX_DISTANCE
    assert {why(real, fake), why(fake, real)} <= {"face_differs", "region_differs"}


def test_a_face_is_checked_more_finely_than_the_thumbnail():
    box, pixels = Box(0.6, 0.2, 24 / 1920, 30 / 1080), photo(3, 1920, 1080)
    fake = pixels.copy()
    face = cut(fake, box)
    face[:] = face + np.where(np.arange(24) % 8 < 4, 9, -9)[:, None]
    assert why(seen(pixels), seen(fake)) is None
    assert why(seen(pixels, faces=[box]), seen(fake)) == "face_differs"


@pytest.mark.parametrize("corner", [(0, 0), (0.45, 0.4), (0.86, 0.86)])
def test_an_inpainted_fiftieth_differs(corner):
    hole = np.zeros(photo().shape[:2], np.uint8)
    cut(hole, Box(*corner, 0.14, 0.14))[:] = 1
    edit = repost(cv2.inpaint(photo(), hole, 2, cv2.INPAINT_TELEA))
    assert why(seen(photo()), seen(edit)) == "region_differs"


def test_noise_does_not_hide_a_swap():
    for sigma in 2, 5, 10, 20:
        noisy = swapped(photo()) + np.random.default_rng(0).normal(0, sigma, photo().shape)
        assert why(seen(noisy.clip(0, 255).astype(np.uint8)), seen(photo())) is not None


def test_a_change_of_colour_alone_differs():
    planes = cv2.cvtColor(photo(), cv2.COLOR_RGB2YCrCb)
    cut(planes, Box(0.5, 0.5, 0.14, 0.14))[..., 2] += 20
    assert why(seen(photo()), seen(cv2.cvtColor(planes, cv2.COLOR_YCrCb2RGB))) == "colour_differs"


@pytest.mark.parametrize(
    "spoil",
    [
        lambda pixels: repost(pixels, side=320),
        lambda pixels: repost(pixels, side=1280, quality=25),
        lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 1.5),
        lambda pixels: cv2.resize(repost(pixels, side=480, quality=95), (1280, 720)),
    ],
    ids=["tiny", "compressed", "blurred", "enlarged"],
)
def test_a_poor_copy_does_not_decide_for_a_good_one(spoil):
    assert why(seen(spoil(photo())), seen(photo())) == "better_copy"


def test_a_stretched_copy_or_a_video_of_it_differs():
    assert why(seen(photo()), seen(cv2.resize(photo(), (1000, 720)))) == "shape_differs"
    assert why(seen(photo()), seen(photo(), photo())) == "shape_differs"


@pytest.mark.parametrize("changed", range(len(CLIP)))
def test_a_video_is_checked_at_every_frame(changed):
    copy = [repost(pixels, quality=60) for pixels in CLIP]
    assert why(seen(*CLIP, faces=[FACE]), seen(*copy)) is None
    copy[changed] = swapped(copy[changed])
    assert why(seen(*CLIP, faces=[FACE]), seen(*copy)) == "face_differs"


def test_a_longer_video_differs():
    assert why(seen(*CLIP), seen(*CLIP, duration_s=6)) == "frames_differ"
    assert why(seen(*CLIP), seen(*CLIP[:3], duration_s=4)) == "frames_differ"
