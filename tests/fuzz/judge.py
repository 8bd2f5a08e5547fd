"""Runs programs and finds where they disagree.

A program first runs in lockstep on NumPy and on a handle that fuses nothing. After each step the
two results are compared, and NumPy takes over the device's bits, so rounding never accumulates and
NumPy alone decides what aliases what. The program then runs again, lazily, on each handle that
fuses; whatever it reads there must have those very bits. So must it on the host, and while its
buffers are moved between the host and the device at random. A program with a step that the host
rounds in its own way gets a second lockstep for that, on an unfused handle that has the host.
"""

import dataclasses
import functools
import random
import textwrap

import numpy as np

import cltensor as ct
import support

from . import bounds, words

ERRORS = (IndexError, OverflowError, TypeError, ValueError)
COMPLEX_STEP = 1e-30
TIERS = {
    "interpreted": {"jit": "never"},
    "generated": {"jit": "always"},
    "host": {"host": "auto"},
    # After "generated", so that the device has kernels for many of its programs.
    "mixed": {"host": "auto"},
}
TOUCH = ct.Kernel("kernel void touch(global uchar *bytes) {}", "touch")


@dataclasses.dataclass
class Step:
    text: str
    target: str = ""  # The variable that the step binds or writes.
    ulps: float = 0
    slack: str = "0"
    requires: str = "True"
    rounds_by_side: bool = False  # The host's route, which sizes alone choose, has other bits.
    stand_in: str = ""  # A step that binds the target to fresh data of the same form.


class DisagreementError(Exception):
    pass


@functools.lru_cache(maxsize=1 << 14)
def _compiled(text, mode):
    return compile(text, "<step>", mode)


def _names(module):
    return {name: getattr(module, name) for name in module.__all__}


def _scope(xp):
    return _names(words) | {"xp": xp, "seen": []}


def _attempt(step, scope):
    """Run `step`, and return the error that it raised, if any."""
    try:
        exec(_compiled(step.text, "exec"), scope)
    except ERRORS as error:
        return error.with_traceback(None)
    if isinstance(scope.get(step.target), np.generic):
        scope[step.target] = np.array(scope[step.target])
    elif isinstance(result := scope.get(step.target), ct.Tensor) and ct.isscalar(result):
        scope[step.target] = result[...]
    return None


def _expect_error(step, actual, expected):
    alike = any(isinstance(actual, kind) and isinstance(expected, kind) for kind in ERRORS)
    # A write may be wrong in two ways, and either can be named first.
    is_miscast = "could not be broadcast" in str(actual) and "Cannot cast ufunc" in str(expected)
    refused = actual and expected and (is_miscast or "read-only" in f"{actual} {expected}")
    if not (actual is expected or alike or refused):
        raise DisagreementError(f"`{step.text}` raised {actual!r}, and NumPy {expected!r}")


def _expect_bits(actual, expected, where):
    actual, expected = support.host(actual), support.host(expected)
    if actual.shape != expected.shape or actual.tobytes() != expected.tobytes():
        try:
            support.assert_same_bits(actual, expected)
        except AssertionError as error:
            raise DisagreementError(f"{where}: {error}") from None


def _strides(x):
    return [stride for stride, n in zip(x.strides, x.shape, strict=True) if n > 1 and x.size]


def _disturb(scope, chance):
    """Perhaps finish the compiles, or move some tensor to the host or to the device."""
    tensors = [x for x in scope.values() if isinstance(x, ct.Tensor) and not x.requires_grad]
    action = chance.randrange(6)
    if action == 0:
        ct.synchronize()
    elif action == 1 and tensors:
        chance.choice(tensors).numpy()
    elif action in (2, 3) and tensors and (x := chance.choice(tensors)).ndim and x._writable:
        TOUCH(1, None, x[..., None].view("uint8"))


class Lockstep:
    """A program so far, with its state in NumPy and on the current device."""

    def __init__(self):
        self.arrays, self.tensors = _scope(np) | _names(bounds), _scope(ct)
        self.steps, self.errors = [], []

    def evaluate(self, text):
        return eval(_compiled(text, "eval"), self.arrays)

    def run(self, step):
        """Add `step`, unless NumPy is no guide to it."""
        before = dict(self.arrays)
        try:
            if not self.evaluate(step.requires):
                return
        except (NameError, *ERRORS):
            return
        try:
            error = _attempt(step, self.arrays)
        except NameError:
            return
        if step.target in self.arrays and self.arrays[step.target].dtype not in support.DTYPES:
            self.arrays = before
            return
        if (result := self.arrays.get(step.target)) is not None:
            step.stand_in = f"{step.target} = data(xp, {result.shape}, {result.dtype.name!r}, 0)"
        self.steps.append(step)
        self.errors.append(error)
        _expect_error(step, _attempt(step, self.tensors), error)
        if step.target and not error:
            self._reconcile(step, before)

    def _reconcile(self, step, before):
        array, tensor = self.arrays[step.target], self.tensors[step.target]
        forms = [(x.dtype, x.shape, _strides(x)) for x in (tensor, array)]
        if forms[0] != forms[1]:
            raise DisagreementError(f"`{step.text}` gave {forms[0]}, and NumPy {forms[1]}")
        actual = support.host(tensor)
        if actual.tobytes() == array.tobytes():
            return
        if not bounds.within(actual, array, step.ulps, eval(step.slack, before)):
            raise DisagreementError(f"`{step.text}` gave\n{actual!r}\nand NumPy\n{array!r}")
        if array.flags.writeable:
            array[...] = actual

    def expect_reads(self, scope, where):
        for index, reads in enumerate(zip(scope["seen"], self.arrays["seen"], strict=True)):
            _expect_bits(*reads, f"read {index}, {where}")

    def replay(self, disturbs):
        """Run the program again on the current device, reading only where it says so."""
        scope, chance = _scope(ct), random.Random(len(self.steps))
        for step, error in zip(self.steps, self.errors, strict=True):
            _expect_error(step, _attempt(step, scope), error)
            if disturbs:
                _disturb(scope, chance)
        return scope

    def derivative(self, direction):
        """The exact slope of `loss` along `direction`, from NumPy with a tiny imaginary step."""

        def data(*arguments):
            values = words.data(*arguments)
            return values.astype(complex) if values.dtype.kind == "f" else values

        def leaf(*arguments):
            return words.leaf(*arguments).astype(complex) + COMPLEX_STEP * 1j * direction

        scope = _scope(np) | {"data": data, "leaf": leaf}
        for step, error in zip(self.steps, self.errors, strict=True):
            if not error:
                _attempt(step, scope)
        return scope["loss"].imag / COMPLEX_STEP


