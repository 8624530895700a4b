"""The data types that all packages use: articles, documents and headlines."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

ArticleId = str | int | None


@dataclass(frozen=True)
class Article:
    """One input record. An unreadable record has an `error`, and keeps its index in the input."""

    text: str
    headline: str = ""
    id: ArticleId = None
    error: str | None = None
    # Feature columns from prepared records. If set, feature extraction is skipped.
    prepared: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    # The opening's graph in PENMAN. None invokes the run's parser; "" marks a missing graph.
    amr: str | None = None
    # Reference headlines in addition to `headline`, as in DUC.
    references: tuple[str, ...] = ()
    # The publication date, unparsed.
    date: str = ""


@dataclass(frozen=True)
class Tree:
    """An AMR graph as a tree in breadth-first order. The model ignores a tree with no nodes.

    `roles[j]` labels the edge from node `j` to `parents[j]`, which is -1 for the root. `source`
    names the graph's origin, and `warning` describes any defect in it.
    """

    concepts: Sequence[str] = ()
    roles: Sequence[str] = ()
    parents: Sequence[int] = ()
    source: str = ""
    warning: str = ""


@dataclass(frozen=True)
class Document:
    """An article as sentences of case-preserved tokens."""

    sentences: list[list[str]]
    is_truncated: bool = False
    prepared: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    tree: Tree = Tree()
    # Each sentence's original text. All segments of an overlong sentence have its full text.
    original_sentences: Sequence[str] = field(default=(), repr=False, compare=False)
    # The article's text, if the model's settings truncated it or tokenized it in their own way.
    full_text: str = field(default="", repr=False, compare=False)


@dataclass(frozen=True)
class Candidate:
    """A headline with its length-normalised log-probability and its fact-check warnings."""

    headline: str
    score: float
    # The estimated probability that it is true to the article and well formed. None if unchecked.
    support_probability: float | None = field(default=None, kw_only=True)
    warnings: tuple[str, ...] = ()
    # The generated tokens, without the end token. Only a plain search and sampling set them.
    tokens: tuple[str, ...] = ()


@dataclass(frozen=True)
class HeadlineScore:
    """A model's log-probability of a given headline. With an `error`, there are no values."""

    id: ArticleId
    # The model's tokens, ending with the end token, and the natural log-probability of each.
    tokens: tuple[str, ...] = ()
    token_log_probs: tuple[float, ...] = ()
    # Their sum, and that sum normalised by length as in a search.
    log_prob: float | None = None
    score: float | None = None
    warnings: tuple[str, ...] = ()
    error: str | None = None


@dataclass(frozen=True)
class Headline:
    """The result for one article. With an `error`, `headline` and `score` are None."""

    id: ArticleId
    headline: str | None = None
    score: float | None = None
    support_probability: float | None = field(default=None, kw_only=True)
    candidates: tuple[Candidate, ...] = ()
    warnings: tuple[str, ...] = ()
    error: str | None = None

    def to_record(self) -> dict[str, Any]:
        """Return the JSON record that `decode` writes, omitting empty optional fields."""
        required_keys = ("id", "headline", "score")
        return asdict(
            self,
            dict_factory=lambda items: {
                key: value
                for key, value in items
                if value not in (None, "", ()) or key in required_keys
            },
        )

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Headline":
        """Parse the result of `to_record`."""
        candidates = tuple(
            Candidate(
                entry["headline"],
                entry["score"],
                tuple(entry.get("warnings", ())),
                tuple(entry.get("tokens", ())),
                support_probability=entry.get("support_probability"),
            )
            for entry in record.get("candidates", ())
        )
        warnings = tuple(record.get("warnings", ()))
        return cls(**{**record, "candidates": candidates, "warnings": warnings})
