"""SLGen's sentence graph with subwords, copying and a length signal: the fast model.

python -m hlgen_jax.train --config configs/slgen_copy.py --data DIR --max-minutes 15
"""

from hlgen_jax.config import CopyConfig, DecodeConfig, Experiment, TextConfig, TrainConfig


def get_config(articles: int = 0) -> Experiment:
    # A larger corpus supports a wider model, and needs less regularization.
    tier = (articles >= 100_000) + (articles >= 750_000)
    return Experiment(
        model=CopyConfig(
            embedding_size=(128, 192, 256)[tier],
            hidden_size=(256, 384, 512)[tier],
            encoder_layers=(1, 2, 2)[tier],
            dropout=(0.15, 0.1, 0.05)[tier],
        ),
        text=TextConfig(pieces=6000, max_pieces=128, max_sentence_tokens=80),
        train=TrainConfig(
            optimizer="adamw",
            batch_size=(32, 128, 256)[tier],
            learning_rate=(2e-3, 1.5e-3, 1e-3)[tier],
            weight_decay=(0.2, 0.1, 0.05)[tier],
            schedule="trapezoid",
            select="probability",
            clip_norm=1.0,
            epochs=(20, 12, 8)[tier],
            patience=20,
            buckets=1,
        ),
        decode=DecodeConfig(max_tokens=32, length_penalty=0.7),
    )
