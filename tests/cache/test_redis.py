from contextlib import closing

import pytest

from fairdraw.cache.redis import SharedCache
from fairdraw.errors import SetupError
from tests.support.daemon import wait_until


def test_after_one_failure_redis_is_left_alone_until_it_takes_writes_again(own_redis, monkeypatch):
    monkeypatch.setattr("fairdraw.cache.redis.PROBE_EVERY_S", 0.02)
    with closing(SharedCache(own_redis.url)) as cache:
        assert own_redis.send("CONFIG SET maxmemory 1") == "+OK"

        assert cache.attempt(lambda redis: redis.incr("n")) is None
        assert cache.attempt(lambda redis: redis.ping()) is None

        assert own_redis.send("CONFIG SET maxmemory 0") == "+OK"
        wait_until(lambda: cache.is_up, "Redis to be found again")
        assert cache.attempt(lambda redis: redis.incr("n")) == 1


def test_wrong_url_is_refused_without_quoting_its_password():
    with pytest.raises(SetupError, match="FAIRDRAW_REDIS_URL") as caught:
        SharedCache("http://:hunter2@127.0.0.1")

    assert "hunter2" not in str(caught.value)
