"""Attention: the checks, the way to the kernels of `csrc/ops/attention`, and the gradients."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.dtypes import float32, uint32
from .._base.operands import kind_of, operand, promoted, require_ndim, widened
from .._base.typing import ArrayLike, Shape
from .._core import Tensor, exp, where
from .._functions.join_split import concat
from .._tools.custom_gradient import with_gradient
from ..random import Generator
from ..random._global import _generator
from ._options import number, require_generator, share

_NAME = "scaled_dot_product_attention"

# The gradient of a mask is found for this many scores at a time, or for this many queries.
_BLOCK_SCORES, _BLOCK_QUERIES = 1 << 24, 64


class _Attention(NamedTuple):
    """One call's operands, each with the axes (batch, head, line, depth), and its options."""

    query: Tensor
    key: Tensor
    value: Tensor
    mask: Tensor | None
    seeds: Tensor | None  # a random word for each query, from which dropout draws
    scale: float
    is_causal: bool
    dropout: float

    def call(self, primitive: str, *more: Tensor) -> tuple[Tensor, ...]:
        q, k, v, mask, seeds, scale, is_causal, dropout = self
        inputs = (q, k, v, *more)
        for optional in (mask, seeds):
            if optional is not None:
                inputs += (optional,)
        return _core.call(primitive, inputs, scale, is_causal, dropout)


def scaled_dot_product_attention(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    attn_mask: ArrayLike | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    generator: Generator | None = None,
) -> Tensor:
    """`softmax(query @ key.mT * scale + attn_mask) @ value`, without ever storing the scores.

    The shapes are (..., L, E), (..., S, E) and (..., S, Ev), and `scale` defaults to `E ** -0.5`. A
    bool mask is True where a query may see a key. With `is_causal`, query i sees keys 0 to i. A
    query that sees no key gives zeros. With `enable_gqa`, neighbouring heads of `query`, along the
    third axis from the end, share a head of `key` and `value`. Dropout draws from `generator`, or
    else from the one that `ct.random.seed` seeds.
    """
    q, k, v = _as_floats(query, key, value)
    dropout_p = share(_NAME, "dropout_p", dropout_p)
    q, k, v, batch = _as_heads(q, k, v, enable_gqa)
    mask = seeds = None
    if attn_mask is not None:
        mask = _as_mask(operand(attn_mask, q.device), q, (*batch, q.shape[2], k.shape[2]))
    require_generator(_NAME, generator)
    if dropout_p:
        seeds = (generator or _generator())._bits(32, (*q.shape[:3], 1), q.device).astype(uint32)
    scale = (q.shape[3] or 1) ** -0.5 if scale is None else number(_NAME, "scale", scale)
    result = _attend(_Attention(q, k, v, mask, seeds, scale, bool(is_causal), dropout_p))
    return result if len(batch) == 2 else result.reshape(*batch, *result.shape[2:])


# ---- The operands


def _as_floats(query: ArrayLike, key: ArrayLike, value: ArrayLike) -> tuple[Tensor, Tensor, Tensor]:
    if (
        isinstance(query, Tensor)
        and isinstance(key, Tensor)
        and isinstance(value, Tensor)
        and query.dtype == key.dtype == value.dtype
        and query.dtype.kind not in "biuc"
    ):
        return query, key, value
    q, k, v = promoted(query, key, value, inexact=True)
    if q.dtype.kind == "c":
        raise TypeError(f"{_NAME}: the inputs must be real, not {q.dtype}")
    return q, k, v


