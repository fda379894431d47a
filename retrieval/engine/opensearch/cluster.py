"""Requests to OpenSearch. It can answer 200 with part of a result, and that is never passed on."""

import atexit
import logging
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import count
from typing import Any
from urllib.parse import urlsplit

import orjson

from retrieval.base import budget
from retrieval.documents import Json
from retrieval.errors import Conflict, InvalidInput, TooCostly, Unavailable
from retrieval.settings import EngineSettings

_TRIES = 7
_SECONDS = 300
_TOO_COSTLY = (
    "too_many_buckets",
    "too_many_clauses",
    "too_many_nested_clauses",
    "too_complex_to_determinize",
)
_HARMLESS = ("version_conflict_engine_exception",)
"""Another process has written the same change, or a later one."""
_CHECKED = "error,timed_out,_shards,status"


class Missing(Unavailable):
    """An index or a point in time is not there."""

    code = "engine_unavailable"


def unavailable(cause: str) -> Unavailable:
    return Unavailable(
        f"OpenSearch cannot give a whole answer: {cause}. "
        "Nothing in the database is lost. Try again once it is healthy.",
        "engine_unavailable",
    )


class Cluster:
    def __init__(self, settings: EngineSettings) -> None:
        try:
            import opensearchpy
        except ImportError:
            raise Conflict(
                "NEARFOLD_ENGINE_URL needs: pip install 'nearfold[opensearch]'", "extra_missing"
            ) from None
        if not all(
            urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname for url in settings.urls
        ):
            raise InvalidInput(
                "NEARFOLD_ENGINE_URL must be one or more http:// or https:// addresses, between commas."
            )
        # The client logs each expected 404 as a warning, and at lower levels the words of documents.
        logging.getLogger("opensearch").setLevel(logging.ERROR)
        self.settings, self._errors = settings, opensearchpy.exceptions
        self._transport = opensearchpy.OpenSearch(
            list(settings.urls),
            ca_certs=settings.certificates,
            timeout=_SECONDS,
            max_retries=len(settings.urls),
            pool_maxsize=16,
        ).transport
        self.unused_points: deque[str] = deque()
        """Points in time whose searchers are gone. The garbage collector may run anywhere, and so only notes them."""
        atexit.register(self.release_points)

    def call(self, method: str, path: str, body: Json | bytes | None = None, **parameters: str) -> Any:
        """An overloaded cluster is asked again, a little later each time."""
        kind = "application/x-ndjson" if isinstance(body, bytes) else "application/json"
        data = (
            body
            if body is None or isinstance(body, bytes)
            else orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
        )
        turns = count()
        while True:
            budget.check()
            try:
                waiting = {"request_timeout": min(budget.seconds_left() + 1, _SECONDS)}
                return self._transport.perform_request(
                    method, path, parameters | waiting, data, headers={"content-type": kind}
                )
            except self._errors.TransportError as error:
                budget.check()
                if error.status_code != 429 or (turn := next(turns)) == _TRIES - 1:
                    raise _explained(error) from None
            time.sleep(0.1 * 2**turn)

    def search(self, point: Json, body: Json, wanted: str) -> Json:
        """`wanted` lists the parts of the reply that are read."""
        options = {"allow_partial_search_results": "false", "filter_path": f"{_CHECKED},{wanted}"}
        return whole(self.call("POST", "/_search", _within(point, body), **options))

    def searches(self, point: Json, bodies: Sequence[Json]) -> list[Json]:
        lines = b"".join(
            b"{}\n%b\n" % orjson.dumps(_within(point, body), option=orjson.OPT_SERIALIZE_NUMPY)
            for body in bodies
        )
        return list(map(whole, self.call("POST", "/_msearch", lines)["responses"])) if bodies else []

    def bulk(self, index: str, actions: Sequence[bytes]) -> None:
        """Each action is checked, since the reply is a 200 even if all have failed. No index is made by accident."""
        for turn in range(_TRIES):
            if not actions:
                return
            reply = self.call(
                "POST",
                f"/{index}/_bulk",
                b"".join(actions),
                require_alias="true",
                filter_path="items.*.status,items.*.error",
                timeout="10s",
            )
            results = [own for item in reply["items"] for own in item.values()]
            failed = [
                (action, own)
                for action, own in zip(actions, results, strict=True)
                if own.get("error", {}).get("type") not in (None, *_HARMLESS)
            ]
            if error := next((own["error"] for _, own in failed if own["status"] != 429), None):
                raise _of_cause(error)
            actions = [action for action, _ in failed]
            time.sleep(0.1 * 2**turn * bool(actions))
        raise unavailable("it keeps turning writes away as too many")

    def release_points(self) -> None:
        points = [self.unused_points.popleft() for _ in range(len(self.unused_points))]
        # One that is not released runs out by itself.
        with suppress(Unavailable, IndexError):
            if points:
                self.call("DELETE", "/_search/point_in_time", {"pit_id": points})


def _within(point: Json, body: Json) -> Json:
    seconds = budget.seconds_left()
    limit = {"timeout": f"{max(int(1000 * seconds), 1)}ms"} if seconds < _SECONDS else {}
    return {"pit": point, "size": 0, "track_total_hits": False, "stored_fields": "_none_", **limit, **body}


def whole(reply: Json) -> Json:
    if "error" in reply:
        raise _of_cause(reply["error"])
    if reply.get("timed_out"):
        budget.check()
        raise unavailable("the search timed out there")
    if (shards := reply["_shards"])["failed"] or shards["successful"] < shards["total"]:
        raise unavailable(f"only {shards['successful']} of {shards['total']} shards answered")
    return reply


def _explained(error: Any) -> Exception:
    """The client's own message is left out, since it can hold the password or the words of a query."""
    if error.status_code in (401, 403):
        return unavailable(
            "it refuses the name and password in NEARFOLD_ENGINE_URL, or does not allow this user that"
        )
    if type(error).__name__ == "SSLError":
        return unavailable("its certificate is not trusted; name its authority's file in NEARFOLD_ENGINE_CA")
    if isinstance(error.info, Mapping) and isinstance(cause := error.info.get("error"), Mapping):
        return _of_cause(cause)
    return (
        Missing("OpenSearch lacks an index.")
        if error.status_code == 404
        else unavailable(f"{type(error).__name__}")
    )


def _of_cause(cause: Mapping[str, Any]) -> Exception:
    kinds = _kinds(cause)
    if costly := next((kind for kind in kinds if kind.startswith(_TOO_COSTLY)), None):
        return TooCostly(
            f"OpenSearch refuses this query as too large ({costly}). Use fewer terms or wildcards."
        )
    if {"index_not_found_exception", "search_context_missing_exception"} & set(kinds):
        return Missing(unavailable("an index or a point in time is gone").message)
    return unavailable(", ".join(dict.fromkeys(kinds)))


def _kinds(cause: Any) -> list[str]:
    if isinstance(cause, Mapping):
        return [*([cause["type"]] if "type" in cause else []), *_kinds(list(cause.values()))]
    return [kind for one in cause for kind in _kinds(one)] if isinstance(cause, list) else []


connect = cache(Cluster)
