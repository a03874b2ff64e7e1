"""Byte strings made of fields, each behind its 4-byte little-endian length."""

from voxveil.errors import ProtocolError

MAX_FIELDS = 1 << 16


def pack(*fields: bytes | memoryview) -> bytes:
    return b"".join(part for field in fields for part in (len(field).to_bytes(4, "little"), field))


def unpack(data: bytes, count: int | None = None) -> list[bytes]:
    """Split `data` into its fields, of which there must be `count` if that is given."""
    fields: list[bytes] = []
    end = 0
    while end < len(data) and len(fields) < (MAX_FIELDS if count is None else count):
        start = end + 4
        end = start + int.from_bytes(data[end:start], "little")
        fields.append(data[start:end])
    if end != len(data) or count not in (None, len(fields)):
        raise ProtocolError("The message is cut short or has the wrong number of fields.")
    return fields
