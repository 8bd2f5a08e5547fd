"""Activations, normalisations and losses. They fuse, and have gradients."""

from ._functions import (
    cross_entropy,
    gelu,
    layer_norm,
    log_softmax,
    logsumexp,
    mse_loss,
    relu,
    sigmoid,
    silu,
    softmax,
)

__all__ = [
    "cross_entropy",
    "gelu",
    "layer_norm",
    "log_softmax",
    "logsumexp",
    "mse_loss",
    "relu",
    "sigmoid",
    "silu",
    "softmax",
]
