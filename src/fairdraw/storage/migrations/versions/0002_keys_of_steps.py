"""The key that took each step in a code's history, what an action changed, and readings of the clock.

It only adds tables, and columns that may be null, so it is quick on any size of table, and a server of revision 0001
that is still running comes to no harm.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("codes", sa.Column("issued_by", sa.Text()))
    op.add_column("codes", sa.Column("voided_by", sa.Text()))
    op.add_column("code_sets", sa.Column("voided_by", sa.Text()))
    op.add_column("uses", sa.Column("confirmed_by", sa.Text()))
    op.add_column("uses", sa.Column("undone_by", sa.Text()))
    op.add_column("actions", sa.Column("detail", sa.Text()))
    op.create_table(
        "clock_readings",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("running_ms", sa.BigInteger(), nullable=False),
        sa.Column("offset_ms", sa.BigInteger(), nullable=False),
    )
