"""A server across a network."""

import os
import ssl
from functools import cache, partial
from pathlib import Path

import httpx

from voxveil._util.hosts import LOOPBACK_NAMES, is_loopback
from voxveil.api.bearers import Bearer
from voxveil.api.operation import Operation, Request, Response, decode, encode, media_type
from voxveil.api.problems import Problem
from voxveil.device.link import Link
from voxveil.errors import InvalidInputError, TooLargeError, UnauthorizedError, UnavailableError

_TIMEOUT = httpx.Timeout(120, connect=5)
# httpx drops an idle connection after 5 s, which would be while the person is speaking.
_LIMITS = httpx.Limits(max_connections=100, keepalive_expiry=45)


class HttpLink(Link):
    def __init__(self, server: str, api_key: str | None, ca_file: Path | None) -> None:
        url = _checked_url(server)
        self.server_name = url.raw_host.decode()
        self._origin = f"{url.scheme}://{url.netloc.decode()}"
        place = url.copy_with(host="localhost") if url.host in LOOPBACK_NAMES else url
        self.address = f"{url.scheme}://{place.netloc.decode()}{url.path.rstrip('/')}"
        self._url_of = cache(lambda path: url.copy_with(path=url.path.rstrip("/") + path))
        self._key = Bearer.parse(api_key) if api_key else None
        self._new_client = partial(
            httpx.Client,
            timeout=_TIMEOUT,
            limits=_LIMITS,
            verify=_tls_context(url, ca_file),
            # A proxy from the environment would carry plain HTTP off this machine.
            trust_env=not is_loopback(self.server_name),
        )
        try:
            self._connections = os.getpid(), self._new_client()
        except (ImportError, ValueError) as error:
            raise InvalidInputError(
                "Cannot use the proxy that ALL_PROXY or HTTPS_PROXY names. It must be http, "
                "https or, with the package socksio installed, socks5."
            ) from error

    def call(
        self,
        operation: Operation[Request, Response],
        request: Request,
        bearer: Bearer | None = None,
    ) -> Response:
        headers = {
            "authorization": f"Bearer {self._or_key(bearer).text}",
            "content-type": media_type(operation.request),
        }
        try:
            url = self._url_of(operation.path)
            reply = self._http.send(
                httpx.Request("POST", url, content=encode(request), headers=headers)
            )
        except httpx.HTTPError as error:
            cause = str(error) or type(error).__name__
            hint = " For a private authority, set VOXVEIL_CA_FILE." * ("CERTIFICATE" in cause)
            raise UnavailableError(f"Cannot reach {self._origin}: {cause}.{hint}") from error
        try:
            if reply.is_success:
                return decode(operation.response, reply.content)
            problem = decode(Problem, reply.content)
        except InvalidInputError:
            if reply.status_code == TooLargeError.status:
                raise TooLargeError(
                    f"A proxy in front of {self._origin} refused a request as too large (status "
                    "413). Have it allow 32 MiB: in nginx, `client_max_body_size 32m`."
                ) from None
            raise UnavailableError(
                f"{self._origin} answered with status {reply.status_code}, and not as a Voxveil "
                "server does. Check the URL and any proxy in front of it."
            ) from None
        raise problem.as_error()

    def application_id(self, bearer: Bearer | None = None) -> str:
        return self._or_key(bearer).application_id

    def close(self) -> None:
        self._http.close()

    @property
    def _http(self) -> httpx.Client:
        """This process's own. On its parent's connections a child would get others' replies."""
        if self._connections[0] != os.getpid():
            self._connections = os.getpid(), self._new_client()
        return self._connections[1]

    def _or_key(self, bearer: Bearer | None) -> Bearer:
        if chosen := bearer or self._key:
            return chosen
        raise UnauthorizedError(
            "A remote server needs an API key (VOXVEIL_API_KEY) or, on an end user's device, "
            "a ticket or a gallery token."
        )


def _checked_url(server: str) -> httpx.URL:
    try:
        url = httpx.URL(server)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
        raise InvalidInputError("The server must be a plain URL, like https://voice.example.com.")
    if url.scheme == "http" and not is_loopback(url.host):
        raise InvalidInputError(
            f"Plain HTTP to {url.host} would expose secrets. Use https, or a loopback address."
        )
    return url


def _tls_context(url: httpx.URL, ca_file: Path | None) -> ssl.SSLContext:
    if url.scheme == "http":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # trusts nobody, and so loads nothing
    try:
        return ssl.create_default_context(cafile=ca_file) if ca_file else httpx.create_ssl_context()
    except OSError as error:
        raise InvalidInputError(f"Cannot read the certificates in {ca_file}: {error}") from error
