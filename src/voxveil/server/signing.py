"""The JWT that an accepted login earns, and the rotating keys that sign it."""

import json
import secrets
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from cryptography.hazmat.primitives.asymmetric import ec
from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, true, update

from voxveil._util.vault import wrapping_key_id
from voxveil.errors import InvalidTokenError
from voxveil.server.policy import Policy
from voxveil.server.store.database import Database
from voxveil.server.store.key_slots import KeySlots
from voxveil.server.store.tables import key_slots, signing_keys

if TYPE_CHECKING:
    from jwt import PyJWK

ALGORITHM = "ES256"
RELOAD_SECONDS = 1
# A new key is published this long before it signs, since JWT libraries fetch keys sparingly.
NOTICE_SECONDS = 60
# A retired key stays published for longer than any token that it signed can live.
GRACE_SECONDS = 3600
# Voice biometric, and proof of possession of a software key (RFC 8176).
METHODS = ["vbm", "swk"]

_P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
_IS_NEWEST = signing_keys.c.retired.is_(None)
_ACTIVE = (
    select(signing_keys.c.id, key_slots.c.wrapped)
    .join(key_slots)
    .where(_IS_NEWEST | (signing_keys.c.retired > bindparam("now")))
    .order_by(signing_keys.c.retired.nulls_last())
)

Sign = Callable[[dict[str, Any]], str]


class Signer:
    def __init__(self, database: Database, slots: KeySlots, policy: Policy) -> None:
        self._database = database
        self._slots = slots
        self._policy = policy
        self._loaded: tuple[str, Sign] | None = None
        self._checked = float("-inf")

    def current(self) -> Sign:
        """A function that signs claims with the active key. The first is made on first use."""
        if self._loaded is None or time.monotonic() - self._checked > RELOAD_SECONDS:
            while not (active := self._database.rows(_ACTIVE, {"now": time.time()})):
                with self._database.write() as connection:
                    self._add_key(connection)
            key = active[0]
            if self._loaded is None or self._loaded[0] != key.id:
                private = _private_jwk(self._slots.open(key.wrapped))
                self._loaded = key.id, partial(self._sign, key.id, private)
            self._checked = time.monotonic()
        return self._loaded[1]

    def jwks(self) -> dict[str, list[dict[str, str]]]:
        published = _IS_NEWEST | (signing_keys.c.retired > time.time() - GRACE_SECONDS)
        rows = self._database.rows(select(signing_keys).where(published))
        return {"keys": [row.public_jwk for row in rows]}

    def claims_of(self, token: str) -> dict[str, Any]:
        """Checks only that a published key signed them."""
        import jwt

        keys = {key["kid"]: key for key in self.jwks()["keys"]}
        try:
            key = jwt.PyJWK(keys[jwt.get_unverified_header(token)["kid"]])
            claims: dict[str, Any] = json.loads(jwt.PyJWS().decode(token, key, [ALGORITHM]))
        except (jwt.PyJWTError, KeyError):
            raise InvalidTokenError("The token was not signed by this server.") from None
        return claims

    def rotate(self, *, revoke: bool = False) -> str:
        """Sign with a new key after the notice. `revoke` drops the old ones at once instead."""
        now = time.time()
        ended = true() if revoke else signing_keys.c.retired < now - GRACE_SECONDS
        with self._database.write() as connection:
            retire = update(signing_keys).where(_IS_NEWEST)
            connection.execute(retire, {"retired": now + NOTICE_SECONDS})
            self._drop(connection, ended)
            key_id = self._add_key(connection)
        self._database.scrub()
        return key_id

    def drop_unreadable_keys(self) -> None:
        """Those under a lost wrapping key. A new one is then made on first use."""
        lost = self._slots.lost_key_ids()
        held = self._database.rows(select(signing_keys.c.id, key_slots.c.wrapped).join(key_slots))
        ids = [row.id for row in held if wrapping_key_id(row.wrapped) in lost]
        with self._database.write() as connection:
            self._drop(connection, signing_keys.c.id.in_(ids))

    def _drop(self, connection: Connection, which: ColumnElement[bool]) -> None:
        slot_ids = connection.scalars(select(signing_keys.c.slot_id).where(which)).all()
        connection.execute(delete(signing_keys).where(signing_keys.c.slot_id.in_(slot_ids)))
        self._slots.erase(connection, slot_ids)

    def _add_key(self, connection: Connection) -> str:
        from jwt.algorithms import ECAlgorithm

        slot_id, secret = self._slots.create(connection)
        key_id = secrets.token_hex(8)
        jwk = ECAlgorithm.to_jwk(_private_key(secret).public_key(), as_dict=True)
        jwk |= {"kid": key_id, "alg": ALGORITHM, "use": "sig"}
        row = {"id": key_id, "public_jwk": jwk, "slot_id": slot_id}
        connection.execute(insert(signing_keys), row)
        return key_id

    def _sign(self, key_id: str, key: "PyJWK", claims: dict[str, Any]) -> str:
        import jwt

        now = int(time.time())
        claims = {
            "iss": self._policy.issuer,
            "iat": now,
            "exp": now + self._policy.token_seconds,
            "jti": secrets.token_urlsafe(16),
            "amr": METHODS,
        } | {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(claims, key, ALGORITHM, headers={"kid": key_id})


def _private_jwk(secret: bytes) -> "PyJWK":
    from jwt import PyJWK
    from jwt.algorithms import ECAlgorithm

    return PyJWK(ECAlgorithm.to_jwk(_private_key(secret), as_dict=True), ALGORITHM)


def _private_key(secret: bytes) -> ec.EllipticCurvePrivateKey:
    return ec.derive_private_key(1 + int.from_bytes(secret) % (_P256_ORDER - 1), ec.SECP256R1())
