"""A server that has every metric to show."""

from contextlib import contextmanager

from tests.support.server import Server


@contextmanager
def measured_server(installation, facts, redis_url):
    """Yields an admin's client. `installation` is on PostgreSQL, where a replica can be named."""
    env = installation.env | {"FAIRDRAW_REDIS_URL": redis_url, "FAIRDRAW_REPLICA_URL": installation.home_url}
    with Server(installation.home_url, env=env) as server:
        client = server.client(facts["keys"]["admin"])
        client.post("/v1/campaigns/spring/draws", json={"user_id": "measured"}).raise_for_status()
        yield client
