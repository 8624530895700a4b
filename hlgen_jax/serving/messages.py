"""The request and response models, from which the OpenAPI schema is generated."""

import math
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from hlgen_jax.config.decoding import list_decode_options
from hlgen_jax.core.documents import Article, Candidate
from hlgen_jax.decoding.given_headlines import MAX_HEADLINE_CHARACTERS

MAX_BODY_BYTES = 2**20
SupportProbability = Annotated[
    float | None,
    Field(
        ge=0,
        le=1,
        description="The estimated probability that the headline is true to the article and well "
        "formed. It is absent if headlines are not checked.",
    ),
]


class ArticleRequest(BaseModel):
    """The fields that every request with an article has."""

    model_config = ConfigDict(extra="forbid", strict=True)

    text: Annotated[str, Field(min_length=1, description="Plain text or HTML.")]
    id: Annotated[str, Field(max_length=1000)] | int | None = None
    amr: Annotated[str | None, Field(description="The opening's graph, in PENMAN.")] = None

    def to_article(self, headline: str = "") -> Article:
        """Return the article, whose id is 1 by default."""
        return Article(self.text, headline, 1 if self.id is None else self.id, amr=self.amr)


class CheckRequest(ArticleRequest):
    """An article and the headline to check against it."""

    headline: Annotated[str, Field(min_length=1, max_length=MAX_HEADLINE_CHARACTERS)]


class GenerationRequest(ArticleRequest):
    """The fields of a request for a headline that are not decode options."""

    explain: Annotated[bool, Field(description="Add the sentences, with their weights.")] = False


def get_http_bounds(name: str) -> tuple[float | None, float | None]:
    """Return the inclusive bounds of the decode option `name` in a request, where it has any."""
    option, info = list_decode_options()[name]
    low, high = option.metadata.get("range", (None, math.inf))
    return low, info.http_max or (high if high < math.inf else None)


def _build_request_model() -> type[GenerationRequest]:
    fields: dict[str, Any] = {}
    for name, (option, info) in list_decode_options().items():
        low, high = get_http_bounds(name)
        value_type: Any = option.type
        fields[name] = value_type | None, Field(None, ge=low, le=high, description=info.help)
    description = "An article and any decode options. An omitted option keeps the model's value."
    return create_model(
        "HeadlineRequest", __base__=GenerationRequest, __doc__=description, **fields
    )


HeadlineRequest = _build_request_model()


class Sentence(BaseModel):
    """A sentence of the article, and its fraction of the model's attention."""

    text: str
    weight: float


class CheckResponse(BaseModel):
    """The record that `check` writes."""

    id: str | int
    headline: str | None
    score: float | None
    support_probability: SupportProbability = None
    warnings: list[str] = []


class HeadlineResponse(CheckResponse):
    """The record that `decode` writes."""

    candidates: list[Candidate] = []
    sentences: list[Sentence] = []


class ErrorResponse(BaseModel):
    """Why there is no headline."""

    error: str
