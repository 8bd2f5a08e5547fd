"""Optimizers, which update each parameter in one launch."""

from ._optim import SGD, Adam

__all__ = ["SGD", "Adam"]
