"""Writes random programs. Each move yields the steps that it wants run.

NumPy gives the results of composed functions an order in memory that nothing documents, so a
`.copy()` settles theirs. Every other result must have NumPy's strides.
"""

import random

import numpy as np

import support

from .judge import Step
from .operands import MOST_ELEMENTS, NAMES
from .primitives import Primitives

EXACT_UNARY = """abs bitwise_invert ceil floor isfinite isinf isnan logical_not negative positive
round sign signbit square trunc""".split()
ROUNDED_UNARY = """acos acosh asin asinh atan atanh cos cosh exp expm1 log log10 log1p log2 sin sinh
sqrt tan tanh""".split()
OPERATORS = "+ + + - - * * * / // % & | ^ << >> < <= == != > >=".split()
BINARY = """atan2 copysign hypot logaddexp logical_and logical_or logical_xor maximum maximum
minimum nextafter pow""".split()
VIEWS = (
    "{x}.T",
    "{x}.ravel()",
    "xp.flip({x}, {axis})",
    "xp.moveaxis({x}, {axis}, 0)",
    "xp.swapaxes({x}, {axis}, -1)",
    "xp.expand_dims({x}, axis={axis})",
    "xp.broadcast_to({x}, (2, *{x}.shape))",
    "xp.diagonal({x})",
    "windows(xp, {x}, 2, {axis})",
)
MOVING = (
    "xp.concat([{x}, {y}], axis={axis})",
    "xp.stack([{x}, {y}], axis={axis})",
    "xp.roll({x}, {count}, axis={axis})",
    "xp.roll({x}, ({count}, -1), axis=({axis}, 0))",
    "xp.roll({x}, -{count})",
    "xp.concat([xp.roll({y}, 1, 0), xp.flip({x}), {x}], axis={axis})[::-2]",
    "xp.stack([{x}, xp.roll({x}, {count}, -1), {y}], axis={axis}).T[1:]",
    "xp.pad({x}[..., 1:], ({count}, 1))[1:]",
    "xp.pad({x}, (1, {count}), 'edge')",
    "xp.pad({x}, (1, {count}), 'wrap')",
    "xp.pad({x}, ({count}, 1), 'reflect')",
    "xp.repeat({x}, {count}, axis={axis})",
    "xp.tile({x}, ({count},))",
    "xp.pad({x}, {count})",
    "xp.tril({x}[None], k={count})",
    "xp.take({x}, xp.asarray([0, -1, 0]), axis={axis})",
    "xp.diff({x}, axis={axis})",
    "xp.take_along_axis({x}, xp.zeros({x}.shape, dtype='int32') - 1, axis={axis})",
)
SEARCHING = (
    "xp.argsort({x}, axis={axis}, stable=True)",
    "xp.nonzero({x})[-1]",
    "xp.count_nonzero({x}, axis={axis})",
    "xp.searchsorted(xp.sort({x}.ravel()), {x})",
    "xp.unique({x})",
)


