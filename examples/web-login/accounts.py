"""The example's own users. A real application has these already."""

import hashlib
import hmac
import secrets
import sqlite3
from contextlib import closing
from pathlib import Path


class Accounts:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._run(
            "CREATE TABLE IF NOT EXISTS users "
            "(name PRIMARY KEY, salt, password, recovery, prompt_waived)"
        )

    def create(self, name: str, password: str) -> str | None:
        """The new user's recovery code, or None if the name is taken."""
        salt, code = secrets.token_bytes(16), secrets.token_hex(8)
        row = name, salt, _hash(password, salt), _hash(code, salt)
        try:
            self._run("INSERT INTO users VALUES (?, ?, ?, ?, 0)", *row)
        except sqlite3.IntegrityError:
            return None
        return code

    def has_password(self, name: str, password: str) -> bool:
        row = self._run("SELECT salt, password FROM users WHERE name = ?", name)
        salt, expected = row or (b"", b"")
        return hmac.compare_digest(_hash(password, salt), expected)

    def spend_code(self, name: str, typed: str) -> str | None:
        """A recovery code works once. Gives the next one, or None if this is not it."""
        (salt,) = self._run("SELECT salt FROM users WHERE name = ?", name) or (b"",)
        code, fresh = "".join(filter(str.isalnum, typed)).lower(), secrets.token_hex(8)
        swap = "UPDATE users SET recovery = ? WHERE name = ? AND recovery = ? RETURNING name"
        return fresh if self._run(swap, _hash(fresh, salt), name, _hash(code, salt)) else None

    def prompt_waived(self, name: str) -> bool:
        return bool(self._run("SELECT 1 FROM users WHERE name = ? AND prompt_waived", name))

    def waive_prompt(self, name: str, waived: bool) -> None:
        self._run("UPDATE users SET prompt_waived = ? WHERE name = ?", waived, name)

    def _run(self, statement: str, *values: str | bytes | bool) -> tuple | None:
        with closing(sqlite3.connect(self._path)) as database, database:
            return database.execute(statement, values).fetchone()


def _hash(secret: str, salt: bytes) -> bytes:
    return hashlib.scrypt(secret.encode(), salt=salt, n=2**14, r=8, p=5)
