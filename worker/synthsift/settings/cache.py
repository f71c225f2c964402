from pydantic import SecretStr

from synthsift.settings.section import Section


class CacheSettings(Section):
    url: SecretStr | None = None