class Author(Primitives):
    """The moves that gradients flow through. They keep to one dtype and to analytic functions."""

    differentiable = True
    reuse = 0.7  # How often a primitive takes its operands from the variables.

    def compiles(self, x):
        """Whether `x` may go to the primitives that cost a compile for each dtype."""
        return x.dtype in self.compiled_dtypes

    def create(self):
        yield self.bind(self.data(self.shape()))

    def forget(self):
        if len(self.bound()) > 1:
            yield Step(f"del {self.name()}")

    def read(self):
        word = self.pick(("export", "export", "np.array", "exchange"))
        yield Step(f"seen.append({word}({self.any()}))")

    def realize(self):
        yield Step(f"realize({', '.join(self.any() for _ in range(self.rng.randint(1, 3)))})")

    def view(self):
        text, x = self.operand()
        if x.ndim and self.chance(0.5):
            template = self.pick(VIEWS)
            if "windows" not in template or x.size < 1000:
                yield self.bind(template.format(x=text, axis=self.axis(x)))
        elif self.chance(0.3):
            yield self.bind(f"xp.permute_dims({text}, {self.rng.sample(range(x.ndim), x.ndim)})")
        else:
            key = self.key(x)
            yield self.bind(f"{text}[{(key[:-5] or '()') if self.chance(0.3) else key}]")

    def reshape(self):
        text, x = self.operand()
        shape, rest = [], x.size
        for _ in range(self.rng.randint(0, 2)):
            shape.append(self.pick([n for n in (1, 2, 3, 4, *x.shape) if n and rest % n == 0]))
            rest //= shape[-1]
        shape.insert(self.rng.randint(0, len(shape)), self.pick((rest, -1)))
        yield self.bind(f"{text}.reshape({tuple(shape)})")

    def copy(self):
        text, x = self.operand()
        yield self.bind(self.pick((f"{text}.copy()", f"xp.copy({text}){self.settle(x)}")))

    def settle(self, x):
        """NumPy's copies of a broadcast view put its repeating axes innermost; ours do not."""
        return "" if x.flags.writeable else ".copy()"

    def arithmetic(self):
        text, x = self.operand()
        other = self.pick(("0.5", "-2", "1")) if self.chance(0.2) else self.partner(x)
        template = self.pick(("{} + {}", "{} - {}", "{} * {}", "xp.maximum({}, {})"))
        yield self.bind(template.format(text, other), requires=f"not unless_tame({text}, {other})")

    def function(self):
        text = self.any()
        name = self.pick(("sin", "cos", "tanh"))
        yield self.bind(f"xp.{name}({text})", ulps=16, slack="1")

    def select(self):
        text, x = self.operand()
        operands = f"{text}, {self.partner(x)}"
        condition = self.data(x.shape, "bool") if self.differentiable else self.partner(x)
        yield self.bind(f"xp.where({condition}, {operands})", requires=self.alike(operands))

    def alike(self, operands):
        """ml_dtypes promotes bfloat16 in ways of its own, so there it meets only itself."""
        values = self.array(f"[{operands}]")
        dtypes = {getattr(value, "dtype", type(value)) for value in values}
        return (
            f"supported({operands})" if len(dtypes) == 1 or support.BFLOAT16 not in dtypes else "0"
        )

    def reduce(self):
        text, x = self.operand()
        name = self.pick(("sum", "sum", "mean", "max", "min"))
        options = f"axis={self.axes(x)}, keepdims={self.chance(0.5)}"
        if not x.size:  # An empty view has no order in memory to pass on.
            yield self.bind(f"{text}.{name}({options}).copy()")
        elif name in ("max", "min"):
            yield self.bind(f"{text}.{name}({options})", slack=self.complex_slack(x, text))
        else:
            # NumPy adds 16-bit floats one by one, and may round the same way at every step.
            terms = f"size_of({text}).sum({options})"
            count = f"np.ones({x.shape}).sum({options})" if x.itemsize == 2 else f"{x.size}**0.5"
            slack = f"({count} + 2) * {terms} + drift({text}, {options})"
            slack += f" + {self.complex_slack(x, text)}"
            yield self.bind(f"{text}.{name}({options})", ulps=2, slack=slack)

    def complex_slack(self, x, operands):
        return f"unless_tame({operands})" if x.dtype.kind == "c" else "0"

    def normalize(self):
        """A reduction that is broadcast back over its operand, as in softmax."""
        name = self.name()
        x, other = self.array(name), self.pick([other for other in NAMES if other != name])
        if x.size and x.dtype != bool:
            axes, names = self.axes(x), ["sum"] + ["sum", "max", "min"] * (x.dtype.kind != "c")
            for reduction in self.rng.choices(names, k=self.pick((1, 2, 3))):
                text = self.pick((name, name, self.data(x.shape, x.dtype.name, "permuted")))
                slack = f"{x.size + 2} * size_of({text}).sum({axes}, keepdims=True)"
                yield Step(f"{other} = {text}.{reduction}({axes}, keepdims=True)", other, 0, slack)
                yield Step(f"{name} = {name} - {other}", name)
            self.latest = name

    def assign(self):
        name = self.name()
        target = f"{name}{self.pick(('', '', '', '.T'))}"
        target += f"[{self.key(self.array(target)) if self.chance(0.8) else '...'}]"
        yield self.write(name, target, self.pick(("=", "=", "+=", "-=", "*=")))

    def write(self, name, target, operator):
        x = self.array(target)
        source = self.partner(x, prefer=name if self.chance(0.4) else None)
        if self.chance(0.2):
            source = "0.5" if self.differentiable else self.scalar(x)
        requires = f"castable({source}, {x.dtype.name!r})"
        if operator != "=":
            requires = self.alike(f"{target}, {source}")
            operator = "+=" if x.dtype.kind == "c" else operator
        if self.differentiable:
            requires = f"not unless_tame({name}, {source})"
        if operator == "=" or "'bool'" in target:
            source = f"unaliased({source})"
        return Step(f"{target} {operator} {source}", name, requires=requires)

    def update(self):
        name = self.name()
        operators = ("+=", "-=", "*=") + ("//=", "^=") * (self.array(name).dtype.kind in "iu")
        yield self.write(name, name, self.pick(operators))

    def gather(self):
        text, x = self.operand(ndim=1)
        if 0 < x.size < 5000:
            yield self.bind(f"{text}[{self.advanced_key(x)}].copy()")

    def scatter(self):
        name = self.name()
        x = self.array(name)
        if x.ndim and 0 < x.size < 5000 and self.compiles(x):
            try:
                yield self.write(name, f"{name}[{self.advanced_key(x)}]", self.pick(("=", "+=")))
            except IndexError:
                yield Step(f"{name}[xp.asarray([0, {len(x)}])] = 1", name)

    def compose(self):
        text, x = self.operand(ndim=1)
        other, count = self.shaped(x.shape), self.rng.randint(0, 2)
        template = self.pick(MOVING)
        call = template.format(x=text, y=other, axis=self.axis(x), count=count)
        reads_elements = "take" in template or template.endswith("')")
        if x.size < MOST_ELEMENTS // 8 and x.ndim < 5 and (x.size or not reads_elements):
            yield self.bind(f"{call}.copy()", requires=self.alike(f"{text}, {other}"))

    def order(self):
        text, x = self.operand(ndim=1)
        axis = self.axis(x)
        if not self.compiles(x) or x.dtype == support.BFLOAT16:
            return
        if self.chance(0.5):
            slack = f"{x.shape[axis]} * size_of({text}).cumsum({axis})"
            yield self.bind(f"xp.cumsum({text}, axis={axis}).copy()", slack=slack)
        elif x.dtype.kind != "c":
            template = self.pick(SEARCHING)
            if self.differentiable or self.chance(0.3):
                template = "xp.sort({x}, axis={axis})"
            yield self.bind(f"{template.format(x=text, axis=axis)}.copy()")

    def matmul(self):
        text, x = self.operand(ndim=1)
        shape = (x.shape[-1], *self.rng.sample(self.lengths, self.chance(0.8)))
        if len(shape) == 2 and x.size < 200 and self.chance(0.3):
            shape = (*(x.shape[:-2] or [2]), *shape)
        other = self.shaped(shape)
        y = self.array(other)
        if x.dtype == y.dtype != support.BFLOAT16 and self.compiles(x) and x.size < 5000:
            slack = f"{x.shape[-1] + 2} * (size_of({text}) @ size_of({other}))"
            slack += f" + {self.complex_slack(x, f'{text}, {other}')}"
            yield self.bind(f"({text} @ {other}).copy()", slack=slack)

    MOVES = {  # noqa: RUF012
        create: 2, forget: 2, read: 3, realize: 2, view: 6, reshape: 3, copy: 2, arithmetic: 8,
        function: 2, select: 1, reduce: 4, normalize: 1, assign: 6, update: 3, gather: 1,
        scatter: 1, compose: 4, order: 1, matmul: 1, Primitives.product: 0.3,
        Primitives.convolve: 0.4, Primitives.pool: 0.3, Primitives.attention: 0.3,
    }  # fmt: skip

    def begin(self):
        yield Step(f"x = leaf(xp, {self.shape()}, {self.rng.getrandbits(20)})", "x")
        for name in self.rng.sample(NAMES, 2):
            yield Step(f"{name} = {self.pick(('x.copy()', 'x * 2', 'x.T + 1'))}", name)

    def end(self):
        terms = [f"({name} * {self.data(self.array(name).shape)}).sum()" for name in self.bound()]
        tame = f"not unless_tame({', '.join(self.bound())})"
        yield Step(f"loss = {' + '.join([*terms, 'x.sum()'])}", requires=tame)


