"""Redis replication, and a throwaway Sentinel."""

import redis

from tests.support.daemon import wait_until
from tests.support.redis import Redis

SERVICE = "shop"


class Sentinel(Redis):
    """Watches `master`, on its TLS port if one is given. It needs no second opinion for a failover."""

    def __init__(self, master: Redis, tls_port: int | None = None, /, **settings: str) -> None:
        super().__init__(**settings)
        lines = [
            f"sentinel monitor {SERVICE} 127.0.0.1 {tls_port or master.port} 1",
            f"sentinel down-after-milliseconds {SERVICE} 1000",
            f"sentinel failover-timeout {SERVICE} 2000",
            *([f"sentinel auth-pass {SERVICE} {master.password}"] if master.password else []),
        ]
        (self.folder / "sentinel.conf").write_text("\n".join(lines) + "\n")

    def command(self) -> list[str]:
        program, *flags = super().command()
        return [program, str(self.folder / "sentinel.conf"), "--sentinel", *flags]

    def wait_for_replica(self) -> None:
        """Until it knows one that it could promote."""
        with client_of(self) as client:
            wait_until(
                lambda: any(each["master-link-status"] == "ok" for each in client.sentinel_slaves(SERVICE)),
                "Sentinel to find the replica",
            )


def client_of(server: Redis) -> redis.Redis:
    return redis.Redis("127.0.0.1", server.port, password=server.password, protocol=2)


def follow(replica: Redis, master: Redis) -> None:
    """Make one server a replica of the other, and wait for its copy."""
    assert master.send("CONFIG SET repl-diskless-sync-delay 0") == "+OK"
    with client_of(replica) as client:
        client.config_set("masterauth", master.password or "")
        client.replicaof("127.0.0.1", master.port)
        wait_until(lambda: client.info("replication")["master_link_status"] == "up", "the replica's copy")
