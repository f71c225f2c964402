from typing import Literal

from pydantic import Field, SecretStr, field_validator

from synthsift.settings.section import Section

DAY_S = 24 * 3600
SHADOW_SUFFIX = "-shadow"
"""What a shadow worker adds to `key_prefix`."""


class CacheSettings(Section):
    url: SecretStr | None = Field(
        None, description="redis://, rediss:// (TLS) or unix://, with any user and password. Unset: no cache"
    )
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

    @field_validator("index_bits", mode="before")
    @classmethod
    def _from_variable(cls, bits: object) -> object:
        return int(bits) if isinstance(bits, str) else bits
