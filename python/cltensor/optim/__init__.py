"""Optimizers, which update each parameter in one launch, and the clipping of gradients."""

from ._clipping import clip_grad_norm
from ._optimizers import SGD, Adam, AdamW

__all__ = ["SGD", "Adam", "AdamW", "clip_grad_norm"]
