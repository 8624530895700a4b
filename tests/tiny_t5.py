"""A T5 with random weights and the sample's vocabulary, saved as transformers would."""

import io
import json
import os
from pathlib import Path

import numpy as np
from filelock import FileLock
from safetensors.numpy import save_file
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from hlgen_jax.data.readers.sample import sample_articles

HIDDEN, HEADS, HEAD, WIDE, SENTINELS = 32, 2, 12, 40, 5


def _train_sentencepiece():
    texts = [part for a in sample_articles(400, seed=1) for part in (a.headline, a.text)]
    letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.,:'\"()-%$ó"
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter([*texts, *letters]),
        model_writer=model,
        vocab_size=600,
        hard_vocab_limit=False,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
        **{"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1},
    )
    return model.getvalue()


def _list_tensor_shapes(vocabulary):
    shapes = {"shared": (vocabulary, HIDDEN), "lm_head": (vocabulary, HIDDEN)}
    for stack, layers in (("encoder", 1), ("decoder", 2)):
        shapes[f"{stack}.final_layer_norm"] = (HIDDEN,)
        shapes[f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias"] = 8, HEADS
        parts = ["SelfAttention", *["EncDecAttention"] * (stack == "decoder"), "DenseReluDense"]
        for block, (index, part) in ((b, p) for b in range(layers) for p in enumerate(parts)):
            layer, dense = f"{stack}.block.{block}.layer.{index}", part == parts[-1]
            (*inward, outward), size = (
                ("qkvo", HEADS * HEAD) if not dense else (("wi_0", "wi_1", "wo"), WIDE)
            )
            shapes[f"{layer}.layer_norm"] = (HIDDEN,)
            shapes |= {f"{layer}.{part}.{name}": (size, HIDDEN) for name in inward}
            shapes[f"{layer}.{part}.{outward}"] = HIDDEN, size
    return shapes


def tiny_t5():
    directory = Path(os.environ["HLGEN_CACHE_DIR"]) / "tiny-t5"
    with FileLock(f"{directory}.lock"):
        if not directory.exists():
            _write_model(directory)
    return directory


def _write_model(directory):
    directory.mkdir()
    (directory / "spiece.model").write_bytes(model_proto := _train_sentencepiece())
    vocabulary = len(SentencePieceProcessor(model_proto=model_proto)) + SENTINELS
    rng = np.random.default_rng(0)
    tensors = {
        f"{name}.weight": np.float32(
            rng.normal("norm" in name, 1 if name == "shared" else 0.1, shape)
        )
        for name, shape in _list_tensor_shapes(vocabulary).items()
    }
    save_file(tensors, directory / "model.safetensors", {"format": "pt"})
    config = {
        "model_type": "t5",
        "vocab_size": vocabulary,
        "d_model": HIDDEN,
        "num_heads": HEADS,
        "d_kv": HEAD,
        "d_ff": WIDE,
        "num_layers": 1,
        "num_decoder_layers": 2,
        "feed_forward_proj": "gated-gelu",
        "tie_word_embeddings": False,
        "relative_attention_num_buckets": 8,
        "relative_attention_max_distance": 20,
        "decoder_start_token_id": 0,
    }
    (directory / "config.json").write_text(json.dumps(config))