def _as_heads(
    q: Tensor, k: Tensor, v: Tensor, groups: bool
) -> tuple[Tensor, Tensor, Tensor, Shape]:
    """The operands with four axes, and the result's shape before its last two."""
    of_q, of_k, of_v = q.shape, k.shape, v.shape
    fit = len(of_q) == len(of_k) == 4 and of_k[:3] == of_v[:-1] and of_q[::3] == of_k[::3]
    if fit and (of_q[1] == of_k[1] or (groups and of_k[1] and of_q[1] % of_k[1] == 0)):
        return q, k, v, of_q[:2]

    for x in (q, k, v):
        require_ndim(_NAME, x, 3 if groups else 2)
    shapes = f"{_NAME}: query {of_q}, key {of_k} and value {of_v}"
    if of_q[-1] != of_k[-1]:
        raise ValueError(f"{shapes}: queries and keys differ in width")
    if of_k[-2] != of_v[-2]:
        raise ValueError(f"{shapes}: keys and values differ in number")
    leading, shared = [of_k[:-2], of_v[:-2]], [(1, *shape)[-3] for shape in (of_k, of_v)]
    if groups:
        if any(count != of_q[-3] and (not count or of_q[-3] % count) for count in shared):
            raise ValueError(f"{shapes}: the heads of key and value must divide those of query")
        leading = [(*shape[:-1], 1) for shape in leading]
    try:
        batch = np.broadcast_shapes(of_q[:-2], *leading)
    except ValueError:
        advice = "" if groups else "; grouped heads need enable_gqa=True"
        raise ValueError(f"{shapes}: the leading axes do not broadcast{advice}") from None
    outer, heads = batch[:-1], math.lcm(*shared)
    return (
        _spread(q, outer, (1, *batch)[-1]),
        _spread(k, outer, heads),
        _spread(v, outer, heads),
        batch,
    )