class FreeAuthor(Author):
    """Every move, on every dtype."""

    differentiable = False

    def create(self):
        shape, dtype = self.shape(), self.dtype()
        size = int(np.prod(shape))
        fresh = (
            f"xp.zeros({shape}, dtype={dtype!r})",
            f"xp.full({shape}, 3, dtype={dtype!r})",
            f"xp.arange({size}).reshape({shape}).astype({dtype!r})",
            self.data(shape, dtype, self.pick(support.FAITHFUL_LAYOUTS)),
        )
        yield self.bind(self.pick(fresh) if self.chance(0.4) else self.data(shape))

    def arithmetic(self):
        text, x = self.operand()
        other = self.scalar(x) if self.chance(0.25) else self.partner(x)
        if self.chance(0.03):
            other = f"sample({x.shape[-1:]}, {self.dtype()!r})"
        elif self.chance(0.02) and x.size < 1000 and not self.long_length:
            other = self.any()  # Which may well not broadcast.
            yield self.bind(f"{text} == {other}", requires=self.alike(f"{text}, {other}"))
            return
        first, second = (other, text) if self.chance(0.3) else (text, other)
        operands, name = f"{first}, {second}", self.pick(OPERATORS if self.chance(0.8) else BINARY)
        requires, ulps, slack = self.alike(operands), 0, "0"
        is_complex = "c" in (x.dtype.kind, np.asarray(self.array(other)).dtype.kind)
        if name in ("/", "atan2", "hypot", "logaddexp", "pow") or (is_complex and name == "*"):
            ulps, slack = 32, str(int(name == "logaddexp"))
        if is_complex or name == "//":  # The standard's infinite quotients are NumPy's NaNs.
            slack = f"unless_tame({operands})"
        if name == "copysign":
            requires += f" and not has_nan({second})"
        if name == "pow":
            requires += f" and {not is_complex} and np.all({second} >= 0)"
            # NumPy's `pow` and `**` differ for float16 and for bools; these are the ones we follow.
            name = "**" if x.itemsize <= 2 and x.dtype != bool else name
        call = f"xp.{name}({operands})" if name in BINARY else f"{first} {name} {second}"
        yield self.bind(call, ulps=ulps, slack=slack, requires=requires)

    def function(self):
        text, x = self.operand()
        name = self.pick(EXACT_UNARY + ROUNDED_UNARY)
        ulps = 32 if name in ROUNDED_UNARY or x.dtype.kind == "c" else 0
        # Where complex64's expm1 overflows, from 89, its other part is a listed difference.
        reach = f"3 * {text}" if (name, x.dtype.name) == ("expm1", "complex64") else text
        slack = f"4 + unless_tame({reach})" if x.dtype.kind == "c" else "0"
        requires = f"not has_nan({text})" if name == "signbit" else "True"
        # NumPy rounds integers to themselves, and complex numbers in a copy, not as a ufunc.
        if name != "round" or support.kind(x.dtype) in ("fc" if all(x.strides) else "f"):
            yield self.bind(f"xp.{name}({text})", ulps=ulps, slack=slack, requires=requires)

    def cast(self):
        (text, x), dtype = self.operand(), self.dtype()
        requires = f"castable({text}, {dtype!r})"
        yield self.bind(f"{text}.astype({dtype!r}){self.settle(x)}", requires=requires)

    def reinterpret(self):
        """The same bytes as integers. They alias, so only integers may be written through them."""
        text, x = self.operand()
        dtype = self.pick(support.dtypes("iu")).name
        if x.dtype.kind in "iu":
            view = f"{text}.view({dtype!r})"
            yield self.bind(view, requires=f"{view}.flags.aligned")
        elif x.dtype.kind != "c" and x.size:
            bits = f"{text}.view('u{x.itemsize}').copy()"
            yield self.bind(bits, requires=f"not has_nan({text})")

    def statistic(self):
        text, x = self.operand()
        name = self.pick(("argmax", "argmin", "all", "any", "prod", "var", "std"))
        axes = self.axes(x)
        if name.startswith("arg") and isinstance(axes, tuple):
            axes = None
        call = f"{text}.{name}(axis={axes}, keepdims={self.chance(0.5)})"
        call += "" if x.size else ".copy()"
        if name == "prod":
            yield self.bind(call, ulps=2 * x.size, slack=f"product_slack({text})")
        elif name in ("var", "std") and (x.itemsize > 2 or support.kind(x.dtype) != "f"):
            slack = (
                f"{x.size + 4} * (1 + size_of({text}).max(initial=0)) ** 2 + unless_tame({text})"
            )
            yield self.bind(call, ulps=8, slack=slack)
        elif name.startswith("arg"):
            yield self.bind(f"{call}.copy()", requires=f"not {self.complex_slack(x, text)}")
        elif name in ("all", "any"):
            yield self.bind(call)

    def write_out(self):
        name = self.name()
        target = f"{name}[{self.key(self.array(name))}]"
        x = self.array(target)
        operands = f"{self.partner(x, prefer=name)}, {self.partner(x)}"
        call = f"xp.{self.pick(('add', 'subtract'))}({operands}, out={target})"
        yield Step(call, name, requires=self.alike(f"{operands}, {target}"))

    def accumulate_at(self):
        name = self.name()
        x = self.array(name)
        if x.ndim and x.size and x.dtype.kind in "iu" and x.flags.writeable and self.compiles(x):
            indices = self.indices(len(x), (4,))
            values = self.data((4, *x.shape[1:]), x.dtype.name)
            ufunc = self.pick(("add", "multiply", "maximum", "minimum"))
            yield Step(f"xp.{ufunc}.at({name}, {indices}, {values})", name)

    def lend(self):
        name = self.name()
        view = f"{name}[{self.key(self.array(name))}]"
        if self.array(view).flags.writeable:
            key = self.key(self.array(view))
            yield Step(f"with mapped({view}) as lent: lent[{key}] = 1", name)

    def part(self):
        """Of a complex array, a view that writes through."""
        text, x = self.operand()
        if x.dtype.kind == "c":
            yield self.bind(self.pick(("{}.real", "{}.imag", "xp.conj({})")).format(text))

    def clip(self):
        text, x = self.operand()
        operands = f"{text}, {self.partner(x)}, {self.partner(x)}"
        requires = f"{self.alike(operands)} and np.result_type({operands}).kind in 'iuf'"
        yield self.bind(f"xp.clip({operands}).copy()", requires=requires)

    def iterate(self):
        """More steps, or more inputs, than one kernel takes."""
        name = self.name()
        x = self.array(name)
        if support.kind(x.dtype) in "iuf" and x.size < 1000 and not self.small:
            other = self.partner(x, prefer=name)
            term = self.pick((other, f"data(xp, {x.shape}, {x.dtype.name!r}, i)", f"{name} * 3"))
            bodies = ("{0} = {1} - {0}", "{0} += {1}", "{0} = ({0} + {1})[...]")
            body = self.pick((*bodies, "{0} = (xp.roll({0}, 1, 0) - {1}).copy()"))
            loop = f"for i in range({self.pick((9, 35, 70, 210))}): {body.format(name, term)}"
            if x.ndim and self.array(other).dtype == x.dtype:
                yield Step(loop, name)

    def transfer(self):
        yield self.bind(f"transfer({self.any()})")

    MOVES = Author.MOVES | {
        cast: 3, reinterpret: 1, statistic: 2, write_out: 1, accumulate_at: 0.5, lend: 1,
        part: 2, clip: 0.5, iterate: 0.5, transfer: 0.3, Primitives.transform: 0.4,
        Primitives.factorise: 0.1, Primitives.along_a_vector: 0.3, Primitives.accumulate: 0.4,
    }  # fmt: skip

    def begin(self):
        for _ in range(2):
            yield self.bind(self.data(self.shape()))

    def end(self):
        for name in self.rng.sample(self.bound(), len(self.bound())):
            yield Step(f"seen.append(export({name}))")


