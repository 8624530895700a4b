"""What a run knows of its records, apart from the code that prepares them."""

from dataclasses import dataclass

from hlgen_jax.data.text.vocabulary import Vocabularies


@dataclass(frozen=True)
class RecordsOrigin:
    """What a run stores about its records."""

    fingerprint: str
    held_out: str
    vocabularies: Vocabularies
    # Those of `vocabularies` that came from a base run or a pretrained model, and are inputs.
    inherited: Vocabularies


def have_same_tokens(first: Vocabularies, second: Vocabularies) -> bool:
    """Return whether the vocabularies that both have give each token the same id."""
    return all(first[name].tokens == second[name].tokens for name in first.keys() & second.keys())
