"""SciPy's special functions, composed from ops so that they fuse and have gradients."""

import sys as _sys

from ..._interop.fallback import forwarding as _forwarding
from ..._paths import publish as _publish
from ._bessel import i0, i1, j0, j1
from ._error import erf, erfc, erfinv, ndtr
from ._gamma import digamma, gamma, gammaln, psi
from ._logarithms import expit, logit, logsumexp, xlogy

__all__ = [
    "digamma",
    "erf",
    "erfc",
    "erfinv",
    "expit",
    "gamma",
    "gammaln",
    "i0",
    "i1",
    "j0",
    "j1",
    "logit",
    "logsumexp",
    "ndtr",
    "psi",
    "xlogy",
]

__getattr__ = _forwarding("scipy.special")
_publish(_sys.modules[__name__])
