"""What the image and video readers return, and the limits that both apply."""

from collections.abc import Iterator
from dataclasses import dataclass

from synthsift.errors import UploadError
from synthsift.events import MediaType
from synthsift.frames import Frame
from synthsift.settings.media import Limits

NATIVE_PIXELS = 4096 * 4096
"""Larger pictures are reduced. At that size a camera's finest detail is mostly noise."""


@dataclass(frozen=True)
class Decoded:
    type: MediaType
    width: int
    height: int
    """Upright, before any reduction."""
    duration_s: float | None
    frames: Iterator[Frame]


def reduction(width: int, height: int) -> int:
    """A power of two, which JPEG gives almost free. Every format uses it, so that all agree."""
    factor = 1
    while width * height > NATIVE_PIXELS * factor**2:
        factor *= 2
    return factor


def check_pixels(width: int, height: int, limits: Limits) -> None:
    if width * height > limits.max_pixels:
        message = f"{width} x {height} is more than {limits.max_pixels:,} pixels (limits.max_pixels)"
        raise UploadError("over_limit", message)


def check_duration(duration_s: float, limits: Limits) -> None:
    if duration_s > limits.max_duration_s:
        message = f"it lasts longer than {limits.max_duration_s:g} s (limits.max_duration_s)"
        raise UploadError("over_limit", message)
