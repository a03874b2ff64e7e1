"""Schemes by name. A research scheme's code is imported only when it is named."""

from functools import cache
from typing import cast

from voxveil._util.registries import load_entry
from voxveil.errors import InvalidInputError
from voxveil.schemes.contract import LoginScheme
from voxveil.schemes.search.contract import SearchScheme

DEFAULT_LOGIN_SCHEME = "zk-cosine"
DEFAULT_SEARCH_SCHEME = "bgv"

LOGIN_SCHEMES = {
    DEFAULT_LOGIN_SCHEME: "voxveil.schemes.login.scheme:ZK_COSINE",
    "masked-gmm": "voxveil.research.masked_gmm:REPAIRED",
    "masked-gmm-published": "voxveil.research.masked_gmm:PUBLISHED",
    "masked-gmm-spoc": "voxveil.research.masked_gmm:SPOC",
    "caes": "voxveil.research.fmpm_caes.caes:REPAIRED",
    "caes-published": "voxveil.research.fmpm_caes.caes:PUBLISHED",
}
SEARCH_SCHEMES = {
    DEFAULT_SEARCH_SCHEME: "voxveil.schemes.search.bgv:BGV",
    "agree": "voxveil.research.agree:REPAIRED",
    "agree-published": "voxveil.research.agree:PUBLISHED",
}
DEFAULT_SCHEMES = (DEFAULT_LOGIN_SCHEME, DEFAULT_SEARCH_SCHEME)
RESEARCH_SCHEMES = tuple(
    name for name in (*LOGIN_SCHEMES, *SEARCH_SCHEMES) if name not in DEFAULT_SCHEMES
)


@cache
def login_scheme(name: str) -> LoginScheme:
    return cast(LoginScheme, _look_up(name, "login", LOGIN_SCHEMES))


@cache
def search_scheme(name: str) -> SearchScheme:
    return cast(SearchScheme, _look_up(name, "search", SEARCH_SCHEMES))


def _look_up(name: str, job: str, schemes: dict[str, str]) -> object:
    if name not in schemes:
        choices = ", ".join(schemes)
        raise InvalidInputError(f"{name!r} is not a {job} scheme. Choose from: {choices}.")
    return load_entry(name, schemes[name])
