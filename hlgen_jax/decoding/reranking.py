"""Renders, checks and ranks the hypotheses of one article's searches, on the host."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hlgen_jax.config import DecodeConfig
from hlgen_jax.core.documents import Candidate, Document
from hlgen_jax.data.text.casing import apply_case_style
from hlgen_jax.data.text.facts import FactChecker, list_numbers, stem_word
from hlgen_jax.data.text.lexicon import DANGLING_WORDS, FUNCTION_WORDS
from hlgen_jax.data.text.tokens import is_word
from hlgen_jax.data.text.vocabulary import PAD
from hlgen_jax.decoding.support import HeadlineAssessor, is_doubtful
from hlgen_jax.models.base.tokenizer import TokenizerAdapter

# Subtracted from a word's log-probability for each earlier search whose best hypothesis has it.
_REUSE_PENALTY = 1.5
# Subtracted from a candidate's score for each warning more than the best has, to keep the order.
_WARNING_PENALTY = 10.0
# The content words of two distinct candidates have a Jaccard similarity below this.
_MAX_SIMILARITY = 0.6
# The same for rewordings, which share their names and numbers.
_MAX_REWORDING_SIMILARITY = 0.8


@dataclass(frozen=True, eq=False)
class _Hypothesis:
    candidate: Candidate
    ids: Sequence[int]
    content_words: frozenset[str]
    # Its names and numbers, in order and in lower case.
    fact_words: tuple[str, ...]
    # Whether its search penalized the words of an earlier one.
    is_penalized: bool

    def differs_from(self, other: "_Hypothesis", max_similarity: float = _MAX_SIMILARITY) -> bool:
        stems = set(map(stem_word, self.content_words))
        other_stems = set(map(stem_word, other.content_words))
        return len(stems & other_stems) < max_similarity * len(stems | other_stems)

    def changes_facts(self, other: "_Hypothesis") -> bool:
        """Return whether it replaces or reorders names or numbers, besides adding or omitting."""
        shorter, longer = sorted((self.fact_words, other.fact_words), key=len)
        remaining = iter(longer)
        return not all(word in remaining for word in shorter)


class CandidateReranker:
    """Collects the searches for one article. Each penalizes the words of the earlier ones.

    The support checker assesses the selected candidates, and has no effect on the selection.
    """

    def __init__(self, adapter: TokenizerAdapter, document: Document, config: DecodeConfig) -> None:
        self._adapter, self._document, self._config = adapter, document, config
        self._facts = FactChecker(document) if config.checks_headlines else None
        self._assessor = HeadlineAssessor(document)
        self._assessed_candidates: dict[str, Candidate] = {}
        self._restorer = adapter.build_restorer(document)
        self._hypotheses: dict[str, _Hypothesis] = {}
        self._penalized_ids: list[int] = []
        self._search_count = 0

    def fill_search_inputs(self, usable: np.ndarray, bias: np.ndarray) -> None:
        """Fill in the tokens that the next search may use, and what it adds to their scores."""
        usable[:] = self._adapter.usable
        usable[self._adapter.get_article_tokens(self._document)] = True
        np.subtract.at(bias, self._penalized_ids, _REUSE_PENALTY)

    def add_hypotheses(self, rows: np.ndarray, scores: np.ndarray, bias: np.ndarray) -> None:
        """Add the results of a search under `bias`, which is removed from their `scores`."""
        self._search_count += 1
        results = []
        for row, score in zip(rows, scores[np.isfinite(scores)], strict=False):
            ids = row[row != PAD]
            score -= bias[ids].sum() / (len(ids) + 1) ** self._config.length_penalty
            results.append((float(score), ids.tolist()))
        best = None
        for score, ids in sorted(results, key=lambda pair: -pair[0]):
            tokens = self._adapter.decode_words(ids, self._document, self._restorer)
            # The token mask misses a dangling word that is spelled in several subwords.
            *_, last_word = "", *filter(is_word, tokens)
            if last_word.lower() in DANGLING_WORDS:
                continue
            hypothesis = self._render_hypothesis(ids, tokens, score)
            # Restored symbols and names can make a headline longer than its tokens.
            if self._config.exceeds_limits(hypothesis.candidate.headline):
                continue
            best = best or hypothesis
            self._hypotheses.setdefault(hypothesis.candidate.headline, hypothesis)
            if self._config.candidates == 1 and self._outranks_lower_scores(hypothesis):
                return
        if best:
            words = self._select_penalized_words(best)
            self._penalized_ids += self._adapter.get_first_tokens(best.ids, words)

    def _outranks_lower_scores(self, hypothesis: _Hypothesis) -> bool:
        """Return whether no hypothesis with a lower score can outrank `hypothesis`."""
        return not hypothesis.candidate.warnings

    def _select_penalized_words(self, hypothesis: _Hypothesis) -> frozenset[str]:
        return hypothesis.content_words

    def _assess_hypothesis(self, hypothesis: _Hypothesis) -> Candidate:
        """Return the candidate of `hypothesis` with the checker's assessment, if checking is on."""
        candidate = hypothesis.candidate
        if not self._config.checks_headlines:
            return candidate
        if candidate.headline not in self._assessed_candidates:
            token_count = len(hypothesis.ids) + 1
            mean_log_prob = self._config.compute_mean_log_prob(candidate.score, token_count)
            assessed = self._assessor.assess_candidate(candidate, mean_log_prob)
            self._assessed_candidates[candidate.headline] = assessed
        return self._assessed_candidates[candidate.headline]

    def _render_hypothesis(self, ids: list[int], tokens: list[str], score: float) -> _Hypothesis:
        adapter, style = self._adapter, self._config.case
        words = adapter.restore_case(tokens, self._document)
        warnings = self._facts.list_warnings(words) if self._facts else ()
        fact_words = tuple(
            word.lower() for word in words if word[0].isupper() or list_numbers(word)
        )
        styled = apply_case_style(words, adapter.case if style == "auto" else style)
        # The search applied the limits to `tokens`, and a change of case can lengthen a word.
        words = [
            new if len(new) <= len(old) else old for old, new in zip(tokens, styled, strict=True)
        ]
        content_words = frozenset(filter(is_word, map(str.lower, tokens))) - FUNCTION_WORDS
        headline = adapter.render_headline(ids, words, self._document, self._restorer)
        candidate = Candidate(headline, round(score, 4), warnings)
        return _Hypothesis(candidate, ids, content_words, fact_words, self._search_count > 1)

    def _compute_sort_key(self, hypothesis: _Hypothesis) -> tuple[float, ...]:
        return len(hypothesis.candidate.warnings), -hypothesis.candidate.score

    def _rank_hypotheses(self) -> list[_Hypothesis]:
        return sorted(self._hypotheses.values(), key=self._compute_sort_key)

    def _select_distinct(self) -> list[_Hypothesis]:
        selected: list[_Hypothesis] = []
        for hypothesis in self._rank_hypotheses():
            if all(map(hypothesis.differs_from, selected)):
                selected.append(hypothesis)
        return selected[: self._config.candidates]

    def get_best_ids(self) -> list[int]:
        """Return the tokens of the first candidate, or none if there is no candidate."""
        ranked = self._rank_hypotheses()
        return list(ranked[0].ids) if ranked else []

    def needs_another_search(self) -> bool:
        """Return whether another search could add a candidate."""
        return 0 < len(self._select_distinct()) < self._config.candidates

    def list_candidates(self) -> list[Candidate]:
        """Return the best distinct candidates, and others to make up the count, best first."""
        ranked = self._rank_hypotheses()
        selected = list(dict.fromkeys(self._select_distinct() + ranked))[: self._config.candidates]
        selected.sort(key=ranked.index)
        warning_counts = [len(hypothesis.candidate.warnings) for hypothesis in selected]
        extra_counts = (count - warning_counts[0] for count in warning_counts)
        candidates = map(self._assess_hypothesis, selected)
        return [
            replace(candidate, score=round(candidate.score - _WARNING_PENALTY * count, 4))
            for candidate, count in zip(candidates, extra_counts, strict=True)
        ]


