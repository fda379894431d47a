"""What a search can ask for."""

from numbers import Integral
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from retrieval.base.requests import Request
from retrieval.errors import InvalidInput, TooLarge
from retrieval.settings import limits

Mode = Annotated[str, Field(max_length=64, examples=["hybrid", "keyword", "topic", "detail", "hash", "lsa"])]
Syntax = bool | Literal["boolean"] | None
HitField = Literal[
    "id",
    "score",
    "title",
    "snippet",
    "highlights",
    "matches",
    "labels",
    "metadata",
    "text",
    "suggested",
    "review",
    "_thread",
    "_family",
    "_language",
]


def _listed(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _id(value: Any) -> Any:
    return str(value) if isinstance(value, Integral) and not isinstance(value, bool) else value


Names = Annotated[list[str], BeforeValidator(_listed), Field(max_length=20)]
Id = Annotated[str, BeforeValidator(_id)]


class Page(Request):
    # Finding docstrings means parsing this file again for each class, which would slow every command.
    model_config = ConfigDict(use_attribute_docstrings=False)

    limit: int = Field(10, ge=0)
    offset: int = Field(0, ge=0)
    filter: dict[str, Any] | None = Field(
        None,
        description="Over `labels`, `id`, `suggested`, `topic` and metadata keys, applied before ranking.",
    )
    facets: Names = Field(
        default_factory=list, description="Fields whose values are counted over all `total` matches."
    )
    sort: Names = Field(
        default_factory=list,
        description="Fields to order by, with `-` before one for descending. "
        "Missing values come last, and ties go by score.",
    )
    group_by: str | None = Field(
        None, description="Give only the first match for each value of this field, with its `group_size`."
    )


class Listing(Page):
    distinct: bool = Field(
        False, description="Take one document of each group of copies: the fullest that passes the filter."
    )


class Ranking(Page):
    mode: Mode = Field("hybrid", description="`hybrid`, `keyword`, or the name of a space.")
    vectors: dict[str, Any] = Field(
        default_factory=dict, description="The query's vector in each of some stored spaces."
    )
    min_score: float | None = None
    fields: Annotated[list[HitField], BeforeValidator(_listed)] | None = Field(
        None, description="What each hit holds besides `id` and `score`."
    )
    explain: bool = False
    collapse: bool = Field(False, description="Show only the best of each set of near-duplicates.")
    syntax: Syntax = Field(
        None,
        description='`boolean` for that grammar; true for "quotes" and -word alone; '
        "false for plain words; else detected.",
    )
    passages: int = Field(0, ge=0, le=100, description="Give each hit this many of its best passages.")
    passage_length: int = Field(1000, ge=20, le=100_000)

    @property
    def wants_only_ids(self) -> bool:
        return (
            self.fields is not None
            and {"id", "score"}.issuperset(self.fields)
            and not (self.passages or self.explain)
        )

    @property
    def is_reranked(self) -> bool:
        return isinstance(self, Search) and self.rerank

    def check_window(self) -> None:
        if self.offset + self.limit > limits().window:
            message = f"offset + limit may be at most {limits().window:,}. Use export to get every match."
            raise InvalidInput(message, "window_too_large")


class Search(Ranking):
    q: str = ""
    typos: bool = Field(
        False, description="Forgive one edit in a word of five letters, and two in one of nine."
    )
    prefix: bool = Field(False, description="Take the last word for the start of one.")
    rerank: bool = Field(
        False, description="Order the first 20 hits by a cross-encoder, which takes about a second."
    )

    @model_validator(mode="after")
    def _has_one_order(self) -> Self:
        if self.rerank and (self.sort or not self.q.strip()):
            raise ValueError("rerank needs a query, and cannot be used with sort")
        return self


class Example(Request):
    model_config = Page.model_config

    id: Id | None = None
    text: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_bare_id(cls, value: Any) -> Any:
        return {"id": value} if isinstance(value, str | Integral) else value

    @model_validator(mode="after")
    def _one_of_two(self) -> Self:
        if (self.id is None) == (self.text is None):
            raise ValueError("an example has either an id or a text")
        return self


class Similar(Ranking):
    q: str = Field(
        "", description="One more positive example, whose phrases and excluded words hold as in a search."
    )
    positive: list[Example] = Field(default_factory=list, max_length=1000)
    negative: list[Example] = Field(default_factory=list, max_length=1000)


def check_length(text: str) -> None:
    if len(text) > limits().query_characters:
        raise TooLarge(f"A query may have {limits().query_characters:,} characters; this has {len(text):,}.")
