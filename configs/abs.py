"""ABS (Rush et al. 2015), as Takase et al. 2016 train it.

python -m hlgen_jax.train --config configs/abs.py --data DIR
"""

from hlgen_jax.config import ABSConfig, DataConfig, Experiment, TextConfig, TrainConfig


def get_config() -> Experiment:
    return Experiment(
        model=ABSConfig(),
        text=TextConfig(
            opening_only=True,
            preprocessing="paper",
            min_count=5,
            source_vocabulary=200_000,
            headline_vocabulary=200_000,
            max_tokens=128,
            max_sentence_tokens=128,
            max_sentences=16,
        ),
        # The paper's filter replaces the other limits.
        data=DataConfig(
            paper_filter=True,
            min_headline_words=1,
            max_headline_words=49,
            min_text_words=1,
            max_headline_repeats=10**9,
        ),
        train=TrainConfig(
            optimizer="sgd",
            learning_rate=1.5,
            decay=0.5,
            max_embedding_norm=1.0,
            epochs=60,
            buckets=2,
        ),
    )
