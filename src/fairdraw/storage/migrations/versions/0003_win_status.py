"""A win's status, stored by name.

It reads `win_states` once and rewrites only the revoked wins there. It does not read the draws.

Older versions write `win_states` without the column: a server that was left running does, and so does one that
follows `migrate --to`. The default names their fulfilments, and the triggers name their revocations.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_UNNAMED = "NEW.revoked_ms IS NOT NULL AND NEW.status <> 'revoked'"


def upgrade() -> None:
    op.add_column("win_states", sa.Column("status", sa.Text(), nullable=False, server_default="fulfilled"))
    op.execute("UPDATE win_states SET status = 'revoked' WHERE revoked_ms IS NOT NULL")
    if op.get_bind().dialect.name == "sqlite":
        for change in ("insert", "update"):
            op.execute(
                f"""CREATE TRIGGER name_revocation_on_{change} AFTER {change} ON win_states WHEN {_UNNAMED}
                    BEGIN UPDATE win_states SET status = 'revoked' WHERE id = NEW.id; END"""
            )
    else:
        op.execute(
            """CREATE OR REPLACE FUNCTION name_revocation() RETURNS trigger LANGUAGE plpgsql
               AS $$ BEGIN NEW.status := 'revoked'; RETURN NEW; END $$"""
        )
        op.execute(
            f"""CREATE TRIGGER name_revocation BEFORE INSERT OR UPDATE ON win_states
                FOR EACH ROW WHEN ({_UNNAMED}) EXECUTE FUNCTION name_revocation()"""
        )
