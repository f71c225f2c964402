import pytest

from synthsift.errors import SynthsiftError
from synthsift.settings import load_settings

URL = "redis://user:hush@cache/0"


@pytest.mark.parametrize("saved", [URL, f"{URL}\n", f"\ufeff{URL}\r\n"])
def test_the_url_comes_from_a_file_and_stays_secret(saved, tmp_path, monkeypatch):
    (tmp_path / "url").write_bytes(saved.encode())
    monkeypatch.setenv("SYNTHSIFT_CACHE__URL_FILE", str(tmp_path / "url"))
    settings = load_settings()
    assert settings.cache.url.get_secret_value() == URL
    assert "hush" not in repr(settings) + settings.model_dump_json()


def test_a_file_that_gives_no_url_is_an_error(tmp_path):
    (tmp_path / "empty").write_text("\n")
    for cause, cache in {
        "is empty": {"url_file": tmp_path / "empty"},
        "cannot read url_file": {"url_file": URL},
        "not both": {"url_file": tmp_path / "empty", "url": URL},
    }.items():
        with pytest.raises(SynthsiftError, match=cause) as raised:
            load_settings(cache=cache)
        assert "hush" not in str(raised.value)
