"""The moves that call primitives with kernels of their own, between work that may fuse into them.

A kernel is compiled for each dtype, length of a transform, and so on. So the menus are short, and
a campaign soon has every kernel.
"""

import numpy as np

from .judge import Step
from .operands import Operands

BEFORE = ("{x} * 0.5", "{x} + {y}")
AFTER = ("xp.maximum({x} + {row}, 0)", "{x} * 0.5 + {y}", "{x}.astype('float16')")
WEIGHTS = (
    "{int8}.astype({dtype!r}) * {scales}",
    "({uint8} >> 4).astype({dtype!r}) * {scales}",
    "{float16}.astype({dtype!r})",
)
FFT_LENGTHS = (16, 30, 37)  # The last takes Bluestein's algorithm.
HEAD_WIDTHS = (16, 5)


class Primitives(Operands):
    """Each move works on one variable in turn, so that no other holds the steps between."""

    def takes(self, dtype):
        return np.dtype(dtype) in self.compiled_dtypes

    def float_dtype(self):
        return self.dtype() if self.differentiable else self.pick(("float32",) * 5 + ("float16",))

    def floats(self, shape, dtype):
        """An operand of this form: a view of a variable, or fresh data."""
        text = self.shaped(shape) if self.chance(self.reuse) else self.data(shape, dtype)
        x = self.array(text)
        if x.dtype == dtype:
            return text
        cast = f"{text}.astype({dtype!r}){self.settle(x)}"
        return self.data(shape, dtype) if x.dtype.kind == "c" else cast

    def start(self, shape, dtype):
        """Bind a variable to the first operand: of `shape`, or else a variable of as many axes."""
        text, x = self.operand()
        text += f"[{'None, ' * (len(shape) - x.ndim)}...]"
        fits = x.ndim <= len(shape) and 0 < x.size < 2000 and x.dtype == dtype
        yield self.bind(text if fits and self.chance(self.reuse) else self.floats(shape, dtype))
        if self.latest in self.bound() and self.chance(0.4):
            yield self.elementwise(self.pick(BEFORE))

    def elementwise(self, template):
        name, x = self.latest, self.array(self.latest)
        row, y = (self.data(shape, x.dtype.name) for shape in (x.shape[-1:], x.shape))
        return Step(f"{name} = {template.format(x=name, y=y, row=row)}", name)

    def finish(self, call, slack, *operands, by_side=True):
        """Bind the variable to the primitive's result, and perhaps work on that."""
        name, count = self.latest, len(self.lockstep.steps)
        slack = f"{slack} + unless_tame({', '.join((name, *operands))})"
        tame = f"not unless_tame({name})" if self.differentiable else "True"
        yield Step(f"{name} = {call}.copy()", name, 2, slack, tame, rounds_by_side=by_side)
        ran = len(self.lockstep.steps) > count and not self.lockstep.errors[-1]
        if ran and self.array(name).dtype.kind == "f" and self.chance(0.6):
            yield self.elementwise(self.pick(AFTER[: 2 if self.differentiable else None]))

    def started(self, ndim, dtype):
        """The variable and its value, if `start` gave it this form."""
        x = self.array(self.latest) if self.latest in self.bound() else np.empty(0)
        return (self.latest, x) if x.size and (x.ndim, x.dtype) == (ndim, dtype) else ("", x)

    def product(self):
        dtype, shape = self.float_dtype(), (self.pick((1, 1, 3, 40)), self.pick((8, 64, 70)))
        yield from self.start(shape, dtype)
        name, x = self.started(2, dtype)
        if not (name and self.takes(dtype)):
            return
        shape = (self.pick((1, 24, 33)), x.shape[1])
        weights = self.floats(shape, dtype)
        if not self.differentiable and self.chance(0.5):
            stored = {kind: self.data(shape, kind) for kind in ("int8", "uint8", "float16")}
            scales = f"({self.data((shape[0], 1), dtype)} / 64)"
            weights = f"({self.pick(WEIGHTS).format(dtype=dtype, scales=scales, **stored)})"
        slack = f"{x.shape[1] + 2} * (size_of({name}) @ size_of({weights}).T)"
        yield from self.finish(f"({name} @ {weights}.T)", slack, weights, by_side=False)

    def image(self, dtype):
        sides = self.rng.choices((1, 4, 7, 9, 18), k=2)
        yield from self.start((self.pick((1, 2)), self.pick((1, 3, 4, 18)), *sides), dtype)

    def convolve(self):
        yield from self.image(dtype := self.float_dtype())
        name, x = self.started(4, dtype)
        if not (name and self.takes(dtype)):
            return
        channels, word = x.shape[1], self.pick(("conv", "conv", "conv_transpose"))
        groups = self.pick([n for n in (1, 1, 2, channels) if channels % n == 0])
        each, taps = self.pick((1, 2, 17) if groups < 3 else (1, 2)), self.pick((1, 2, 3, 3))
        sides = (groups * each, channels // groups) if word == "conv" else (channels, each)
        w = self.floats((*sides, taps, self.pick((taps, taps, 1))), dtype)
        options = (self.pick((1, 1, 2)), self.pick((0, 1, 2)), self.pick((1, 1, 2)), groups)
        terms = channels * taps**2 if dtype != "float16" else 2  # Those are summed in float32.
        slack = f"{terms + 2} * {word}(size_of({name}), size_of({w}), *{options})"
        yield from self.finish(f"{word}({name}, {w}, *{options})", slack, w)

    def pool(self):
        yield from self.image(dtype := self.float_dtype())
        name, _ = self.started(4, dtype)
        word, size = self.pick(("max_pool", "avg_pool")), self.pick((2, 3))
        options = (size, self.pick((1, 2, 3)), self.pick((0, 1)))
        slack = "0" if word == "max_pool" else f"10 * avg_pool(size_of({name}), *{options})"
        if name and self.takes(dtype):
            yield from self.finish(f"{word}({name}, *{options})", slack, by_side=False)

    def attention(self):
        dtype, width = self.float_dtype(), self.pick(HEAD_WIDTHS)
        batch, heads, queries = self.pick((1, 2)), self.pick((1, 2, 4)), self.pick((1, 3, 20, 70))
        yield self.bind(self.floats((batch, heads, queries, width), dtype))
        name, _ = self.started(4, dtype)
        if not (name and self.takes(dtype)):
            return
        keys = self.pick((1, 7, 33, 70))
        shape = (batch, self.pick((1, heads)), keys, width)
        k, v = self.floats(shape, dtype), self.floats(shape, dtype)
        masks = (self.data((queries, keys), "bool"), self.floats((batch, 1, 1, keys), dtype))
        mask = self.pick(("None", "None", *masks))
        operands = [k, v] + [mask] * (mask != "None")
        call = f"attend({name}, {k}, {v}, {mask}, {mask == 'None' and self.chance(0.5)})"
        yield from self.finish(call, f"attention_slack({name}, {', '.join(operands)})", *operands)

    def transform(self):
        word = self.pick(("fft", "ifft", "rfft", "irfft"))
        dtype, length = "float32" if word == "rfft" else "complex64", self.pick(FFT_LENGTHS)
        axis = self.pick((-1, -1, 0))
        shape = (self.pick((1, 3, 8)), self.pick((length, length, 9)))[:: 1 if axis else -1]
        yield from self.start(shape, dtype)
        name, _ = self.started(2, dtype)
        if name and self.takes(dtype):
            slack = f"32 * size_of({name}).sum({axis}, keepdims=True)"
            yield from self.finish(f"xp.fft.{word}({name}, {length}, {axis})", slack)

    def factorise(self):
        order = self.pick((2, 5))
        yield from self.start((self.pick((1, 9)), order, order), "float32")
        name, x = self.started(3, "float32")
        if name and self.takes("float32") and x.shape[1] < 9 and (np.abs(x) < 4).all():
            word = self.pick(("cholesky", "inv", "eigvalsh", "svdvals"))
            size = 16 * x.shape[2]  # at least the largest element of the product
            definite = f"{name} @ {name}.mT + {size} * xp.eye({x.shape[1]}, dtype='float32')"
            yield from self.finish(f"xp.linalg.{word}({definite})", f"{64 * size}")

    def along_a_vector(self):
        """Segments, correlations and selections."""
        yield from self.start((self.pick((1, 17, 300, 700)),), "float32")
        name, x = self.started(1, "float32")
        if not (name and self.takes("float32")):
            return
        starts = f"xp.asarray({[self.rng.randrange(len(x)) for _ in range(5)]})"
        taps, rank = self.data((self.pick((1, 4, 40)),), "float32"), self.rng.randrange(len(x))
        mode = self.pick(("full", "same", "valid"))
        call = self.pick(
            (
                f"xp.add.reduceat({{}}, {starts})",
                f"xp.maximum.reduceat({{}}, {starts})",
                f"xp.convolve({{}}, {{taps}}, {mode!r})",
                f"xp.partition({{}}, {rank})[{rank}, None]",
            )
        )
        slack = f"64 * {call.format(f'size_of({name})', taps=f'size_of({taps})')}"
        slack = slack if "add" in call or "convolve" in call else "0"
        yield from self.finish(call.format(name, taps=taps), slack, taps, by_side=False)

    def accumulate(self):
        """A scatter of many floats into a variable, or into new bins."""
        name = self.name()
        x, count = self.array(name), self.pick((1, 9, 600))
        if not (x.ndim and 0 < x.size < 200 and self.takes("float32")):
            return
        keys = f"({self.data((count,), 'uint8')}.astype('int32') % {len(x)})"
        if x.dtype == "float32" and x.flags.writeable:
            values = self.data((count, *x.shape[1:]), "float32")
            slack = f"{count + 2} * (size_of({name}) + size_of({values}).sum(0) / {count}**0.5)"
            slack += f" + unless_tame({name}, {values})"
            ufunc = self.pick(("add", "add", "maximum"))
            yield Step(f"xp.{ufunc}.at({name}, {keys}, {values})", name, 2, slack)
        else:
            yield self.bind(f"xp.bincount({keys}, minlength={len(x)})")
