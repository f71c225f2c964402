"""An upload's bytes as a local file, from a place that the operator listed."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from synthsift.errors import UploadError
from synthsift.events import Upload
from synthsift.settings.media import Limits, Sources


@dataclass(frozen=True)
class Fetched:
    path: Path
    sha256: str


@contextmanager
def local_file(path: Path, limits: Limits) -> Iterator[Fetched]:
    try:
        if path.stat().st_size > limits.max_bytes:
            raise UploadError("over_limit", f"it is larger than {limits.max_bytes} bytes (limits.max_bytes)")
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UploadError("fetch_failed", f"cannot read the file: {error.strerror}") from error
    yield Fetched(path.resolve(), sha256)


class Fetcher:
    def __init__(self, sources: Sources, limits: Limits) -> None:
        self._sources, self._limits = sources, limits

    @contextmanager
    def fetch(self, upload: Upload) -> Iterator[Fetched]:
        with tempfile.NamedTemporaryFile(prefix="synthsift-") as spool:
            path = Path(spool.name)
            if upload.data is not None:
                path.write_bytes(upload.data)
            else:
                uri = urlsplit(upload.uri or "")
                path = Path(unquote(uri.path)).resolve()
                if uri.scheme != "file" or not any(
                    path.is_relative_to(f.resolve()) for f in self._sources.folders
                ):
                    raise UploadError(
                        "source_denied", "the file is not in a folder listed in sources.folders"
                    )
            with local_file(path, self._limits) as file:
                if upload.sha256 and upload.sha256.lower() != file.sha256:
                    raise UploadError("checksum_mismatch", f"the bytes have SHA-256 {file.sha256}")
                yield file

    def close(self) -> None:
        pass
