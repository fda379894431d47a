"""Who may make a request."""

import time
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import urlsplit
from wsgiref.types import WSGIEnvironment

from retrieval.admin import tokens
from retrieval.admin.keys import CLOSED, ROLES, AccessKeys, hashed
from retrieval.errors import Forbidden, NearfoldError
from retrieval.store.access_keys import Grant
from server.hosts import is_loopback

TRUSTED = "nearfold.grant"
"""Where a caller in this process puts its own grant. No request from outside can set this key of the environ."""
_ANYONE = Grant("admin", None)


class Unauthorized(NearfoldError):
    status = 401
    code = "unauthorized"


def admit(
    environ: WSGIEnvironment, keys: AccessKeys, public: bool, role: str, collection: str | None
) -> Grant:
    """A `public` server, bound beyond loopback, always asks for a key."""
    grant = environ.get(TRUSTED) or _recognised(environ, keys, public)
    if ROLES.index(grant.role) < ROLES.index(role):
        raise Forbidden(f"This takes a key with the {role} role, and yours has {grant.role}.")
    if collection is not None and not reaches(grant, collection):
        raise Forbidden(f"This key is only for the collection {grant.collection!r}.")
    return grant


def _recognised(environ: WSGIEnvironment, keys: AccessKeys, public: bool) -> Grant:
    grants, is_closed = keys.guard()
    if is_closed:
        raise Unauthorized(CLOSED)
    if not grants and not public:
        if refusal := _foreign(environ):
            raise Forbidden(*refusal)
        return _ANYONE
    scheme, _, key = environ.get("HTTP_AUTHORIZATION", "").partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthorized("Send a key as `Authorization: Bearer KEY`. `nearfold keys create` makes one.")
    grant = grants.get(hashed(key.strip())) or _of_token(key.strip(), grants.values())
    if grant is None:
        raise Unauthorized("This key is not known. It may have been revoked.")
    if grant.expires_at is not None and grant.expires_at <= time.time():
        raise Unauthorized(f"This {'key' if grant.hash else 'token'} has expired.", "expired")
    return grant


def _of_token(token: str, keys: Iterable[Grant]) -> Grant | None:
    name = tokens.signer(token)
    return next((tokens.granted(token, key) for key in keys if key.name == name), None)


def turn_away_foreign(environ: WSGIEnvironment, keys: AccessKeys, public: bool) -> None:
    """For every request, also those that need no key. A local one costs no query."""
    if not public and (refusal := _foreign(environ)) and not keys.guard().needs_key:
        raise Forbidden(*refusal)


def needs_key(keys: AccessKeys, public: bool) -> bool:
    """It is false in doubt. The route will say that the database cannot be reached."""
    try:
        return public or keys.guard().needs_key
    except NearfoldError:
        return False


def reaches(grant: Grant, collection: str) -> bool:
    return grant.collection in (None, collection)


def _foreign(environ: WSGIEnvironment) -> tuple[str, str] | None:
    return _refusal(environ.get("HTTP_HOST", "localhost"), environ.get("HTTP_ORIGIN"))


@lru_cache(maxsize=64)
def _refusal(host: str, origin: str | None) -> tuple[str, str] | None:
    """Any web page can make a browser call loopback, and by DNS rebinding read the reply."""
    try:
        local = is_loopback(urlsplit(f"//{host}").hostname or "") and "@" not in host
    except ValueError:
        local = False
    if not local:
        message = "Without keys this server answers only to localhost. Make one with `nearfold keys create`."
        return message, "foreign_host"
    if origin is not None and origin.lower() != f"http://{host.lower()}":
        return "Without keys this server refuses requests from other sites' pages.", "foreign_origin"
    return None
