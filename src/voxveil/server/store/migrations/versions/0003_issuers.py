"""The API key that issued each ticket and gallery token, and each gallery's writer."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in ("access_keys", "tickets"):
        with op.batch_alter_table(name) as table:
            table.add_column(sa.Column("issued_by", sa.LargeBinary))
            table.create_foreign_key(
                f"{name}_issued_by_fkey",
                "access_keys",
                ["issued_by"],
                ["digest"],
                ondelete="CASCADE",
            )
    op.add_column("galleries", sa.Column("writer_key", sa.LargeBinary))
