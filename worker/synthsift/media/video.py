from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from synthsift.errors import UploadError
from synthsift.frames import Frame
from synthsift.media.decoded import Decoded, check_duration
from synthsift.media.sampling import frame_count
from synthsift.settings.media import Limits


@contextmanager
def open_video(path: Path, kind: str, limits: Limits) -> Iterator[Decoded]:
    with av.open(f"file:{path}", format=kind) as container:
        if not container.streams.video:
            raise UploadError("unsupported_media", "it has no video stream")
        stream = container.streams.video[0]
        duration = (container.duration or 0) / av.time_base
        check_duration(duration, limits)
        first = next(container.decode(stream))

        def frames() -> Iterator[Frame]:
            count, last = frame_count(duration, limits), -1.0
            for slot in range(count):
                target = (slot + 0.5) * duration / count
                container.seek(int(target * av.time_base))
                frame = next((f for f in container.decode(stream) if f.time >= target), first)
                if frame.time > last:
                    last = frame.time
                    pixels = np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90)
                    yield Frame(np.ascontiguousarray(pixels, np.uint8), last)

        width, height = (first.height, first.width) if first.rotation % 180 else (first.width, first.height)
        yield Decoded("video", width, height, duration, frames())