def _spread(x: Tensor, outer: Shape, heads: int) -> Tensor:
    """`x` broadcast to the `outer` axes, which become one, with each head repeated to `heads`."""
    *before, own, lines, width = x.shape if x.ndim > 2 else (1, *x.shape)
    if (*before, own) != (*outer, heads):
        x = x.reshape(*before, own, 1, lines, width)
        x = _core.broadcast_to(x, (*outer, own, heads // max(own, 1), lines, width))
    return x.reshape(math.prod(outer), heads, lines, width)


def _as_mask(mask: Tensor, q: Tensor, scores: Shape) -> Tensor:
    """`mask` with four axes, each of which may have length 1, and in a dtype that kernels read."""
    if kind_of(mask.dtype) not in "bf":
        raise TypeError(f"{_NAME}: attn_mask must hold bools or real floats, not {mask.dtype}")
    shape = (1,) * (len(scores) - mask.ndim) + mask.shape
    if len(shape) > len(scores) or any(a not in (1, b) for a, b in zip(shape, scores, strict=True)):
        raise ValueError(
            f"{_NAME}: attn_mask of shape {mask.shape} does not broadcast to the scores' {scores}"
        )
    if mask.dtype.kind != "b" and mask.dtype != q.dtype:
        mask = mask.astype(float32 if q.itemsize == 2 else q.dtype, copy=False)
    shape = (1, 1, *shape)
    if math.prod(shape[:-3]) == 1:
        return mask.reshape(1, *shape[-3:])
    return _spread(mask, scores[:-3], shape[-3])


# ---- The kernels, and their gradient


def _attend(attention: _Attention) -> Tensor:
    q, k, v, mask = attention[:4]
    if not (q.size and k.size and v.size):
        weights, factors = _weights(attention)
        return (weights * factors @ _for_each_head(v, q)).astype(q.dtype, copy=False)
    result, statistics = attention.call("attention")
    inputs = (q, k, v) if mask is None or not mask.requires_grad else (q, k, v, mask)
    count = len(inputs)
    wanted = q.requires_grad or k.requires_grad or v.requires_grad or count == 4
    if not (wanted and _core.recording.get()):
        return result

    q, k, v, result = map(_core.freeze, (q, k, v, result))
    saved = _Attention(q, k, v, None if mask is None else _core.freeze(mask), *attention[4:])

    def backward(gradient: Tensor) -> tuple[Tensor, ...]:
        gradient = gradient.astype(q.dtype, copy=False)
        if _core.recording.get():
            return _composed_gradients(saved, gradient)[:count]
        gradients = saved.call("attention_backward", result, statistics, gradient)
        return gradients if count == 3 else (*gradients, _mask_gradient(saved, gradient))

    return with_gradient(_NAME, [result], inputs, backward)[0]


# ---- The same from ordinary ops, which store the scores and can be differentiated again


def _for_each_head(x: Tensor, q: Tensor) -> Tensor:
    return _spread(widened(x), q.shape[:1], q.shape[1])


def _weights(attention: _Attention, first: int = 0) -> tuple[Tensor, Tensor | float]:
    """The softmax, and dropout's factors, for queries that are numbered from `first`."""
    q, k, _, mask, seeds, scale, is_causal, dropout = attention
    scores = widened(q) @ _for_each_head(k, q).mT * scale
    if mask is not None:
        scores = where(mask, scores, -math.inf) if mask.dtype.kind == "b" else scores + mask
    keys = _core.iota(k.shape[2], q.device)
    if is_causal:
        scores = where(keys <= _core.iota(q.shape[2], q.device)[:, None] + first, scores, -math.inf)
    if not scores.size:
        return scores, 1.0
    peak = scores.detach().max(-1, keepdims=True)
    weights = exp(scores - where(peak == -math.inf, 0, peak))
    total = weights.sum(-1, keepdims=True)
    weights = weights / where(total == 0, 1, total)
    if seeds is None:
        return weights, 1.0
    # This is `draw` of kernels/attention/common.cl.
    words = seeds + keys.astype(uint32) * 0x9E3779B9
    words = (words ^ words >> 16) * 0x21F0AAAD
    words = (words ^ words >> 15) * 0x735A2D97
    if dropout == 1:
        return weights, 0.0
    stays = words >= min(math.ceil(dropout * 2**32), 2**32 - 1)
    return weights, stays.astype(weights.dtype) / (1 - dropout)


def _score_gradients(
    attention: _Attention, gradient: Tensor, first: int = 0
) -> tuple[Tensor, Tensor]:
    """The weights after dropout, and the gradients of the scores."""
    weights, factors = _weights(attention, first)
    d_weights = widened(gradient) @ _for_each_head(attention.value, gradient).mT * factors
    return weights * factors, weights * (d_weights - (weights * d_weights).sum(-1, keepdims=True))


def _composed_gradients(attention: _Attention, gradient: Tensor) -> tuple[Tensor, ...]:
    q, k = attention[:2]
    weights, d_scores = _score_gradients(attention, gradient)
    d_products = d_scores * attention.scale
    for_each_head = d_products.mT @ widened(q), weights.mT @ widened(gradient)
    dk, dv = (x.reshape(*k.shape[:2], -1, *x.shape[2:]).sum(2) for x in for_each_head)
    return d_products @ _for_each_head(k, q), dk, dv, d_scores


def _mask_gradient(attention: _Attention, gradient: Tensor) -> Tensor:
    """It takes a block of queries at a time, so that a broadcast mask's stays small."""
    q, k, _, mask, seeds = attention[:5]
    assert mask is not None
    batches, heads, queries, _ = q.shape
    step = max(_BLOCK_SCORES // (batches * heads * k.shape[2]), _BLOCK_QUERIES)
    summed = tuple(axis for axis, length in enumerate(mask.shape) if length == 1)
    parts: list[Tensor] = []
    for first in range(0, queries, step):
        rows = np.s_[:, :, first : first + step]
        block = attention._replace(
            query=q[rows],
            mask=mask if 2 in summed else mask[rows],
            seeds=None if seeds is None else seeds[rows],
        )
        part = _score_gradients(block, gradient[rows], first)[1].sum(summed, keepdims=True)
        parts.append(parts.pop() + part if parts and 2 in summed else part)
        _core.realize(parts[-1])
    return concat(parts, axis=2)
