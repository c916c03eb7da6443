"""What a team needs. It reads and rewrites no row."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    _limit_keys()
    _mark_rehearsals()
    _add_privacy()
    _add_staff()
    _add_reports()
    _keep_submissions()


def _keep_submissions() -> None:
    op.create_table(
        "submissions",
        sa.Column("session", sa.LargeBinary(), primary_key=True),
        sa.Column("id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), primary_key=True),
        sa.Column("at_ms", sa.BigInteger(), nullable=False),
        sa.Column("answer", sa.LargeBinary()),
    )


def _add_privacy() -> None:
    name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "guard_hits",
        sa.Column("user_id", name, primary_key=True),
        sa.Column("subject", name, primary_key=True),
        sa.Column("campaign", name, primary_key=True),
        sa.Column("last_ms", sa.BigInteger(), nullable=False),
    )
    op.create_index("guard_hits_age", "guard_hits", ["last_ms"])
    op.create_table(
        "player_handles",
        sa.Column("digest", sa.LargeBinary(), primary_key=True),
        sa.Column("player", sa.LargeBinary(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.Column("made_ms", sa.BigInteger(), nullable=False),
    )
    op.create_index("player_handles_age", "player_handles", ["made_ms"])
    op.create_table(
        "retention_spans",
        sa.Column("kind", name, primary_key=True),
        sa.Column("owner", name, primary_key=True),
        sa.Column("last", sa.BigInteger(), primary_key=True),
        sa.Column("first", sa.BigInteger(), nullable=False),
        sa.Column("since_ms", sa.BigInteger(), nullable=False),
    )


def _limit_keys() -> None:
    op.add_column("api_keys", sa.Column("campaigns", sa.Text()))
    op.add_column("api_keys", sa.Column("expires_ms", sa.BigInteger()))


def _mark_rehearsals() -> None:
    op.add_column("campaigns", sa.Column("rehearsal", sa.SmallInteger()))
    op.add_column("campaigns", sa.Column("deleting", sa.SmallInteger()))
    op.add_column("code_sets", sa.Column("rehearsal", sa.Text()))


def _add_staff() -> None:
    name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "staff",
        sa.Column("id", name, primary_key=True),
        sa.Column("email", name, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("campaigns", sa.Text()),
        sa.Column("password_hash", sa.Text()),
        sa.Column("link_digest", sa.LargeBinary()),
        sa.Column("link_expires_ms", sa.BigInteger()),
        sa.Column("created_ms", sa.BigInteger(), nullable=False),
        sa.Column("signed_in_ms", sa.BigInteger()),
        sa.Column("disabled_ms", sa.BigInteger()),
    )
    op.create_index("staff_email", "staff", ["email"], unique=True)


def _add_reports() -> None:
    op.add_column("uses", sa.Column("currency", sa.Text()))
    op.create_table(
        "report_tallies",
        sa.Column("campaign", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("stamp", sa.BigInteger(), nullable=False),
        sa.Column("basis", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("tally", sa.Text(), nullable=False),
    )
    op.create_table(
        "report_changes",
        sa.Column("campaign", sa.Integer(), primary_key=True),
        sa.Column("tag", sa.BigInteger(), primary_key=True),
        sa.Column("changes", sa.Text(), nullable=False),
        sqlite_with_rowid=False,
    )
