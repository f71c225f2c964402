from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from synthsift.frames import Frame
from synthsift.media.decoded import Decoded, check_pixels, reduction
from synthsift.settings.media import Limits

Image.MAX_IMAGE_PIXELS = None


@contextmanager
def open_image(path: Path, kind: str, limits: Limits) -> Iterator[Decoded]:
    if kind == "HEIF":
        import pi_heif

        pi_heif.register_heif_opener()
    with Image.open(path, formats=[kind]) as image:
        check_pixels(*image.size, limits)
        upright = ImageOps.exif_transpose(image)
        pixels = np.array(upright.convert("RGB").reduce(reduction(*image.size)))
        yield Decoded("image", *upright.size, None, iter([Frame(pixels)]))
