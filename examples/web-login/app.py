"""A site with a voice step: password, then ticket, then voice, then the token redeemed.

It imports nothing from Voxveil, so the same few calls work in any language.
"""

import secrets
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import httpx
from accounts import Accounts
from assets import CompressedFiles
from fastapi import APIRouter, Body, Cookie, Depends, FastAPI, HTTPException, Request, Response
from fastapi.staticfiles import StaticFiles

Text = Annotated[str, Body(embed=True, min_length=1, max_length=4096)]


@dataclass
class Session:
    """It begins with the password, and is `confirmed` by the second step."""

    user: str
    confirmed: bool
    recovery: str | None = None  # a new code, shown until the user has saved it
    nonce: str = field(default_factory=secrets.token_urlsafe)


@dataclass
class Site:
    server: str
    voxveil: httpx.Client
    accounts: Accounts
    sessions: dict[str, Session] = field(default_factory=dict)

    def call(self, path: str, **request: str) -> dict:
        try:
            reply = self.voxveil.post(path, json=request)
        except httpx.TransportError:
            raise HTTPException(503, "The voice server is not answering.") from None
        if reply.is_error:
            raise HTTPException(503 if reply.is_server_error else 400, reply.json()["detail"])
        return reply.json()

    def log_in(self, response: Response, session: Session) -> None:
        cookie = secrets.token_urlsafe()
        self.sessions[cookie] = session
        # Behind HTTPS, add secure=True.
        response.set_cookie("session", cookie, httponly=True, samesite="strict")


def _site(request: Request) -> Site:
    return request.app.state.site


def _session(request: Request, session: Annotated[str, Cookie()] = "") -> Session:
    if found := _site(request).sessions.get(session):
        return found
    raise HTTPException(401, "Log in with your password first.")


def _owner(session: Annotated[Session, Depends(_session)], user: Text) -> Session:
    """For changes to an account. `user` is whom the page shows, since tabs share one cookie."""
    if user != session.user:
        raise HTTPException(409, "Another account has logged in since. Reload the page.")
    if not session.confirmed:
        raise HTTPException(403, "Confirm who you are first.")
    return session


def _name(name: Annotated[str, Body(min_length=1, max_length=64)]) -> str:
    # Voxveil reads names in this form, and two accounts must never share one of its users.
    name = unicodedata.normalize("NFC", name).strip()
    if not (name and name.isprintable()):
        raise HTTPException(400, "That is not a usable name.")
    return name


ThisSite = Annotated[Site, Depends(_site)]
ThisSession = Annotated[Session, Depends(_session)]
Owner = Annotated[Session, Depends(_owner)]
Name = Annotated[str, Depends(_name)]

api = APIRouter(prefix="/api")


@api.post("/sign-up")
def sign_up(site: ThisSite, name: Name, password: Text, response: Response) -> None:
    code = site.accounts.create(name, password)
    if code is None:
        raise HTTPException(409, "That name is taken.")
    site.log_in(response, Session(name, confirmed=True, recovery=code))


@api.post("/log-in")
def log_in(site: ThisSite, name: Name, password: Text, response: Response) -> None:
    if not site.accounts.has_password(name, password):
        raise HTTPException(401, "The name or the password is wrong.")
    site.log_in(response, Session(name, confirmed=False))


@api.post("/ticket/{purpose}")
def ticket(site: ThisSite, session: ThisSession, purpose: Literal["enroll", "verify"]) -> dict:
    # Otherwise whoever stole the password could enrol their own voice.
    if purpose == "enroll" and not session.confirmed:
        raise HTTPException(403, "Confirm who you are before you enrol a browser.")
    # The nonce ties the token to this session, so that a copied one is no use in another.
    request = {"user": session.user, "purpose": purpose, "nonce": session.nonce}
    if purpose == "verify" and site.accounts.prompt_waived(session.user):
        request["prompt"] = "waived"
    return site.call("/v1/tickets", **request)


@api.post("/voice")
def confirm_by_voice(site: ThisSite, session: ThisSession, token: Text) -> None:
    # A page whose first answer was lost sends its token again, and a token is redeemed only once.
    if not session.confirmed:
        site.call("/v1/tokens/redeem", token=token, user=session.user, nonce=session.nonce)
        session.confirmed = True


@api.post("/recover")
def confirm_by_code(site: ThisSite, session: ThisSession, code: Text) -> None:
    fresh = site.accounts.spend_code(session.user, code)
    if fresh is None:
        raise HTTPException(401, "That is not your recovery code, or it has been used.")
    session.confirmed, session.recovery = True, fresh


@api.post("/code-saved")
def code_saved(session: Owner) -> None:
    session.recovery = None


@api.post("/revoke")
def revoke(site: ThisSite, session: Owner, device: Text) -> None:
    site.call("/v1/users/delete", user=session.user, device=device)


@api.post("/waive")
def waive(site: ThisSite, session: Owner, waived: Annotated[bool, Body()] = False) -> None:
    """Never offer this before the second step: a thief with a recording would take it."""
    site.accounts.waive_prompt(session.user, waived)


@api.post("/log-out")
def log_out(site: ThisSite, session: Annotated[str, Cookie()] = "") -> None:
    site.sessions.pop(session, None)


@api.get("/state")
def state(site: ThisSite, session: Annotated[str, Cookie()] = "") -> dict:
    found = site.sessions.get(session)
    if found is None:
        return {"server": site.server}
    shown: dict = {"server": site.server, "user": found.user, "confirmed": found.confirmed}
    if found.confirmed:
        shown |= {"recovery": found.recovery, "waived": site.accounts.prompt_waived(found.user)}
    # The recovery code must work while the voice server does not.
    with suppress(HTTPException):
        devices = site.call("/v1/users/devices", user=found.user)["devices"]
        shown |= {"enrolled": bool(devices), "devices": devices if found.confirmed else []}
    return shown


def create_app(server: str, api_key: str, assets: Path, database: Path) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.site = Site(
        server,
        httpx.Client(base_url=server, headers={"Authorization": f"Bearer {api_key}"}),
        Accounts(database),
    )
    app.include_router(api)
    app.mount("/voxveil", CompressedFiles(directory=assets))
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))

    @app.middleware("http")
    async def protect(request: Request, call_next):
        response = await call_next(request)
        response.headers["Content-Security-Policy"] = (
            f"default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; "
            f"connect-src 'self' {server}; img-src data:; frame-ancestors 'none'"
        )
        # These two isolate the page, which lets the model use several threads.
        response.headers["Cross-Origin-Opener-Policy"] = "same-origin"
        response.headers["Cross-Origin-Embedder-Policy"] = "require-corp"
        return response

    return app
