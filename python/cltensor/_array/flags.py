"""`Tensor.flags`: how the elements lie, and whether they can be written, under NumPy's names."""

from .._core import Tensor

_SHOWN = ("C_CONTIGUOUS", "F_CONTIGUOUS", "OWNDATA", "WRITEABLE", "ALIGNED", "WRITEBACKIFCOPY")
_KEYS = {
    **{key: key.lower() for key in (*_SHOWN, "CONTIGUOUS", "FORTRAN", "FNC", "FORC")},
    **{key[0]: key.lower() for key in _SHOWN[:-1]},
    **{key: key.lower() for key in ("BEHAVED", "CARRAY", "FARRAY")},
    **{"B": "behaved", "CA": "carray", "FA": "farray", "X": "writebackifcopy"},
}


def _is_row_major(x: Tensor) -> bool:
    step = x.itemsize
    for length, stride in zip(x.shape[::-1], x.strides[::-1], strict=True):
        if length > 1 and stride != step:
            return x.size == 0
        step *= length
    return True


class Flags:
    """The flags of one tensor, as attributes and as keys. Only `writeable` can be set."""

    __slots__ = ("_tensor",)

    aligned = True
    writebackifcopy = False

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    @property
    def c_contiguous(self) -> bool:
        """Whether the elements lie in row-major order, with no gaps."""
        return _is_row_major(self._tensor)

    @property
    def f_contiguous(self) -> bool:
        """Whether the elements lie in column-major order, with no gaps."""
        return _is_row_major(self._tensor.T)

    contiguous = c_contiguous
    fortran = f_contiguous

    @property
    def fnc(self) -> bool:
        """Whether the tensor is column-major and not row-major."""
        return self.f_contiguous and not self.c_contiguous

    @property
    def forc(self) -> bool:
        """Whether the tensor is column-major or row-major."""
        return self.f_contiguous or self.c_contiguous

    @property
    def behaved(self) -> bool:
        """Whether the tensor is aligned, as all are, and writable."""
        return self.writeable

    @property
    def carray(self) -> bool:
        """Whether the tensor is writable and row-major."""
        return self.writeable and self.c_contiguous

    @property
    def farray(self) -> bool:
        """Whether the tensor is writable, column-major and not row-major."""
        return self.writeable and self.fnc

    @property
    def owndata(self) -> bool:
        """Whether the tensor is no view of another."""
        return self._tensor.base is None

    @property
    def writeable(self) -> bool:
        """Whether the elements can be written through this tensor, and views made of it later."""
        return self._tensor._writable

    @writeable.setter
    def writeable(self, value: bool) -> None:
        x = self._tensor
        if value and not x._writable and (base := x.base) is not None and not base._writable:
            raise ValueError("a view of a read-only tensor cannot be made writable")
        x._writable = bool(value)

    def __getitem__(self, key: str) -> bool:
        return bool(getattr(self, _KEYS[key]))

    def __setitem__(self, key: str, value: bool) -> None:
        if _KEYS[key] != "writeable":
            raise KeyError(f"the flag {key} cannot be set")
        self.writeable = value

    def __repr__(self) -> str:
        return "".join(f"  {key} : {self[key]}\n" for key in _SHOWN)


flags = property(Flags, doc="The memory order, and whether the tensor is a view or is writable.")


def setflags(
    self: Tensor, write: bool | None = None, align: bool | None = None, uic: bool | None = None
) -> None:
    """Make this tensor read-only, or writable again."""
    if uic or not (align is None or align):
        raise ValueError("setflags: a tensor is always aligned, and is never written back")
    if write is not None:
        self.flags.writeable = write
