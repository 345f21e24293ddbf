"""Settings that say where the services run and how much they may store."""

from pathlib import Path
from typing import Self

from pydantic import (
    BaseModel,
    ByteSize,
    ConfigDict,
    Field,
    FilePath,
    IPvAnyNetwork,
    SecretStr,
    model_validator,
)

_MIB = 1024**2
_GIB = 1024**3
# A log keeps the message at its reader's checkpoint, and must take the next. Each may be 1 MiB.
LOG_BYTES_MIN = 2 * _MIB


class Section(BaseModel):
    # Errors must not quote their input, which may be a secret.
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, coerce_numbers_to_str=True)


class NatsSettings(Section):
    url: SecretStr = SecretStr("nats://127.0.0.1:4222")  # or several, joined by commas
    user: str | None = None
    password: SecretStr | None = None
    password_file: FilePath | None = None
    credentials_file: FilePath | None = None
    nkey_file: FilePath | None = None
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    replicas: int = Field(1, ge=1, le=5)

    def secret_password(self) -> str | None:
        return secret_of(self.password, self.password_file)


class HttpSettings(Section):
    host: str = "127.0.0.1"
    port: int = Field(8470, ge=1, le=65535)
    token: SecretStr | None = None
    token_file: FilePath | None = None
    advertise_url: str | None = None  # how other services reach this one
    user_header: str | None = None  # in which a proxy names the user whom it has signed in
    trusted_proxies: tuple[IPvAnyNetwork, ...] = ()

    @model_validator(mode="after")
    def _proxy_is_named(self) -> Self:
        if bool(self.user_header) != bool(self.trusted_proxies):
            raise ValueError("give both of `user_header` and `trusted_proxies`, or neither")
        return self

    def secret_token(self) -> str | None:
        return secret_of(self.token, self.token_file)


class StorageSettings(Section):
    """The most that each stream may hold. Partitions share their log's budget equally."""

    input_bytes: ByteSize = Field(ByteSize(2 * _GIB), ge=LOG_BYTES_MIN)
    log_bytes: ByteSize = ByteSize(4 * _GIB)  # for each of the two logs of frames
    results_bytes: ByteSize = Field(ByteSize(512 * _MIB), ge=LOG_BYTES_MIN)
    public_bytes: ByteSize = Field(ByteSize(512 * _MIB), gt=0)  # for each public output stream
    rejects_bytes: ByteSize = Field(ByteSize(16 * _MIB), gt=0)
    state_bytes: ByteSize = Field(ByteSize(12 * _GIB), ge=_MIB)


class LimitSettings(Section):
    series_per_partition: int = Field(500_000, ge=1)
    room_labels: int = Field(500, ge=2)


def bearer(token: str | None) -> dict[bytes, bytes]:
    """The header that shows a token. As bytes, since a token may hold any character."""
    return {b"Authorization": f"Bearer {token}".encode()} if token else {}


def secret_of(value: SecretStr | None, file: Path | None) -> str | None:
    if value is not None:
        return value.get_secret_value() or None
    return file.read_text().strip() or None if file else None
