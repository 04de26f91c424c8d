"""The attentional factorisation machine, and HAIbrid's gate on it (Jia et al., Cancers 2022, equations 1 to 7).

    log odds = intercept + linear @ weights + sum over the row's open pairs of attention x <embedding, embedding>

A pair's attention is the softmax, over that row's open pairs, of a small network's score of the two embeddings'
product. Findings are yes or no, so that score is computed once for each pair, and a row costs two matrix products.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from thyroscope.scorecard.cohort import Flags, Floats

Parameters = dict[str, Floats]

_BATCH_ROWS = 4096
_LEARNING_RATE = 0.05
_LINEAR_SD = 1.0


@dataclass(frozen=True)
class Settings:
    embedding_size: int = 8
    gate: float | None = 1.0
    """A pair stays open if its mean attention is over this many times an even share. None gives the plain AFM."""
    penalty: float = 0.2
    """On the squares of the embeddings, against the summed log loss."""
    attention_penalty: float = 0.2
    """Likewise, on the attention network."""
    steps: int = 150
    """Of Adam, in each of the two stages."""
    seed: int = 0


@dataclass(frozen=True)
class Network:
    parameters: Parameters
    open: Flags
    """Findings x findings, symmetric: the pairs that take part."""

    def log_odds(self, linear: Floats, findings: Floats) -> Floats:
        return self._forward(linear, findings)[0]

    def pair_measures(self, findings: Floats) -> tuple[Floats, Floats]:
        """Findings x findings: the mean attention over all rows, and the mean log odds over rows with the pair."""
        _, _, strength, value = self._pairs()
        attention = strength * (findings.T @ (findings / _sum_over_pairs(findings, strength, 1e-30)[:, None]))
        return attention / len(findings), value * attention / np.maximum(findings.T @ findings, 1)

    def gradients(self, linear: Floats, findings: Floats, malignant: Flags, offset: Floats | float = 0) -> Parameters:
        """Of the summed cross-entropy."""
        p = self.parameters
        log_odds, second_order, total, (products, hidden, strength, value) = self._forward(linear, findings)
        error = special.expit(offset + log_odds) - malignant
        shared = findings * (error / total)[:, None]
        by_value = strength * (findings.T @ shared) / 2  # halved, since each pair stands in the matrix twice
        by_score = by_value * value - strength * (findings.T @ (shared * second_order[:, None])) / 2
        by_hidden = by_score.reshape(-1, 1) * p["score"] * (hidden > 0)
        by_product = (by_hidden @ p["hidden"].T + by_value.reshape(-1, 1)).reshape(*value.shape, len(p["score"]))
        return {
            "intercept": error.sum(keepdims=True),
            "weights": error @ linear,
            "embeddings": 2 * np.einsum("ijk,jk->ik", by_product, p["embeddings"]),
            "hidden": products.T @ by_hidden,
            "hidden_bias": by_hidden.sum(axis=0),
            "score": by_score.ravel() @ hidden,
        }

    def _pairs(self) -> tuple[Floats, Floats, Floats, Floats]:
        p = self.parameters
        products = (p["embeddings"][:, None] * p["embeddings"]).reshape(-1, len(p["score"]))
        hidden = np.maximum(products @ p["hidden"] + p["hidden_bias"], 0)
        score = (hidden @ p["score"]).reshape(self.open.shape)
        return products, hidden, self.open * np.exp(score.clip(-40, 40)), p["embeddings"] @ p["embeddings"].T

    def _forward(self, linear: Floats, findings: Floats) -> tuple[Floats, Floats, Floats, tuple[Floats, ...]]:
        pairs = _, _, strength, value = self._pairs()
        total = _sum_over_pairs(findings, strength, 1e-30)
        second_order = _sum_over_pairs(findings, strength * value) / total
        first_order = self.parameters["intercept"] + linear @ self.parameters["weights"]
        return first_order + second_order, second_order, total, pairs

    @classmethod
    def untrained(cls, linear_count: int, open_pairs: Flags, size: int, random: np.random.Generator) -> Self:
        parameters = {
            "intercept": np.zeros(1),
            "weights": np.zeros(linear_count),
            "embeddings": random.normal(0, 0.3, (len(open_pairs), size)),
            "hidden": random.normal(0, size**-0.5, (size, size)),
            "hidden_bias": np.full(size, 0.1),
            "score": random.normal(0, size**-0.5, size),
        }
        return cls(parameters, open_pairs)


def _sum_over_pairs(findings: Floats, table: Floats, plus: float = 0) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", findings @ table, findings) / 2 + plus)


def train(
    linear: Floats, findings: Floats, malignant: Flags, allowed: Flags, settings: Settings, offset: Floats | None = None
) -> Network:
    """Train with all the `allowed` pairs. Then close the gate on those with little attention, and train again."""
    random = np.random.default_rng(settings.seed)
    offsets = np.zeros(len(malignant)) if offset is None else offset
    network = Network.untrained(linear.shape[1], allowed, settings.embedding_size, random)
    _adam(network, linear, findings, malignant, offsets, settings, random)
    if settings.gate is not None:
        attention, _ = network.pair_measures(findings)
        network = replace(
            network, open=allowed & (attention + attention.T > 4 * settings.gate / max(int(allowed.sum()), 1))
        )
        _adam(network, linear, findings, malignant, offsets, settings, random)
    return network


def _adam(
    network: Network,
    linear: Floats,
    findings: Floats,
    malignant: Flags,
    offsets: Floats,
    settings: Settings,
    random: np.random.Generator,
) -> None:
    count = len(malignant)
    penalties = dict.fromkeys(network.parameters, settings.attention_penalty)
    penalties |= {"intercept": 0, "weights": _LINEAR_SD**-2, "embeddings": settings.penalty}
    moments = {name: np.zeros((2, *values.shape)) for name, values in network.parameters.items()}
    for step in range(1, settings.steps + 1):
        rows = random.integers(count, size=_BATCH_ROWS) if count > _BATCH_ROWS else slice(None)
        rate = _LEARNING_RATE * min(1, 3 * (1 - (step - 1) / settings.steps))
        for name, gradient in network.gradients(linear[rows], findings[rows], malignant[rows], offsets[rows]).items():
            values, (mean, square) = network.parameters[name], moments[name]
            gradient = gradient * max(1, count / _BATCH_ROWS) + penalties[name] * values
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            values -= rate * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
