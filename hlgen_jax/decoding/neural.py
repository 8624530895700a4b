"""The backend for neural models: searching, sampling, scoring and explaining."""

from collections.abc import Sequence
from functools import partial
from itertools import batched

import jax
import numpy as np

from hlgen_jax.config import DecodeConfig
from hlgen_jax.config.sampling import SamplingConfig
from hlgen_jax.core.documents import Candidate, Document
from hlgen_jax.core.explanations import Explanation
from hlgen_jax.data.records.buckets import Arrays, pad_rows
from hlgen_jax.data.text.vocabulary import PAD
from hlgen_jax.decoding import scoring
from hlgen_jax.decoding.beam import Hypotheses
from hlgen_jax.decoding.inspection import build_explanation, replay_headline
from hlgen_jax.decoding.reranking import CandidateReranker, SupportReranker
from hlgen_jax.decoding.runner import DocumentGroup, ModelRunner, get_batch_shapes
from hlgen_jax.decoding.sampling import SamplingSearch, derive_key_data
from hlgen_jax.decoding.search import ConstrainedSearch, PlainSearch
from hlgen_jax.models.base.constraints import apply_limits
from hlgen_jax.runtime import xla
from hlgen_jax.storage.runs import Run

# One document's candidates, best first, and the token ids of the best.
_SearchResult = tuple[list[Candidate], list[int]]


