"""The fault tests mean something only if these servers really stop, hang and come back."""

import psycopg
import pytest


def test_postgres_keeps_commits_through_a_crash_and_a_restart(own_postgres):
    url = own_postgres.create_database()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE TABLE kept AS SELECT 7 AS number")
        own_postgres.crash()
        with pytest.raises(psycopg.OperationalError):
            connection.execute("SELECT 1")

    own_postgres.start()
    own_postgres.restart()

    assert "automatic recovery" in own_postgres.log()
    with psycopg.connect(url) as connection:
        assert connection.execute("SELECT number FROM kept").fetchall() == [(7,)]


def test_frozen_postgres_answers_only_once_thawed(own_postgres):
    own_postgres.freeze()
    assert not own_postgres.is_ready()
    own_postgres.thaw()
    assert own_postgres.is_ready()


def test_redis_comes_back_empty_from_a_crash(own_redis):
    assert own_redis.send("INCR visits") == ":1"
    own_redis.crash()
    assert not own_redis.is_ready()
    own_redis.restart()
    assert own_redis.send("EXISTS visits") == ":0"


def test_frozen_redis_answers_only_once_thawed(own_redis):
    own_redis.freeze()
    with pytest.raises(TimeoutError):
        own_redis.send("PING", timeout_s=0.1)
    own_redis.thaw()
    assert own_redis.is_ready()
