"""Remove each security check in turn, and confirm that a test fails.

Run `python scripts/mutate.py`, or name some of the files below. It works on a copy of the source.
"""

import ast
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROTOCOL = ["tests/login"]
ATTEMPTS = ["tests/server/test_attempts.py", "tests/server/test_records.py"]
PROMPTS = ["tests/server/test_prompts.py"]
COPIES = ["tests/server/test_sealed_copies.py"]
TOKENS = ["tests/server/test_tokens.py"]
REPLIES = ["tests/search/test_bgv.py", "tests/search/test_tampering.py"]
ACCESS = ["tests/server/test_access.py"]
SEALING = ["tests/server/test_vault.py"]
CONTROL = ["tests/wyoming/test_control.py"]
LOADER = ["tests/search/test_bindings.py"]
LIVE = "tests/device/test_live_login.py"
# A file, or after a colon the only functions of it that hold such checks.
TESTS_OF = {
    "schemes/login/verifier.py": PROTOCOL,
    "schemes/login/prover.py": PROTOCOL,
    "schemes/login/score_range.py": PROTOCOL,
    "schemes/envelope.py": [*PROMPTS, *PROTOCOL],
    "server/logins.py": [*PROMPTS, *ATTEMPTS, *COPIES, *TOKENS, "tests/server/test_http.py"],
    "server/prompts.py": PROMPTS,
    "server/tokens.py": TOKENS,
    "server/tickets.py": [*ATTEMPTS, *PROMPTS, *ACCESS],
    "server/store/credentials.py": ATTEMPTS,
    "server/signing.py:claims_of": TOKENS,
    "server/enrollment.py:enroll,_check_signatures": [*ACCESS, *ATTEMPTS],
    "server/applications.py:issue_gallery_token,revoke,_revoke_unattributed": [
        "tests/server/test_migrations.py",
        *ACCESS,
        "tests/search/test_service.py",
    ],
    "server/galleries/store.py:_locked_base,_check_signature,register_writer": [
        "tests/search/test_signatures.py",
        "tests/search/test_service.py",
    ],
    "_util/vault.py:seal,wrapping_key_id,_load": SEALING,
    "device/login.py:_is_prompted,_probe": [
        f"{LIVE}::test_a_recording_of_the_owner_is_not_enough",
        f"{LIVE}::test_cancels_and_silence_are_free_and_slips_are_limited",
    ],
    "prompt/decision.py:decide": ["tests/prompt/test_decision.py"],
    "wyoming/requests.py": CONTROL,
    "wyoming/control.py": CONTROL,
    "schemes/search/seal_bindings.py": LOADER,
    "schemes/search/ring.py:from_wire": [*LOADER, *REPLIES],
    "schemes/search/check.py": REPLIES,
    "schemes/search/manifest.py": REPLIES,
    "schemes/search/parts.py": REPLIES,
    "device/gallery/remote.py": REPLIES,
    "device/gallery/tracker.py": [*REPLIES, "tests/search/test_copies.py"],
}
# Statements that are checks although they are only calls.
GUARDS = (
    "spend(",
    "hold_challenge(",
    "hold_digits(",
    "use_digits(",
    "store_prompt(",
    "execute(spent)",
    "draw_digits(",
    "_check_signature",
    "_revoke_unattributed(",
)
# Checks of other shapes, each with a form that refuses less.
LOOSER = {
    "base + table.get(walk, highest + 1) <= highest": "walk in table",
    "self._signed(server_name, read, start.message, b'start')": "True",
    "self.context + self.digits.encode()": "self.context",
    "len(self.redraws) < policy.redraw_budget": "True",
    "now - self.drawn > policy.prompt_seconds": "True",
    "len(self.misreadings) < policy.misreading_budget": "True",
    "prompts.c.digits == digits": "True",
    "ticket.require_prompt": "False",
    "secrets.token_bytes(CHALLENGE_BYTES)": "commitment[:8]",
    "failures.charged(now, policy)": "failures",
    "-CLOCK_SKEW_SECONDS < time.time() - row.valid_from < life": "True",
    "policy.challenge_seconds": "policy.ticket_seconds",
    "credentials.c.user_id == bindparam('user')": "True",
    "pack(b'prompt', self.context, self.credential_id)": "pack(b'prompt', self.credential_id)",
    "prompt.misread(now)": "prompt",
    "alignment.cost <= MAX_COST * len(digits)": "True",
    "alignment.cost - cost_of_any_digits(open_ended) > MAX_MARGIN": "False",
    "overlap[kept].mean() > MAX_OVERLAP": "False",
    "accepted and sign": "sign",
    "bool(pending.digits)": "True",
    "ticket.prompt == 'waived'": "True",
    "ticket.nonce": "None",
    "jwt.PyJWS().decode(token, key, [ALGORITHM])": (
        "jwt.PyJWS().decode(token, options={'verify_signature': False})"
    ),
    "caller.key_digest": "None",
    "table.c.issued_by.is_(None)": "True",
    "galleries.c.manifest_id == request.manifest": "True",
    "secrets.token_bytes(_NONCE_BYTES)": "bytes(_NONCE_BYTES)",
    "_id_of(key) == key_id": "True",
    "proof.isascii()": "True",
    "secrets.token_bytes(16)": "bytes(16)",
    "read_event(reader, MAX_REQUEST_BYTES)": "read_event(reader)",
    "words.dtype == np.int64": "True",
    "words.size == polynomials * DEGREE": "True",
}


