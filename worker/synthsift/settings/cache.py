from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr, field_validator, model_validator

from synthsift.settings.section import Section

DAY_S = 24 * 3600
SHADOW_SUFFIX = "-shadow"
"""What a shadow worker adds to `key_prefix`."""


class CacheSettings(Section):
    url: SecretStr | None = Field(
        None, description="redis://, rediss:// (TLS) or unix://, with any user and password. Unset: no cache"
    )
    url_file: Path | None = Field(None, description="Holds the URL instead, as a mounted secret does")
    key_prefix: str = Field("synthsift:cache", min_length=1, description="Starts the name of every key")
    ttl_s: int = Field(
        7 * DAY_S, ge=1, le=3650 * DAY_S, description="How long an entry is kept. A hit does not renew it"
    )
    perceptual: bool = Field(
        True, description="Recognise re-encoded copies. When false, no thumbnail of any upload is stored"
    )
    timeout_s: float = Field(0.5, gt=0, le=60, description="The longest wait for one answer from Redis")
    retry_after_s: float = Field(5, ge=0, le=3600, description="How long Redis is left alone after a failure")
    wait_s: float = Field(
        20, gt=0, le=600, description="The longest wait for a copy that is being scored at the same time"
    )
    index_bits: Literal[16, 24] = Field(
        16, description="Bits of the hash that name an index bucket. Use 24 above 5 million entries"
    )

    @model_validator(mode="before")
    @classmethod
    def _read_url_file(cls, given: object) -> object:
        if not isinstance(given, dict) or not (file := given.get("url_file")):
            return given
        if given.get("url"):
            raise ValueError("give url or url_file, not both")
        try:
            url = Path(str(file)).read_text(encoding="utf-8-sig").strip()
        except OSError as error:  # Not its text: the "path" may be the URL, put here by mistake.
            raise ValueError(f"cannot read url_file: {error.strerror}") from None
        if not url:
            raise ValueError("url_file is empty")
        return given | {"url": url}

    @field_validator("index_bits", mode="before")
    @classmethod
    def _from_variable(cls, bits: object) -> object:
        return int(bits) if isinstance(bits, str) else bits
