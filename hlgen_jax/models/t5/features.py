"""Records for T5: the article's lead inside a prompt, and the headline in the article's case."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import ClassVar

import numpy as np
import pyarrow as pa

from hlgen_jax.config import TextConfig
from hlgen_jax.core.documents import Document
from hlgen_jax.core.errors import UserError
from hlgen_jax.data.records.augmentation import remove_absent_subject, remove_label
from hlgen_jax.data.records.buckets import (
    Arrays,
    Bucket,
    compute_document_size,
    make_target_capacity,
    pad_rows,
)
from hlgen_jax.data.records.features import FEATURES, WORD_COLUMNS, Feature, extract_words
from hlgen_jax.data.records.featurizer import Featurizer
from hlgen_jax.data.text.casing import apply_case_style, apply_model_capitals, restore_case
from hlgen_jax.data.text.sentences import list_written_sentences
from hlgen_jax.data.text.surface import respace_text
from hlgen_jax.data.text.tokens import UNKNOWN, normalise_text, tokenize
from hlgen_jax.data.text.vocabulary import END, Vocabularies, Vocabulary
from hlgen_jax.models.t5.vocabulary import T5Vocabulary

# No token is longer than this, which bounds the text that a lead needs.
_MAX_TOKEN_CHARACTERS = 16
_MEAN_TARGET_LENGTHS = (11, 13, 18)
# The search writes none of these marks, but for an apostrophe.
_QUOTED, _UNPAIRED = re.compile(r"(?<!\w)'(.+?)'(?!\w)"), re.compile(r"""["`()\[\]{}<>]""")


def _select_lead_sentences(document: Document, config: TextConfig) -> list[str]:
    """Return enough of the first sentences, as written, to fill the lead."""
    sentences, characters = [], config.max_pieces * _MAX_TOKEN_CHARACTERS
    for sentence in list_written_sentences(document):
        if characters > 0:
            sentences.append(sentence[:characters])
            characters -= len(sentence)
    return sentences


def _build_target_text(
    headline: str, words: list[str], lengths: list[int], source_vocabulary: Vocabulary
) -> str:
    """Return `headline` in the article's case, so that T5 can copy the article's tokens."""
    text = normalise_text(headline).replace(UNKNOWN, "")
    if remove_label(tokens := tokenize(text))[-1:] != tokens[-1:]:
        text = text.rpartition("(")[0]
    text = _UNPAIRED.sub("", _QUOTED.sub(r"\1", text))
    tokens_kept = remove_absent_subject(remove_label(tokenize(text)), words, source_vocabulary)
    document = Document([words[a:b] for a, b in pairwise(accumulate(lengths, initial=0))])
    cased = restore_case(tokens_kept, document, source_vocabulary)
    return respace_text(
        text, apply_case_style(apply_model_capitals(tokens_kept, cased, document), "sentence")
    )


def _encode_prompts(
    records: pa.RecordBatch,
    vocabulary: T5Vocabulary,
    config: TextConfig,
    source_vocabulary: Vocabulary,
) -> pa.RecordBatch:
    """Encode `lead`, `target` and `size` in subwords. `words` is kept only for an outline."""
    columns = dict(zip(records.schema.names, records.columns, strict=True))
    before, _, after = map(vocabulary.split, config.prompt.partition("{}"))
    capacity = config.max_pieces - len(before) - len(after) - 1
    if capacity < 1:
        raise UserError(f"text.prompt uses all of text.max_pieces={config.max_pieces}: raise it.")
    leads = [
        [*before, *vocabulary.split(" ".join(sentences))[:capacity], *after, END]
        for sentences in columns["lead"].to_pylist()
    ]
    columns["lead"] = pa.array(leads, pa.list_(pa.int32()))
    if "headline" in columns:
        parts = (columns[name].to_pylist() for name in ("headline", "words", "sentence_lengths"))
        targets = [
            vocabulary.split(_build_target_text(a, b, c, source_vocabulary))
            for a, b, c in zip(*parts, strict=True)
        ]
        columns["target"] = pa.array(targets, pa.list_(pa.int32()))

    sizes = np.array([compute_document_size(len(lead), 0) for lead in leads])
    if "outline_lengths" in columns:
        sizes = np.maximum(sizes, columns["size"])
    else:
        del columns["words"]
    if "parents" in columns:
        sizes = np.maximum(
            sizes, [compute_document_size(n, 0) for n in np.diff(columns["parents"].offsets)]
        )
    return pa.record_batch(columns | {"size": pa.array(sizes, pa.int32())})


def _pack_leads(rows: Sequence[Arrays], bucket: Bucket) -> Arrays:
    """Return `lead` (batch, word), and `target_room`, whose length holds all the targets."""
    shape = bucket.document_count, bucket.token_count
    return {
        "lead": pad_rows([row["lead"] for row in rows], shape, np.int32),
        "target_room": make_target_capacity(rows, bucket, _MEAN_TARGET_LENGTHS),
    }


def _extract_lead(document: Document, config: TextConfig) -> Sequence[list]:
    return *extract_words(document, config), _select_lead_sentences(document, config)


def _extract_outline(document: Document, config: TextConfig) -> Sequence[list]:
    return [list(map(len, document.sentences))]


PROMPT_FEATURES = {
    "lead": Feature(WORD_COLUMNS | {"lead": pa.string()}, _extract_lead, _pack_leads),
    # With this feature, the records keep all of an article's words.
    "outline": Feature({"outline_lengths": pa.int16()}, _extract_outline, FEATURES["words"].pack),
}


class PromptFeaturizer(Featurizer):
    """Encodes the prompted lead and the headline with the pretrained vocabulary."""

    subword_classes: ClassVar = {"t5": T5Vocabulary}

    def encode_tokens(
        self, records: pa.RecordBatch, vocabularies: Vocabularies, training: bool = False
    ) -> pa.RecordBatch:
        subwords = vocabularies["t5"]
        assert isinstance(subwords, T5Vocabulary)
        records = _encode_prompts(
            records, subwords, self.config, vocabularies.get("source", subwords)
        )
        return super().encode_tokens(records, vocabularies | {"source": subwords})

    def pack_rows(self, rows: Sequence[Arrays], bucket: Bucket) -> Arrays:
        """With an outline or a tree, `bucket` can be longer than any lead."""
        batch = super().pack_rows(rows, bucket)
        return batch | {"lead": batch["lead"][:, : self.config.max_pieces]}

    def get_max_document_size(self) -> int:
        outline_size = super().get_max_document_size() if "outline" in self.features else 0
        return max(self.config.max_pieces, outline_size)
