"""Redeeming a login's token, which succeeds once."""

import time
from typing import Any

from sqlalchemy import delete, insert
from sqlalchemy.exc import IntegrityError

from voxveil.api import applications as api
from voxveil.errors import InvalidTokenError
from voxveil.server.callers import Caller, handles
from voxveil.server.policy import DAY
from voxveil.server.signing import Signer
from voxveil.server.store.credentials import credentials_of, find_user
from voxveil.server.store.database import Database
from voxveil.server.store.tables import redeemed_tokens


class Tokens:
    def __init__(self, database: Database, signer: Signer) -> None:
        self._database = database
        self._signer = signer

    @handles(api.REDEEM_TOKEN)
    def redeem(self, caller: Caller, request: api.RedeemRequest) -> api.Redeemed:
        claims, now = self._signer.claims_of(request.token), time.time()
        if claims["aud"] != caller.application_name:
            raise InvalidTokenError("The token is for another application.")
        if claims["sub"] != request.user:
            raise InvalidTokenError("The token is for another user.")
        if request.nonce not in (None, claims.get("nonce")):
            raise InvalidTokenError("The token does not carry that nonce.")
        if now >= claims["exp"]:
            raise InvalidTokenError("The token has expired.")
        self._spend(caller, claims, now)
        return api.Redeemed(
            user=claims["sub"],
            device=claims["device"],
            scheme=claims["scheme"],
            model=claims["model"],
            prompt=claims.get("prompt", False),
            prompt_waived=claims.get("prompt_waived", False),
            reenroll=claims.get("reenroll", False),
            nonce=claims.get("nonce"),
        )

    def _spend(self, caller: Caller, claims: dict[str, Any], now: float) -> None:
        """By its id, since anybody can turn an ECDSA signature into a second one."""
        # Ids outlast their tokens, in case a clock is set back.
        forgotten = delete(redeemed_tokens).where(redeemed_tokens.c.expires < now - DAY)
        spent = insert(redeemed_tokens).values(id=claims["jti"], expires=claims["exp"])
        try:
            with self._database.write() as connection:
                user = find_user(connection, caller.application_id, claims["sub"])
                held = credentials_of(connection, user) if user else []
                if claims["device"] not in (row.id.hex() for row in held):
                    raise InvalidTokenError("The token's device has been revoked.")
                connection.execute(spent)
                connection.execute(forgotten)
        except IntegrityError:
            raise InvalidTokenError("The token has been redeemed already.") from None
