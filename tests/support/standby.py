"""A streaming standby of a throwaway PostgreSQL server."""

import secrets
from urllib.parse import urlsplit

from tests.support.daemon import wait_until
from tests.support.postgres import Postgres


class Standby(Postgres):
    """Starts as a copy of the running `primary`. A synchronous one holds up the primary's commits."""

    def __init__(self, primary: Postgres, *, synchronous: bool = False, **settings: str) -> None:
        # A standby refuses to start with lower limits than its primary's.
        inherited = {name: value for name, value in primary.settings.items() if name != "port"}
        super().__init__(**inherited | settings)
        self.primary = primary
        self._synchronous = synchronous

    def url_of(self, url: str) -> str:
        """The URL of this server's copy of a database on the primary."""
        return self._url(urlsplit(url).path[1:])

    def start(self) -> None:
        super().start()
        if self.query("SELECT pg_is_in_recovery()"):
            if self._synchronous:
                self.primary.configure(synchronous_standby_names="*")
            wait_until(self.is_streaming, "the standby to stream")

    def is_streaming(self) -> bool:
        state = "sync_state = 'sync'" if self._synchronous else "true"
        streaming = f"""SELECT count(*) FROM pg_stat_replication
            WHERE application_name = 'standby{self.port}' AND state = 'streaming' AND {state}"""
        return bool(self.primary.query(streaming))

    def catch_up(self) -> None:
        """Wait until everything that the primary has committed is visible here."""
        position = self.primary.query("SELECT pg_current_wal_flush_lsn()::text")
        wait_until(lambda: self.query(f"SELECT pg_last_wal_replay_lsn() >= '{position}'"), "the replay")

    def pause_replay(self) -> None:
        """Go on receiving changes, but show none of them."""
        self.query("SELECT pg_wal_replay_pause()")
        wait_until(lambda: self.query("SELECT pg_get_wal_replay_pause_state() = 'paused'"), "the pause")

    def resume_replay(self) -> None:
        self.query("SELECT pg_wal_replay_resume()")

    def promote(self) -> None:
        assert self.query("SELECT pg_promote()")

    def _create_cluster(self) -> None:
        source = f"{self.primary.url}?application_name=standby{self.port}"
        flags = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"]
        # Without a slot, a primary that recovers from a crash may drop log that the standby still needs.
        flags += ["--create-slot", f"--slot=standby_{secrets.token_hex(4)}"]
        self._run_program("pg_basebackup", *flags, f"--dbname={source}", f"--pgdata={self._data}")
        # Once promoted, it must not wait for a standby that it does not have.
        with (self._data / "postgresql.auto.conf").open("a") as settings:
            settings.write("synchronous_standby_names = ''\n")


def failover_url(url: str, *servers: Postgres) -> str:
    """`url` with several hosts in place of its one."""
    hosts = ",".join(f"127.0.0.1:{server.port}" for server in servers)
    return f"postgresql://postgres@{hosts}{urlsplit(url).path}"
