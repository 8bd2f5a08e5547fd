"""Random operands for a program's next step, as source text, chosen by looking at NumPy's state."""

import numpy as np

import support

from .judge import Step

NAMES = "abcde"
LENGTHS = (0, 1, 2, 2, 3, 3, 3, 4, 4, 5, 5, 7, 8, 15, 16, 17, 33)
LONG_LENGTHS = (64, 130, 257, 1000, 4099, 70_001)
MOST_ELEMENTS = 300_000
SCALARS = {
    "b": (True, False),
    "i": (0, 1, 2, 3, -1, -7, 100, 300, 2**40),
    "f": (0.0, -0.0, 0.5, -1.5, 2.0, 0.1, 1e10),
    "c": (1j, 0.5 - 2j),
}


class Operands:
    """Few names, lengths and dtypes serve one program, so that its arrays meet often."""

    def __init__(self, rng, lockstep, dtypes, *, special, long):
        self.rng, self.lockstep, self.dtypes, self.special = rng, lockstep, dtypes, special
        self.pick, self.array = rng.choice, lockstep.evaluate
        self.lengths = rng.choices(LENGTHS, k=rng.randint(1, 3))
        self.long_length = self.pick(LONG_LENGTHS) if long else None
        self.latest = None

    def chance(self, probability):
        return self.rng.random() < probability

    def bound(self):
        return [name for name in NAMES if name in self.lockstep.arrays]

    def name(self):
        """A variable; often the latest result, so that chains grow."""
        names = self.bound()
        return self.latest if self.latest in names and self.chance(0.5) else self.pick(names)

    def bind(self, text, **details):
        self.latest = self.latest if self.latest and self.chance(0.3) else self.pick(NAMES)
        return Step(f"{self.latest} = {text}", self.latest, **details)

    def operand(self, ndim=0):
        """The text and the value of an operand with at least `ndim` axes."""
        text = self.any()
        if self.array(text).ndim < ndim:
            text += f"[{'None, ' * ndim}]"
        return text, self.array(text)

    def dtype(self):
        return self.pick(self.dtypes).name

    def shape(self):
        shape = self.rng.choices(self.lengths, k=self.pick((0, 1, 1, 2, 2, 2, 2, 3, 3, 4)))
        if shape and self.long_length:
            shape[self.rng.randrange(len(shape))] = self.long_length
        while np.prod(shape) > (MOST_ELEMENTS if self.long_length else 600):
            shape.remove(min(shape))
        return tuple(shape)

    def axis(self, x):
        return self.rng.randrange(-x.ndim, x.ndim)

    def axes(self, x):
        if x.ndim == 0 or self.chance(0.25):
            return None
        if self.chance(0.7):
            return self.axis(x)
        return tuple(self.rng.sample(range(x.ndim), self.rng.randint(0, x.ndim)))

    def data(self, shape, dtype=None, *layout):
        seed, special = self.rng.getrandbits(20), self.special and self.chance(0.3)
        return f"data(xp, {repr((shape, dtype or self.dtype(), seed, special, *layout))[1:]}"

    def scalar(self, x):
        """A Python scalar, mostly of the kind of `x`."""
        kind = support.kind(x.dtype).replace("u", "i")
        return f"({self.pick(SCALARS[kind if self.chance(0.8) else self.pick('bif')])!r})"

    def cut(self, length, wanted):
        """A slice that takes `wanted` of `length` elements."""
        step = 2 if 0 < 2 * wanted - 1 <= length and self.chance(0.3) else 1
        span = max(0, (wanted - 1) * step + 1)
        start = self.rng.randint(0, length - span)
        if wanted and self.chance(0.2):
            return f"{start + span - 1}:{start - 1 if start else ''}:{-step}"
        return ":" if wanted == length else f"{start}:{start + span}:{step}"

    def key(self, x):
        """A basic index."""
        items = []
        for length in x.shape[: self.rng.randint(min(1, x.ndim), x.ndim)]:
            if self.chance(0.1):
                items.append("None")
            if length and self.chance(0.25):
                items.append(str(self.rng.randrange(-length, length)))
            elif self.chance(0.1):
                ends = [self.rng.randint(-length - 2, length + 2) for _ in range(2)]
                items.append(f"{ends[0]}:{ends[1]}:{self.pick((1, 3, -1, -2))}")
            else:
                items.append(
                    self.cut(length, max(0, length - self.pick((0, 0, 1, 2, length // 2))))
                )
        return ", ".join([*items, "..."])

    def indices(self, length, shape):
        """An index array with repeats, on the device or on the host; rarely out of range."""
        reach = length + self.chance(0.03)
        values = [self.rng.randint(-reach, max(reach - 1, 0)) for _ in range(np.prod(shape))]
        dtype = self.pick(("int8", "int32", "int64")) if reach < 128 else "int64"
        module = self.pick(("xp", "xp", "np"))
        return f"{module}.asarray({np.reshape(values, shape).tolist()}, dtype={dtype!r})"

    def advanced_key(self, x):
        if self.chance(0.3):
            return self.data(x.shape[: self.rng.randint(1, x.ndim)], "bool")
        shape = self.pick(((1,), (3,), (5,), (2, 3)))
        chosen = self.rng.sample(range(x.ndim), self.rng.randint(1, min(2, x.ndim)))
        return ", ".join(
            self.indices(length, shape) if axis in chosen else self.cut(length, (length + 1) // 2)
            for axis, length in enumerate(x.shape)
        )

    def any(self):
        """A variable, or a view of one."""
        name = self.name()
        if self.chance(0.8):
            return name
        return f"{name}.T" if self.chance(0.4) else f"{name}[{self.key(self.array(name))}]"

    def shaped(self, shape, prefer=None):
        """An operand of `shape`: if possible a view of a variable, and of `prefer` above all."""
        names = self.rng.sample(self.bound(), len(self.bound()))
        for name in ([prefer] if prefer else []) + names:
            text = f"{name}.T" if self.chance(0.2) else name
            lengths = self.array(text).shape
            if lengths == shape and self.chance(0.7):
                return text
            extra = len(lengths) - len(shape)
            if extra >= 0 and all(lengths) and all(map(int.__ge__, lengths[extra:], shape)):
                items = [str(self.rng.randrange(length)) for length in lengths[:extra]]
                return (
                    f"{text}[{', '.join([*items, *map(self.cut, lengths[extra:], shape), '...'])}]"
                )
        return self.data(shape)

    def partner(self, x, prefer=None):
        """An operand that broadcasts to the shape of `x`."""
        shape = x.shape
        if self.chance(0.25):
            kept = shape[self.rng.randint(0, x.ndim) if self.chance(0.5) else 0 :]
            shape = tuple(1 if self.chance(0.4) else length for length in kept)
        return self.shaped(shape, prefer)
