"""What a team needs. It reads and rewrites no row."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    _limit_keys()


def _limit_keys() -> None:
    op.add_column("api_keys", sa.Column("campaigns", sa.Text()))
    op.add_column("api_keys", sa.Column("expires_ms", sa.BigInteger()))