def _gradient(scope):
    return ct.grad(scope["loss"], [scope["x"]])[0].numpy()


def _checked_gradient(lockstep):
    gradient = _gradient(lockstep.tensors)
    direction = support.sample(gradient.shape, "float64", seed=1)
    terms, expected = gradient * direction, lockstep.derivative(direction)
    tolerance = np.finfo(gradient.dtype).eps ** 0.4 * (1 + np.abs(terms).sum())
    if not abs(terms.sum() - expected) <= tolerance:
        raise DisagreementError(f"the slope of `loss` is {terms.sum()}, and in NumPy {expected}")
    return gradient


@dataclasses.dataclass
class Verdict:
    steps: list
    settings: dict
    tier: str
    reason: str = ""

    @property
    def failed(self):
        return bool(self.reason)

    def __str__(self):
        """A program to run with tests/ on the module path."""
        body = textwrap.indent("\n".join(step.text for step in self.steps), "    ")
        return (
            f"{textwrap.indent(self.reason, '# ')}\n"
            "import cltensor as ct\nfrom fuzz.words import *\nfrom support import new_device\n\n"
            f"def program(xp, seen):\n{body}\n    return seen\n\n"
            f"print(program(np, []))\nwith new_device(**{self.settings}):\n"
            "    print(program(ct, []))\n"
        )


def _run_unfused(lockstep, write, settings):
    """Returns the gradient, if the program has a loss."""
    with support.shared_device(**settings):
        write(lockstep)
        lockstep.expect_reads(lockstep.tensors, "unfused against NumPy")
        return _checked_gradient(lockstep) if "loss" in lockstep.tensors else None


def _repeating(steps):
    return lambda lockstep: [lockstep.run(step) for step in steps]


def judge(write, kernels, tiers):
    """Have `write` run steps on a Lockstep, then replay them in each tier."""
    first = lockstep = Lockstep()
    tier, settings = "interpreted", {"kernels": kernels, "jit": "never", "disable": "fusion"}
    try:
        gradient = _run_unfused(lockstep, write, settings)
        sides_differ = not support.ROUNDS_EXACTLY or any(x.rounds_by_side for x in first.steps)
        for tier in tiers:
            settings = {"kernels": kernels} | TIERS[tier]
            if "host" in settings and sides_differ and lockstep is first:
                lockstep, settings = Lockstep(), settings | {"disable": "fusion"}
                gradient = _run_unfused(lockstep, _repeating(first.steps), settings)
                del settings["disable"]
            with support.shared_device(**settings):
                scope = lockstep.replay(disturbs=tier == "mixed")
                if gradient is not None:
                    _expect_bits(_gradient(scope), gradient, "gradient, fused against unfused")
                lockstep.expect_reads(scope, "fused against unfused")
    except Exception as error:  # Whatever the library raises here is a finding.
        return Verdict(first.steps, settings, tier, f"{type(error).__name__}: {error}")
    return Verdict(first.steps, settings, tier)


def shrink(failure):
    """Drop steps, and put fresh data for results, while the program fails in the same way."""
    kernels, tier = failure.settings["kernels"], failure.tier

    def replacing(start, count, *others):
        steps = [*failure.steps[:start], *others, *failure.steps[start + count :]]
        verdict = judge(_repeating(steps), kernels, [tier])
        same = verdict.reason.split(":")[0] == failure.reason.split(":")[0]
        return verdict if same else failure

    length = None
    while length != len(failure.steps):
        length = len(failure.steps)
        for count in (8, 4, 2, 1):
            for start in reversed(range(0, len(failure.steps), count)):
                failure = replacing(start, count)
            for start in range(len(failure.steps) if count == 2 else 0):
                if start < len(failure.steps) and (text := failure.steps[start].stand_in):
                    failure = replacing(start, 1, Step(text, failure.steps[start].target))
    return failure