class SupportReranker(CandidateReranker):
    """Ranks hypotheses by support probability, and lists only rewordings after the first."""

    def __init__(
        self,
        adapter: TokenizerAdapter,
        document: Document,
        config: DecodeConfig,
        sufficient_support: float = 1.0,
    ) -> None:
        """See `ModelConfig.sufficient_support`."""
        super().__init__(adapter, document, config)
        self._sufficient_support = sufficient_support

    def _outranks_lower_scores(self, hypothesis: _Hypothesis) -> bool:
        candidate = self._assess_hypothesis(hypothesis)
        is_sufficient = (candidate.support_probability or 0.0) >= self._sufficient_support
        return is_sufficient and not candidate.warnings

    def _select_penalized_words(self, hypothesis: _Hypothesis) -> frozenset[str]:
        """A penalty on a name or a number would make the next search substitute another."""
        return hypothesis.content_words.difference(hypothesis.fact_words)

    def _compute_sort_key(self, hypothesis: _Hypothesis) -> tuple[float, ...]:
        """A further search replaces the first search's headline only if that has a warning."""
        probability = self._assess_hypothesis(hypothesis).support_probability or 0.0
        warning_count, negated_score = super()._compute_sort_key(hypothesis)
        tier = is_doubtful(probability), warning_count, hypothesis.is_penalized
        return *tier, -min(probability, self._sufficient_support), negated_score

    def _select_distinct(self) -> list[_Hypothesis]:
        ranked = self._rank_hypotheses()
        selected = ranked[:1]
        for hypothesis in ranked[1:]:
            if self._assess_hypothesis(hypothesis).warnings:
                continue
            differs = all(
                hypothesis.differs_from(other, _MAX_REWORDING_SIMILARITY) for other in selected
            )
            if differs and not hypothesis.changes_facts(selected[0]):
                selected.append(hypothesis)
        return selected[: self._config.candidates]

    def needs_another_search(self) -> bool:
        """Penalties accumulate, so there is at most one search for each requested candidate."""
        return self._search_count < self._config.candidates and super().needs_another_search()

    def list_candidates(self) -> list[Candidate]:
        """Return the best candidate and its rewordings, which may be fewer than requested."""
        return list(map(self._assess_hypothesis, self._select_distinct()))
