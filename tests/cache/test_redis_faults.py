"""Each test starts a Redis of its own, and mistreats it."""

import subprocess
import time

import pytest
import redis

from ops.stack.install import program
from ops.stack.redis import Redis
from ops.stack.server import HOST, free_port
from synthsift.errors import SynthsiftError
from tests.cache.pictures import evidence_of, photo, repost, seen, send

ORIGINAL, COPY, OTHER = seen(photo()), seen(repost(photo())), seen(photo(1))


@pytest.fixture
def server(make_server):
    with make_server(Redis) as server, redis.from_url(server.url) as server.client:
        yield server


def assert_scored_afresh(cache, upload):
    assert send(cache, upload, 7) == ("miss", evidence_of(upload, 7), [])


def test_down_and_back(server, cache_at):
    cache = cache_at(server.url, retry_after_s=0)
    send(cache, ORIGINAL)
    server.kill()
    assert_scored_afresh(cache, ORIGINAL)
    assert not cache.ping()
    assert not cache.forget(ORIGINAL.media.sha256)
    server.start()
    assert cache.ping()
    assert [send(cache, upload).how for upload in (ORIGINAL, COPY)] == ["miss", "perceptual"]


def test_frozen_it_costs_one_timeout_and_is_then_left_alone(server, cache_at):
    cache = cache_at(server.url, timeout_s=1, retry_after_s=60)
    send(cache, ORIGINAL)
    server.freeze()
    start = time.monotonic()
    for _ in range(10):
        assert_scored_afresh(cache, ORIGINAL)
    assert 1 <= time.monotonic() - start < 8


def test_a_late_answer_is_not_taken_for_the_next_uploads(server, cache_at):
    cache = cache_at(server.url, timeout_s=0.5, retry_after_s=0)
    send(cache, ORIGINAL)
    server.freeze()
    assert_scored_afresh(cache, ORIGINAL)
    server.thaw()
    assert_scored_afresh(cache, OTHER)


@pytest.mark.parametrize("fault", ["flush", "kill"])
def test_lost_while_an_upload_is_scored(server, cache_at, fault):
    def score(upload):
        if fault == "kill":
            server.kill()
        else:
            server.client.flushall()
            server.client.script_flush()
        return evidence_of(upload)

    cache = cache_at(server.url)
    assert send(cache, ORIGINAL, score=score).evidence == evidence_of(ORIGINAL)
    assert send(cache, COPY).how == {"flush": "perceptual", "kill": "miss"}[fault]


def test_full_it_serves_what_it_has_and_can_still_erase(server, cache_at):
    cache = cache_at(server.url)
    send(cache, ORIGINAL)
    server.client.config_set("maxmemory", 1)
    assert [send(cache, upload).how for upload in (ORIGINAL, COPY, COPY)] == [
        "exact",
        "perceptual",
        "perceptual",
    ]
    assert_scored_afresh(cache, OTHER)
    assert cache.forget(ORIGINAL.media.sha256)
    assert_scored_afresh(cache, ORIGINAL)


def test_evicting_it_never_gives_the_wrong_signals(server, cache_at):
    cache = cache_at(server.url)
    pictures = [photo(seed, 640, 360) for seed in range(30)]
    send(cache, OTHER)
    server.client.config_set("maxmemory-policy", "volatile-lru")
    server.client.config_set("maxmemory", server.client.info("memory")["used_memory"] + 400_000)
    for upload in seen, lambda pixels: seen(repost(pixels)):
        assert [send(cache, upload(pixels), n).logit for n, pixels in enumerate(pictures)] == list(range(30))
    assert server.client.info("stats")["evicted_keys"] > 0


def test_a_user_with_the_documented_rights_and_a_wrong_password(server, cache_at, prefix, caplog):
    rights = "+@read +@write +@scripting +@connection +time -@dangerous"
    server.client.execute_command(f"ACL SETUSER sift on >p@ss/word ~{prefix}* {rights}")
    server.client.execute_command("ACL SETUSER default resetpass >another")
    cache = cache_at(server.url.replace("//", "//sift:p%40ss%2Fword@"))
    assert [send(cache, upload).how for upload in (ORIGINAL, COPY, COPY)] == ["miss", "perceptual", "exact"]
    wrong = cache_at(server.url.replace("//", "//sift:hush@"))
    assert_scored_afresh(wrong, ORIGINAL)
    assert not wrong.ping()
    assert "invalid username-password" in caplog.text
    assert "hush" not in caplog.text
    assert cache.forget(ORIGINAL.media.sha256)


def test_tls_checks_the_certificate_and_the_name(make_server, cache_at, tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=cache -addext subjectAltName=IP:{HOST}".split()
    subprocess.run([program("openssl", "openssl"), *request, "-keyout", key, "-out", certificate], check=True)
    server = make_server(Redis)
    server.command += ["--tls-port", str(port), "--tls-key-file", key]
    server.command += ["--tls-cert-file", certificate, "--tls-ca-cert-file", certificate]
    mine, trust = f"ssl_certfile={certificate}&ssl_keyfile={key}", f"ssl_ca_certs={certificate}"
    with server:
        cache = cache_at(f"rediss://{HOST}:{port}?{mine}&{trust}")
        assert [send(cache, upload).how for upload in (ORIGINAL, COPY)] == ["miss", "perceptual"]
        for url in f"{HOST}:{port}?{mine}", f"localhost:{port}?{mine}&{trust}", f"{HOST}:{port}?{trust}":
            assert_scored_afresh(cache_at(f"rediss://{url}"), ORIGINAL)


@pytest.mark.parametrize("url", ["u:hush@cache:6379", "redis://u:hush/x@cache", "redis://u:hush@cache?sll=1"])
def test_a_bad_url_is_refused_without_showing_its_password(cache_at, url):
    with pytest.raises(SynthsiftError, match=r"cache\.url") as refusal:
        cache_at(url)
    assert "hush" not in str(refusal.value)
