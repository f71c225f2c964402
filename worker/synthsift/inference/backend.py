"""The one interface to the networks."""

from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from synthsift.bundle import Bundle
from synthsift.frames import Pixels
from synthsift.settings import Settings

Model = Literal["f2c", "siglip"]
Precision = Literal["int8", "fp32", "fp16"]

F2C_SIDE = 128
OUTPUTS: dict[Model, str] = {"f2c": "logit", "siglip": "features"}


class Backend(Protocol):
    """Safe to call from many threads. A picture's result does not depend on what it is batched with."""

    def infer(self, model: Model, pictures: Pixels) -> NDArray[np.float32]:
        """One row for each picture, however many.

        Raises `Unavailable` when the backend is down, and `UploadError` when it is up and this call failed.
        """

    def check(self) -> None:
        """Runs a real inference. Raises `Unavailable` unless the bundle's own models answer."""

    def close(self) -> None: ...


def open_backend(bundle: Bundle, settings: Settings, cores: int) -> Backend:
    # Each is slow to import, and a process needs only one.
    if settings.triton.url:
        from synthsift.inference.triton import TritonBackend

        return TritonBackend(bundle, settings.triton)
    from synthsift.inference.local import LocalBackend

    return LocalBackend(bundle, settings.models, cores)
