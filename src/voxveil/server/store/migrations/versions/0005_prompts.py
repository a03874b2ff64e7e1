"""The spoken prompt, sealed copies of credentials, and redeemed tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def _of_credential() -> sa.Column[bytes]:
    owner = sa.ForeignKey("credentials.id", ondelete="CASCADE")
    return sa.Column("credential_id", sa.LargeBinary, owner, primary_key=True)


def upgrade() -> None:
    required = sa.Column("require_prompt", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("applications", required)
    op.add_column("tickets", sa.Column("prompt", sa.Text))
    op.add_column("tickets", sa.Column("digits", sa.Text))
    op.add_column("credentials", sa.Column("passkey_id", sa.LargeBinary))
    op.create_table(
        "prompts",
        _of_credential(),
        sa.Column("digits", sa.Text),
        sa.Column("drawn", sa.Double, nullable=False),
        sa.Column("redraws", sa.JSON, nullable=False),
        sa.Column("misreadings", sa.JSON, nullable=False),
    )
    op.create_table(
        "sealed_copies", _of_credential(), sa.Column("sealed_data", sa.LargeBinary, nullable=False)
    )
    op.create_table(
        "redeemed_tokens",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("expires", sa.Double, nullable=False, index=True),
    )
