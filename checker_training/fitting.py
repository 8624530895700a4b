"""Fits the network and its calibration, with cross-validation by article."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import batched, chain

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, vstack
from scipy.special import expit

from checker_training.examples import CORRUPTIONS, EDITORS, UNLABELLED_EDITORS, Example
from hlgen_jax.checking.network import (
    Params,
    SupportNetwork,
    build_calibration_inputs,
    compute_hidden_units,
    compute_word_logits,
    encode_features,
)

FOLD_COUNT = 4
_MIN_FEATURE_COUNT = 25
_BATCH_SIZE = 128


@dataclass(frozen=True)
class Hyperparameters:
    """The settings of one fit. The defaults were chosen by cross-validation."""

    member_count: int = 4
    hidden_size: int = 16
    step_count: int = 1500
    learning_rate: float = 0.01
    l2_penalty: float = 1e-3
    dropout_rate: float = 0.45
    # The sampling weight of an example with no model label, relative to one with a label.
    synthetic_weight: float = 0.5
    # The weight of generated and corrupted headlines in the calibration without a score.
    unscored_weight: float = 0.2
    # With full weight, slgen_copy's lower scores would make the score outweigh the text.
    generator_weights: dict[str, float] = field(default_factory=lambda: {"slgen_copy": 0.1})


@dataclass(frozen=True)
class Dataset:
    """`examples` as a sparse [word, feature] matrix, with each example's number of words."""

    examples: Sequence[Example]
    feature_names: list[str]
    inputs: csr_array
    word_counts: np.ndarray

    def select_batch(self, indices: np.ndarray) -> tuple[csr_array, np.ndarray]:
        """Return the inputs and the word counts of the examples at `indices`."""
        word_counts = self.word_counts[indices]
        offsets = self.word_counts.cumsum()[indices] - word_counts.cumsum()
        return self.inputs[offsets.repeat(word_counts) + np.arange(word_counts.sum())], word_counts


def encode_examples(examples: Sequence[Example]) -> Dataset:
    """Encode the features that are frequent in `examples`."""
    rows = [row for example in examples for row in example.rows]
    counts = Counter(chain.from_iterable(rows))
    names = sorted(name for name, count in counts.items() if count >= _MIN_FEATURE_COUNT)
    columns = {name: column for column, name in enumerate(names)}
    blocks = [csr_array(encode_features(chunk, columns)) for chunk in batched(rows, 4096)]
    word_counts = np.array([len(example.rows) for example in examples])
    return Dataset(examples, names, vstack(blocks, "csr"), word_counts)


def _pool_logits(word_logits: np.ndarray, word_counts: np.ndarray) -> np.ndarray:
    """Return the [example, member] fault logits of [word, member] `word_logits`."""
    return np.logaddexp.reduceat(word_logits, word_counts.cumsum() - word_counts)


def compute_gradients(
    params: Params,
    inputs: csr_array,
    word_counts: np.ndarray,
    nuisance: np.ndarray,
    is_wrong: np.ndarray,
) -> Params:
    """Return the gradients of the mean cross-entropy of a batch, summed over the members.

    This is written by hand because it is several times faster on sparse `inputs` than JAX is.
    """
    hidden = compute_hidden_units(params, inputs)
    word_logits = compute_word_logits(params, inputs, hidden)
    fault_logits = _pool_logits(word_logits, word_counts)
    probabilities = expit(fault_logits + nuisance @ params["nuisance_weights"])
    errors = (probabilities - is_wrong[:, None]) / len(is_wrong)
    attention = np.exp(word_logits - fault_logits.repeat(word_counts, 0))
    word_errors = errors.repeat(word_counts, 0) * attention
    hidden_errors = word_errors[..., None] * params["output_kernel"] * (hidden > 0)
    hidden_errors = hidden_errors.reshape(len(hidden), -1)
    return {
        "hidden_kernel": inputs.T @ hidden_errors,
        "hidden_bias": hidden_errors.sum(0),
        "output_kernel": (word_errors[..., None] * hidden).sum(0),
        "linear_kernel": inputs.T @ word_errors,
        "nuisance_weights": nuisance.T @ errors,
    }


def _initialize_params(
    feature_count: int, nuisance_count: int, settings: Hyperparameters
) -> Params:
    normal = np.random.default_rng(0).normal
    unit_count = settings.member_count * settings.hidden_size
    params = {
        "hidden_kernel": normal(0, 0.1, (feature_count, unit_count)),
        "hidden_bias": np.zeros(unit_count),
        "output_kernel": normal(0, 0.3, (settings.member_count, settings.hidden_size)),
        "linear_kernel": np.zeros((feature_count, settings.member_count)),
        "nuisance_weights": np.zeros((nuisance_count, settings.member_count)),
    }
    # The last row is the intercept, which offsets the pooling over several words.
    params["nuisance_weights"][-1] = -2
    return {name: value.astype(np.float32) for name, value in params.items()}


