"""Settings of an installation. Each field is also the variable FAIRDRAW_<NAME>."""

import os
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from fairdraw.errors import SetupError


class Settings(Struct, frozen=True, kw_only=True):
    database_url: str = "sqlite:///fairdraw-data/fairdraw.db"
    databases: str = ""
    replica_url: str | None = None
    redis_url: str | None = None
    secret: str | None = None
    pool_size: Annotated[int, Meta(ge=5, le=200)] = 10
    writer_process: Literal["auto", "on", "off"] = "auto"
    queue_max: Annotated[int, Meta(ge=1, le=1_000_000)] = 10_000
    queue_wait_ms: Annotated[int, Meta(ge=1, le=60_000)] = 1_000
    idle_timeout_s: Annotated[int, Meta(ge=1, le=86_400)] = 75
    worker_timeout_s: Annotated[int, Meta(ge=2, le=86_400)] = 10
    code_pool_size: Annotated[int, Meta(ge=0, le=100_000)] = 10_000
    guesses_per_key: Annotated[int, Meta(ge=1, le=1_000_000)] = 60
    guesses_per_user: Annotated[int, Meta(ge=1, le=1_000_000)] = 10
    guesses_per_address: Annotated[int, Meta(ge=1, le=1_000_000)] = 30
    guards: Literal["on", "off"] = "on"
    guard_memory_mb: Annotated[int, Meta(ge=1, le=100_000)] = 64
    guard_redis_mb: Annotated[int, Meta(ge=1, le=1_000_000)] = 256
    trusted_proxies: str = ""
    token_secret: str | None = None
    webhooks_private: Literal["refuse", "allow"] = "refuse"
    beacon_urls: str = ""
    retention_days: Annotated[int, Meta(ge=1, le=36_500)] | None = None
    winner_retention_days: Annotated[int, Meta(ge=1, le=36_500)] | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    def __repr__(self) -> str:
        return "Settings(...)"  # URLs carry passwords


def load_settings(**chosen: Any) -> Settings:
    """Take each setting from `chosen`, or else the environment, or else its default."""
    values = {}
    for field in msgspec.structs.fields(Settings):
        variable = f"FAIRDRAW_{field.name.upper()}"
        value = chosen.pop(field.name, None)
        if value is None:
            value = os.environ.get(variable, "").strip() or None
        if value is None:
            continue
        try:
            values[field.name] = msgspec.convert(value, field.type, strict=False)
        except msgspec.ValidationError as error:
            raise SetupError(f"{variable}: {error}; unset it to use {field.default!r}") from None
    return Settings(**values, **chosen)