class NeuralBackend(ModelRunner):
    """The `generator.ProbabilisticBackend` of a run, for any model family."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.adapter = run.build_tokenizer_adapter()
        self._jitted_replay = xla.jit(partial(replay_headline, self.model))

    def generate_candidates(
        self, documents: Sequence[Document], config: DecodeConfig
    ) -> list[list[Candidate]]:
        """Return each document's candidates, best first, or none if nothing fits the limits."""
        search_group = partial(self._search_group, self._build_search(config), documents, config)
        return [candidates for candidates, _ in self.map_groups(search_group, documents, config)]

    def explain(
        self, document: Document, config: DecodeConfig
    ) -> tuple[list[Candidate], Explanation]:
        """Return one document's candidates, and the graph and attention behind the best."""
        search = self._build_search(config)

        def explain_group(group: DocumentGroup) -> list[tuple[list[Candidate], Explanation]]:
            ((candidates, ids),) = self._search_group(search, [document], config, group)
            if not ids:
                return [(candidates, Explanation(document))]
            bucket = self.select_bucket(int(group.sizes[0]), 1, config)
            batch = self.featurizer.pack_rows(group.rows, bucket)
            batch["targets"] = pad_rows([np.array(ids)], (1, search.max_length + 1), np.int32)
            batch["limits"] = np.array(search.get_limits(), np.int32)
            lower = partial(self._jitted_replay.lower, self.params, batch)
            replay = self.programs.get_program(("replay", get_batch_shapes(batch)), lower)
            arrays = jax.device_get(replay(self.params, batch))
            explanation = build_explanation(self.adapter, document, group.rows[0], ids, arrays)
            return [(candidates, explanation)]

        return self.map_groups(explain_group, [document], config)[0]

    def sample_candidates(
        self, documents: Sequence[Document], config: DecodeConfig, sampling: SamplingConfig
    ) -> list[list[Candidate]]:
        """Return each document's independent samples. `config` must have a beam size of 1."""
        search = SamplingSearch.from_config(
            config,
            self.adapter,
            temperature=float(sampling.temperature),
            top_k=sampling.top_k,
            top_p=float(sampling.top_p),
        )
        count = sampling.sample_count

        def sample_group(group: DocumentGroup) -> list[list[Candidate]]:
            requests = [
                (index, {"key_data": key_data})
                for index, document_index in enumerate(group.indices)
                for key_data in derive_key_data(sampling.seed, documents[document_index], count)
            ]
            outputs = self.run_program(search, group, requests, len(documents) * count, config)
            samples = [self._list_verbatim_candidates(output)[0] for output in outputs]
            return list(map(list, batched(samples, count)))

        return self.map_groups(sample_group, documents, config)

    def encode_target(self, headline: object) -> list[int]:
        """Return the ids that `score_targets` needs for `headline`, or raise `UserError`."""
        return scoring.encode_target(self.adapter, headline)

    def score_targets(
        self, documents: Sequence[Document], targets: Sequence[Sequence[int]], config: DecodeConfig
    ) -> list[list[tuple[str, float]]]:
        """Return each token of each document's target with its log-probability."""
        tokens = self.adapter.vocabulary.tokens

        def score_group(group: DocumentGroup) -> list[np.ndarray]:
            padded = scoring.pad_targets([targets[index] for index in group.indices])
            requests = list(enumerate({"targets": row} for row in padded))
            program = scoring.TeacherForcing()
            return self.run_program(program, group, requests, len(documents), config)

        log_probs = self.map_groups(score_group, documents, config)
        return [
            [(tokens[token_id], float(row[index])) for index, token_id in enumerate(ids)]
            for ids, row in zip(targets, log_probs, strict=True)
        ]

    def _build_search(self, config: DecodeConfig) -> PlainSearch:
        if config.plain:
            return PlainSearch.from_config(config, self.adapter)
        constraints = apply_limits(self.adapter.constraints, config)
        return ConstrainedSearch.from_config(config, self.adapter, constraints=constraints)

    def _list_verbatim_candidates(self, hypotheses: Hypotheses) -> list[Candidate]:
        """Return one document's `hypotheses` as text, with no editing."""
        candidates = []
        for row, score in zip(*hypotheses, strict=True):
            if score != -np.inf:
                ids = row[row != PAD].tolist()
                tokens = tuple(self.adapter.vocabulary.tokens[index] for index in ids)
                text = self.adapter.decode_text(ids)
                candidates.append(Candidate(text, round(float(score), 4), tokens=tokens))
        return candidates

    def _search_group(
        self,
        search: PlainSearch,
        documents: Sequence[Document],
        config: DecodeConfig,
        group: DocumentGroup,
    ) -> list[_SearchResult]:
        if not config.plain:
            return self._search_and_rerank(search, documents, config, group)
        requests: list[tuple[int, Arrays]] = [(index, {}) for index in range(len(group.rows))]
        results = []
        for hypotheses in self.run_program(search, group, requests, len(documents), config):
            candidates = self._list_verbatim_candidates(hypotheses)[: config.candidates]
            best_row = hypotheses.tokens[0]
            results.append((candidates, best_row[best_row != PAD].tolist()))
        return results

    def _search_and_rerank(
        self,
        search: PlainSearch,
        documents: Sequence[Document],
        config: DecodeConfig,
        group: DocumentGroup,
    ) -> list[_SearchResult]:
        """Search each document of `group` again until it has enough distinct candidates."""
        rerankers = [self._build_reranker(documents[index], config) for index in group.indices]
        pending, row_count = list(range(len(rerankers))), len(documents)
        for _ in range(2 * config.candidates):
            requests = [(index, self._make_search_inputs(rerankers[index])) for index in pending]
            outputs = self.run_program(search, group, requests, row_count, config)
            for (index, inputs), (tokens, scores) in zip(requests, outputs, strict=True):
                rerankers[index].add_hypotheses(tokens, scores, inputs["bias"])
            pending = [index for index in pending if rerankers[index].needs_another_search()]
            row_count = self.get_retry_row_count(row_count, len(pending))
        return [(reranker.list_candidates(), reranker.get_best_ids()) for reranker in rerankers]

    def _build_reranker(self, document: Document, config: DecodeConfig) -> CandidateReranker:
        family = self.run.config.model
        if config.checks_headlines and family.reranks_by_support:
            return SupportReranker(self.adapter, document, config, family.sufficient_support)
        return CandidateReranker(self.adapter, document, config)

    def _make_search_inputs(self, reranker: CandidateReranker) -> Arrays:
        size = len(self.adapter.vocabulary)
        usable, bias = np.zeros(size, bool), np.zeros(size, np.float32)
        reranker.fill_search_inputs(usable, bias)
        return {"usable": usable, "bias": bias}