def _build_nuisance_inputs(examples: Sequence[Example]) -> np.ndarray:
    """Return each example's source and score, so that the network need not learn to infer them."""
    sources = [CORRUPTIONS if example.is_synthetic else example.source for example in examples]
    is_source = np.array(sources)[:, None] == np.unique(sources)
    log_scores = [np.log(-example.score) if example.score else 0 for example in examples]
    return np.column_stack([is_source, log_scores, np.ones(len(examples))]).astype(np.float32)


def fit_params(dataset: Dataset, training_mask: np.ndarray, settings: Hyperparameters) -> Params:
    """Return the parameters that Adam fits on the examples in `training_mask`."""
    examples = dataset.examples
    nuisance = _build_nuisance_inputs(examples)
    is_wrong = np.array([example.is_wrong for example in examples], np.float32)
    is_synthetic = [example.is_synthetic for example in examples]
    weights = np.where(is_synthetic, settings.synthetic_weight, 1) * training_mask
    shape = (settings.step_count, _BATCH_SIZE)
    random = np.random.default_rng(0)
    batches = random.choice(len(examples), shape, p=weights / weights.sum())
    params = _initialize_params(len(dataset.feature_names), nuisance.shape[1], settings)
    moments = {name: np.zeros((2, *value.shape), np.float32) for name, value in params.items()}
    for step, indices in enumerate(batches, 1):
        inputs, word_counts = dataset.select_batch(indices)
        inputs.data *= random.random(inputs.nnz) >= settings.dropout_rate
        inputs.data /= 1 - settings.dropout_rate
        batch = inputs, word_counts, nuisance[indices], is_wrong[indices]
        learning_rate = settings.learning_rate * (1 - step / settings.step_count)
        for name, gradient in compute_gradients(params, *batch).items():
            if name.endswith("kernel"):
                gradient += settings.l2_penalty * params[name]
            mean, variance = moments[name]
            mean += 0.1 * (gradient - mean)
            variance += 0.01 * (gradient**2 - variance)
            deviation = np.sqrt(variance / (1 - 0.99**step)) + 1e-8
            params[name] -= learning_rate / (1 - 0.9**step) * mean / deviation
    del params["nuisance_weights"]
    return params


def fit_calibration(
    examples: Sequence[Example], fault_logits: np.ndarray, settings: Hyperparameters
) -> np.ndarray:
    """Return the logistic weights that map held-out `fault_logits` and scores to probabilities."""
    rows, targets, weights = [], [], []
    for example, fault_logit in zip(examples, fault_logits, strict=True):
        is_by_editors = example.source in (EDITORS, UNLABELLED_EDITORS)
        cases: list[tuple[float | None, float]]
        cases = [(None, 1.0 if is_by_editors else settings.unscored_weight)]
        if example.score is not None:
            cases.append((example.score, settings.generator_weights.get(example.source, 1.0)))
        for score, weight in cases:
            rows.append(build_calibration_inputs(fault_logit, score))
            targets.append(not example.is_wrong)
            weights.append(weight)
    inputs, signs = np.array(rows), np.where(targets, 1, -1)

    def compute_loss(calibration: np.ndarray) -> float:
        return np.average(np.logaddexp(0, -signs * (inputs @ calibration)), weights=weights)

    return minimize(compute_loss, np.zeros(inputs.shape[1])).x.round(4)


def fit_network(dataset: Dataset, settings: Hyperparameters) -> tuple[SupportNetwork, np.ndarray]:
    """Return the network fitted on all of `dataset`, and each example's held-out fault logit."""
    folds = np.array([example.article_index % FOLD_COUNT for example in dataset.examples])
    fault_logits = np.zeros(len(folds))
    for fold in range(FOLD_COUNT):
        params = fit_params(dataset, folds != fold, settings)
        inputs, word_counts = dataset.select_batch(np.flatnonzero(folds == fold))
        word_logits = compute_word_logits(params, inputs, compute_hidden_units(params, inputs))
        fault_logits[folds == fold] = _pool_logits(word_logits, word_counts).mean(-1)
    params = fit_params(dataset, np.ones(len(folds)), settings)
    calibration = fit_calibration(dataset.examples, fault_logits, settings)
    return SupportNetwork(np.array(dataset.feature_names), calibration, params), fault_logits
