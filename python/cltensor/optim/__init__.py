"""Optimizers, which update each parameter in one launch."""

from ._optimizers import SGD, Adam

__all__ = ["SGD", "Adam"]