def nodes_of(place: str) -> list[ast.AST]:
    name, _, functions = place.partition(":")
    nodes = list(ast.walk(ast.parse((ROOT / "src/voxveil" / name).read_bytes())))
    if not functions:
        return nodes
    defined = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef)}
    return [node for function in functions.split(",") for node in ast.walk(defined[function])]


def weakenings(place: str) -> Iterator[tuple[ast.expr, str]]:
    """Each part of a check, with the text that would stop it from refusing anything."""
    for node in nodes_of(place):
        match node:
            case ast.If(test, [*_, ast.Raise() | ast.Return(ast.Constant(False))]):
                yield from _harmless(test)
            case ast.Return(ast.BinOp(op=ast.BitAnd()) as verdict):
                yield from ((n, "True") for n in ast.walk(verdict) if isinstance(n, ast.Name))
            case ast.Expr(ast.Call() as call) if any(g in ast.unparse(call) for g in GUARDS):
                yield call, "None"
            case ast.expr() if ast.unparse(node) in LOOSER:
                yield node, LOOSER[ast.unparse(node)]


def _harmless(condition: ast.expr) -> Iterator[tuple[ast.expr, str]]:
    match condition:
        case ast.BoolOp(ast.Or(), reasons):
            yield from ((reason, "False") for reason in reasons)
        case ast.UnaryOp(ast.Not(), ast.Compare(low, [first, second], [value, high]) as bounds):
            yield bounds, ast.unparse(ast.Compare(low, [first], [value]))
            yield bounds, ast.unparse(ast.Compare(value, [second], [high]))
        case _:
            yield condition, "False"


def replaced(source: bytes, node: ast.expr, text: str) -> bytes:
    lines = source.splitlines(keepends=True)
    before = [*lines[: node.lineno - 1], lines[node.lineno - 1][: node.col_offset]]
    after = [lines[node.end_lineno - 1][node.end_col_offset :], *lines[node.end_lineno :]]
    return b"".join([*before, text.encode(), *after])


def pytest_status(tests: list[str], copy: Path) -> int:
    command = [sys.executable, "-B", "-m", "pytest", "-qx", "-k", "not postgresql", *tests]
    environment = os.environ | {"PYTHONPATH": str(copy)}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True).returncode


def survivors(place: str, copy: Path) -> int:
    name, tests = place.partition(":")[0], TESTS_OF[place]
    path = copy / "voxveil" / name
    source, count = path.read_bytes(), 0
    if pytest_status(tests, copy) != pytest.ExitCode.OK:
        sys.exit(f"The tests of {name} fail with nothing removed.")
    for node, text in weakenings(place):
        path.write_bytes(replaced(source, node, text))
        caught = pytest_status(tests, copy) == pytest.ExitCode.TESTS_FAILED
        count += not caught
        verdict = "caught  " if caught else "SURVIVED"
        print(f"{verdict} {name}:{node.lineno}  {ast.unparse(node)}  ->  {text}", flush=True)
    path.write_bytes(source)
    return count


def stale() -> set[str]:
    """The entries of LOOSER that the source no longer has, and that would weaken nothing."""
    return set(LOOSER) - {ast.unparse(node) for place in TESTS_OF for node, _ in weakenings(place)}


if __name__ == "__main__":
    if missing := stale():
        sys.exit(f"These checks were not found: {sorted(missing)}")
    chosen = [place for place in TESTS_OF if place.startswith(tuple(sys.argv[1:]) or "")]
    if not chosen:
        sys.exit(f"Name some of: {', '.join(TESTS_OF)}")
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(
            ROOT / "src", scratch, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__")
        )
        total = sum(survivors(place, Path(scratch)) for place in chosen)
    sys.exit(f"{total} checks can be removed unnoticed." if total else 0)
