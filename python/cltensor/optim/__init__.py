"""Optimizers, which update each parameter in one launch, and the clipping of gradients."""

from .. import _paths
from ._clipping import clip_grad_norm
from ._optimizers import SGD, Adam, AdamW

__all__ = ["SGD", "Adam", "AdamW", "clip_grad_norm"]

_paths.settle(__name__)
