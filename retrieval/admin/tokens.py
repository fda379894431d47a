"""Short-lived tokens, which let one user of an application search that user's documents.

A token is a JSON Web Token, signed with the hash of the key that made it. Nothing is stored, and it works only
for as long as that key does.
"""

from functools import lru_cache
from typing import Any

from pydantic import AliasChoices, Field

from retrieval.admin.keys import AccessKeys, checked_expiry, checked_filter
from retrieval.base.requests import Request
from retrieval.documents import Json
from retrieval.documents.checks import checked_name
from retrieval.errors import Forbidden, InvalidInput
from retrieval.search.confinement import check_fit, confined_index
from retrieval.store.access_keys import Grant
from retrieval.store.collections import timestamp

_ALGORITHM = "HS256"
# Common proxies refuse a header of 8 kB.
_MOST_CHARACTERS = 7000
_LAST_SECOND = 2**37


class TokenRequest(Request):
    filter: dict[str, Any]
    """The documents that the token can find. It is required, so that no slip in a back end opens them all."""
    collection: str | None = None
    """Hold the token to this collection."""
    expires: int | str = Field("1h", validation_alias=AliasChoices("expires", "expires_in", "expires_at"))
    """Seconds from now, a span such as `15m`, `12h` or `7d`, or a time in ISO 8601."""


def mint(keys: AccessKeys, key: Grant, request: TokenRequest) -> Json:
    import jwt

    if key.hash is None:
        cure = "`nearfold keys create --role search` makes one."
        raise Forbidden(
            f"A token is made with a key, and this request has none or a token. {cure}", "key_needed"
        )
    if request.collection is not None and key.collection not in (None, request.collection):
        raise Forbidden(f"This key is only for the collection {key.collection!r}.")
    collection = key.collection if request.collection is None else checked_name(request.collection)
    expires_at = min(checked_expiry(request.expires), key.expires_at or float("inf"))
    filter = checked_filter(request.filter)
    check_fit((confined_index(index, key.filters) for index in keys.indexes(collection)), filter)
    claims = {"filter": request.filter, "collection": collection, "exp": expires_at}
    token = jwt.encode(claims, key.hash, _ALGORITHM, {"kid": key.name})
    if len(token) > _MOST_CHARACTERS:
        raise InvalidInput("This filter is too long for a token. Give the documents a field to filter by.")
    return {
        "token": token,
        "collection": collection,
        "filter": request.filter,
        "expires_at": timestamp(expires_at),
    }


@lru_cache(maxsize=1024)
def signer(token: str) -> str | None:
    """Return the name of the key that a token claims to be from."""
    import jwt

    try:
        return jwt.get_unverified_header(token).get("kid")
    except (jwt.InvalidTokenError, ValueError, RecursionError):
        return None


@lru_cache(maxsize=1024)
def granted(token: str, key: Grant) -> Grant | None:
    """Return what a token may do if this key signed it. That is never more than the key may."""
    import jwt

    try:
        claims = jwt.decode(token, key.hash or "", [_ALGORITHM], {"verify_exp": False, "require": ["exp"]})
        filter, collection = checked_filter(claims["filter"]), claims.get("collection") or key.collection
        expires_at = min(float(claims["exp"]), key.expires_at or float("inf"))
    except (jwt.InvalidTokenError, InvalidInput, KeyError, TypeError, ValueError):
        return None
    if key.collection not in (None, collection) or not 0 < expires_at < _LAST_SECOND:
        return None
    return Grant("search", collection, key.name, (*key.filters, filter), expires_at)
