"""The tables of galleries. A change here needs a migration."""

from sqlalchemy import BigInteger, Column, ForeignKey, LargeBinary, Table, Text, UniqueConstraint

from voxveil.server.store.tables import RowId, metadata

# Until its first commit a gallery has version 0 and no manifest, and only holds staged parts.
galleries = Table(
    "galleries",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("application_id", Text, ForeignKey("applications.id"), nullable=False),
    Column("name", Text, nullable=False),
    Column("scheme", Text, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("manifest_id", LargeBinary),
    Column("block_ids", LargeBinary, nullable=False),
    Column("writer_key", LargeBinary),  # the Ed25519 public key that signs commits
    UniqueConstraint("application_id", "name"),
)
gallery_parts = Table(
    "gallery_parts",
    metadata,
    Column("gallery_id", RowId, ForeignKey("galleries.id", ondelete="CASCADE"), primary_key=True),
    Column("id", LargeBinary, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)
gallery_history = Table(
    "gallery_history",
    metadata,
    Column("gallery_id", RowId, ForeignKey("galleries.id", ondelete="CASCADE"), primary_key=True),
    Column("version", BigInteger, primary_key=True),
    Column("manifest_id", LargeBinary, nullable=False),
)
