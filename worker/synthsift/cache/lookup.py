"""The cache as the pipeline sees it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pydantic import BaseModel

from synthsift.cache.fingerprint import FramePrint
from synthsift.events import Media, NearMatch
from synthsift.evidence import Evidence
from synthsift.settings.cache import CacheSettings


class Entry(BaseModel):
    evidence: Evidence
    near_matches: list[NearMatch] = []


class Match(BaseModel):
    evidence: Evidence | None = None
    near_matches: list[NearMatch] = []


class Cache:
    def __init__(self, settings: CacheSettings, model_version: str) -> None:
        import redis

        assert settings.url
        self._redis = redis.Redis.from_url(settings.url.get_secret_value(), socket_timeout=0.25)
        self._faults = redis.RedisError
        self._prefix = f"synthsift:cache:{model_version}:"

    @contextmanager
    def exact(self, sha256: str) -> Iterator[Entry | None]:
        stored = None
        with suppress(self._faults):
            stored = self._redis.get(self._prefix + sha256)
        yield Entry.model_validate_json(stored) if stored else None

    @contextmanager
    def similar(self, media: Media, prints: list[FramePrint]) -> Iterator[Match]:
        yield Match()

    def store(self, evidence: Evidence, prints: list[FramePrint], match: Match) -> None:
        with suppress(self._faults):
            self._redis.set(
                self._prefix + evidence.media.sha256, Entry(evidence=evidence).model_dump_json(), 3600
            )

    def close(self) -> None:
        self._redis.close()
