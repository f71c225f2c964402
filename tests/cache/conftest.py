from contextlib import ExitStack, closing
from uuid import uuid4

import pytest
import redis

from synthsift.cache.lookup import Cache
from synthsift.settings.cache import CacheSettings


@pytest.fixture
def prefix():
    return uuid4().hex


@pytest.fixture
def cache_at(prefix):
    with ExitStack() as opened:

        def make(url, version="v1", **changes):
            settings = CacheSettings(**{"url": url, "key_prefix": prefix, "timeout_s": 20} | changes)
            return opened.enter_context(closing(Cache(settings, version)))

        yield make


@pytest.fixture
def cache(cache_at, redis_url):
    return cache_at(redis_url)


@pytest.fixture
def client(redis_url):
    with redis.from_url(redis_url) as client:
        yield client