class PrimitiveAuthor(FreeAuthor):
    """Primitives on dense data and little else, so that generated kernels are few enough to reuse.

    Only those take work before and after a small product or transform into its kernels.
    """

    reuse = 0
    MOVES = {  # noqa: RUF012
        Primitives.product: 6, Primitives.transform: 3, Primitives.convolve: 3, Primitives.pool: 1,
        Primitives.attention: 2, Primitives.factorise: 0.5, Primitives.along_a_vector: 1,
        Primitives.accumulate: 1,
    }  # fmt: skip

    def bind(self, text, **details):
        """Each move takes a variable of its own, so that every result is read."""
        self.latest = self.pick([name for name in NAMES if name not in self.bound()] or NAMES)
        return Step(f"{self.latest} = {text}", self.latest, **details)

    def begin(self):
        yield self.bind(self.data((7,)))


def write_program(lockstep, seed, *, small=False, primitives=False, compiled_dtypes=support.DTYPES):
    """Run the program of this seed on `lockstep`. A `small` one is short and has no long axis."""
    rng = random.Random(seed)
    if primitives:
        author = PrimitiveAuthor(rng, lockstep, [np.dtype("f4")], special=False, long=False)
    elif rng.random() < 0.15:
        author = Author(rng, lockstep, [support.DEFAULT_FLOAT], special=False, long=False)
    else:
        dtypes = rng.choices([*support.DTYPES, *map(np.dtype, ("f4", "f4", "i4"))], k=3)
        long = not small and rng.random() < 0.03
        author = FreeAuthor(rng, lockstep, dtypes[: rng.randint(1, 3)], special=True, long=long)
    author.compiled_dtypes, author.small = compiled_dtypes, small
    count = rng.randint(3, 10) if small else rng.choice((5, 8, 12, 12, 16, 40))
    moves = rng.choices(
        list(author.MOVES), list(author.MOVES.values()), k=3 if primitives else count
    )
    for move in ("begin", *(move.__name__ for move in moves), "end"):
        for step in getattr(author, move)():
            lockstep.run(step)
