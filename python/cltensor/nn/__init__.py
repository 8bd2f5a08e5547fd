"""The layers and losses of neural networks, as functions. They fuse, and have gradients."""

from .. import _paths
from ._attention import scaled_dot_product_attention
from ._convolution import conv1d, conv2d, conv3d, conv_transpose2d
from ._dropout import dropout
from ._functions import gelu, log_softmax, logsumexp, relu, sigmoid, silu, softmax
from ._lookup import embedding
from ._losses import cross_entropy, mse_loss
from ._normalization import batch_norm, group_norm, layer_norm, rms_norm
from ._pooling import avg_pool2d, max_pool2d

__all__ = [
    "avg_pool2d",
    "batch_norm",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose2d",
    "cross_entropy",
    "dropout",
    "embedding",
    "gelu",
    "group_norm",
    "layer_norm",
    "log_softmax",
    "logsumexp",
    "max_pool2d",
    "mse_loss",
    "relu",
    "rms_norm",
    "scaled_dot_product_attention",
    "sigmoid",
    "silu",
    "softmax",
]

_paths.settle(__name__)
