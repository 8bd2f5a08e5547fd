"""The words for `ct.nn`, which NumPy lacks: each calls it on tensors, and is spelt out for arrays.

The arrays may be complex, to carry the step from which a slope is read.
"""

import numpy as np

import cltensor as ct

from .bounds import wide


def _taps(taps, lengths, stride, dilation):
    """For each tap, its place in the kernel and the slices of the padded image that it meets."""
    for place in np.ndindex(*taps):
        starts = [index * dilation for index in place]
        ends = [start + (n - 1) * stride + 1 for start, n in zip(starts, lengths, strict=True)]
        yield place, (..., *(slice(*span, stride) for span in zip(starts, ends, strict=True)))


def _windows(x, taps, stride, padding, dilation, fill=0):
    """What each tap sees, along a new last axis."""
    padded = np.pad(wide(x), [(0, 0)] * 2 + [(padding, padding)] * 2, constant_values=fill)
    room = [n - (t - 1) * dilation for n, t in zip(padded.shape[2:], taps, strict=True)]
    if min(room) < 1:
        raise ValueError("the window is larger than the image")
    lengths = [(n - 1) // stride + 1 for n in room]
    return np.stack([padded[key] for _, key in _taps(taps, lengths, stride, dilation)], -1)


def conv(x, w, stride, padding, dilation, groups):
    if isinstance(x, ct.Tensor):
        return ct.nn.conv2d(x, w, None, stride, padding, dilation, groups)
    parts = np.split(_windows(x, w.shape[2:], stride, padding, dilation), groups, 1)
    filters = np.split(wide(w).reshape(*w.shape[:2], -1), groups)
    sums = [np.einsum("nchwt,kct->nkhw", *pair) for pair in zip(parts, filters, strict=True)]
    return np.concatenate(sums, 1).astype(x.dtype, order="C")


def conv_transpose(x, w, stride, padding, dilation, groups):
    if isinstance(x, ct.Tensor):
        return ct.nn.conv_transpose2d(x, w, None, stride, padding, 0, groups, dilation)
    sides = zip(x.shape[2:], w.shape[2:], strict=True)
    height, width = ((n - 1) * stride + (taps - 1) * dilation + 1 for n, taps in sides)
    if min(height, width) <= 2 * padding:
        raise ValueError("the padding leaves nothing")
    out = np.zeros((len(x), groups * w.shape[1], height, width), wide(x).dtype)
    parts = np.split(wide(x), groups, 1), np.split(wide(w), groups), np.split(out, groups, 1)
    for image, filters, sums in zip(*parts, strict=True):
        for place, key in _taps(w.shape[2:], x.shape[2:], stride, dilation):
            sums[key] += np.einsum("nchw,ck->nkhw", image, filters[..., *place])
    return out[..., padding : height - padding, padding : width - padding].astype(x.dtype)


def max_pool(x, size, stride, padding):
    if isinstance(x, ct.Tensor):
        return ct.nn.max_pool2d(x, size, stride, padding)
    return _windows(x, (size, size), stride, padding, 1, -np.inf).max(-1).astype(x.dtype, order="C")


def avg_pool(x, size, stride, padding):
    if isinstance(x, ct.Tensor):
        return ct.nn.avg_pool2d(x, size, stride, padding)
    return _windows(x, (size, size), stride, padding, 1).mean(-1).astype(x.dtype, order="C")


def attend(q, k, v, mask, is_causal):
    """Neighbouring heads of `q` share one of `k` and `v`."""
    if isinstance(q, ct.Tensor):
        return ct.nn.scaled_dot_product_attention(q, k, v, mask, 0, is_causal, enable_gqa=True)
    k, v = (wide(x).repeat(q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = wide(q) @ k.mT / q.shape[-1] ** 0.5
    seen = np.tri(*scores.shape[2:], dtype=bool) | (not is_causal)
    if mask is not None and mask.dtype == bool:
        seen = seen & mask
    elif mask is not None:
        scores = scores + wide(mask)
    peak = np.where(seen, scores.real, -np.inf).max(-1, keepdims=True)
    weights = np.where(seen, np.exp(scores - np.where(seen, peak, 0)), 0)
    total = weights.sum(-1, keepdims=True)
    return (weights / np.where(total == 0, 1, total) @ v).astype(q.dtype, order="C")
