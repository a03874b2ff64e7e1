"""The tables of logins. Times are Unix seconds. A change here needs a migration."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
)

metadata = MetaData()

# SQLite numbers rows by itself only when the key's type is INTEGER.
RowId = BigInteger().with_variant(Integer, "sqlite")

settings = Table(
    "settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
key_slots = Table(
    "key_slots",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("wrapped", LargeBinary, nullable=False),
)
signing_keys = Table(
    "signing_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("public_jwk", JSON, nullable=False),
    Column("slot_id", RowId, ForeignKey("key_slots.id"), nullable=False),
    Column("retired", Double),
)
applications = Table(
    "applications",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("origins", JSON, nullable=False),
    Column("require_prompt", Boolean, nullable=False, server_default=false()),
)
# Gallery tokens and tickets go with the API key that they were issued by.
access_keys = Table(
    "access_keys",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("application_id", Text, ForeignKey("applications.id"), nullable=False),
    Column("gallery", Text),
    Column("created", Double, nullable=False),
    Column("issued_by", LargeBinary, ForeignKey("access_keys.digest", ondelete="CASCADE")),
)
calibrations = Table(
    "calibrations",
    metadata,
    Column("application_id", Text, ForeignKey("applications.id"), primary_key=True),
    Column("model", Text, primary_key=True),
    Column("card", Text, nullable=False),
)
users = Table(
    "users",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("application_id", Text, ForeignKey("applications.id"), nullable=False),
    Column("name", Text, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("failure_times", LargeBinary, nullable=False),
    UniqueConstraint("application_id", "name"),
)
credentials = Table(
    "credentials",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("user_id", RowId, ForeignKey("users.id"), nullable=False, index=True),
    Column("scheme", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("public_key", LargeBinary, nullable=False),
    Column("slot_id", RowId, ForeignKey("key_slots.id"), nullable=False),
    Column("sealed_secret", LargeBinary, nullable=False),
    Column("counter", BigInteger, nullable=False),
    Column("label", Text),
    Column("consent_purpose", Text, nullable=False),
    Column("consent_notice", Text),
    Column("enrolled", Double, nullable=False),
    Column("last_used", Double, nullable=False),
    Column("passkey_id", LargeBinary),  # set if it has a sealed copy
)


def _of_credential() -> Column[bytes]:
    owner = ForeignKey("credentials.id", ondelete="CASCADE")
    return Column("credential_id", LargeBinary, owner, primary_key=True)


sealed_copies = Table(
    "sealed_copies",
    metadata,
    _of_credential(),
    Column("sealed_data", LargeBinary, nullable=False),
)
prompts = Table(
    "prompts",
    metadata,
    _of_credential(),
    Column("digits", Text),
    Column("drawn", Double, nullable=False),
    Column("redraws", JSON, nullable=False),
    Column("misreadings", JSON, nullable=False),
)
# A ticket for a login also holds that login's state between its messages.
tickets = Table(
    "tickets",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("application_id", Text, ForeignKey("applications.id"), nullable=False),
    Column("user_name", Text, nullable=False),
    Column("purpose", Text, nullable=False),
    Column("nonce", Text),
    Column("valid_from", Double, nullable=False),
    Column("start_message", LargeBinary),
    Column("server_name", Text),
    Column("challenge", LargeBinary),
    Column("issued_by", LargeBinary, ForeignKey("access_keys.digest", ondelete="CASCADE")),
    Column("prompt", Text),  # "required" or "waived", over the application's setting
    Column("digits", Text),  # those that it was shown and, once challenged, those that were read
)
redeemed_tokens = Table(
    "redeemed_tokens",
    metadata,
    Column("id", Text, primary_key=True),
    Column("expires", Double, nullable=False, index=True),
)
events = Table(
    "events",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("application_id", Text, ForeignKey("applications.id"), nullable=False),
    Column("user_id", RowId, ForeignKey("users.id", ondelete="SET NULL")),
    Column("credential_id", LargeBinary),
    Column("event", Text, nullable=False),
    Column("time", Double, nullable=False),
    Index("ix_events_user_id", "user_id"),
)
