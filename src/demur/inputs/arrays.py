"""Users' arrays, frames and tensors as the few NumPy forms that kernels take."""

import math
import re
import sys
from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import chain, repeat
from typing import Any, Literal, Protocol, cast, get_args

import numpy as np
from numpy.typing import DTypeLike, NDArray

from demur.base.errors import InputError
from demur.base.text import counted

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Codes = NDArray[np.int32]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
KernelArrays = tuple[Array, ...]


class SupportsArray(Protocol):
    def __array__(self) -> Array: ...


#: A list, a NumPy array, a pandas or Polars frame or column, or a torch or JAX tensor.
ArrayLike = SupportsArray | Sequence[object]

Precision = Literal["bfloat16", "float16", "float32", "float64"]
NARROW_TO_WIDE: tuple[Precision, ...] = get_args(Precision)


# The most that rounding to each type changes a number, as a share of it.
ROUNDING = {"bfloat16": 2.0**-8, "float16": 2.0**-11, "float32": 2.0**-24, "float64": 0.0}


def is_a(value: object, library: str, *types: str) -> bool:
    """Tell whether `value` has one of a library's types, without importing the library."""
    if type(value) is np.ndarray:  # asked a dozen times in each call
        return False
    module = sys.modules.get(library)
    return any(isinstance(value, getattr(module, name, ())) for name in types)


def is_frame(value: object) -> bool:
    return is_a(value, "pandas", "DataFrame") or is_a(value, "polars", "DataFrame")


def index_of(values: Any) -> Any:
    """Return the index that a pandas frame or column, or a `Matrix` of one, has. Or else None."""
    has_one = isinstance(values, Matrix) or is_a(values, "pandas", "DataFrame", "Series")
    return values.index if has_one else None


def is_tensor(value: object) -> bool:
    return is_a(value, "torch", "Tensor") or is_a(value, "jax", "Array")


def unwrapped(value: Any) -> Any:
    """Return the Python value in an array or tensor of one, which would not hash as that does."""
    is_array = isinstance(value, np.ndarray) or is_tensor(value)
    return value.item() if is_array and math.prod(value.shape) == 1 else value


def to_numpy(values: Any, name: str) -> Array:
    """Return any array-like as an array, without a copy where that is possible."""
    if is_a(values, "torch", "Tensor"):
        if str(values.dtype) == "torch.bfloat16":  # NumPy has no such type
            values = values.float()
        return np.asarray(values.numpy(force=True))
    if isinstance(values, np.ma.MaskedArray):  # asarray would bring back the masked values
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    if isinstance(values, list | tuple) and values and is_a(values[0], "torch", "Tensor"):
        values = [to_numpy(row, name) for row in values]
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length.") from None


def kernel_form(values: Array, dtype: DTypeLike | None = None) -> Array:
    """Return a contiguous, read-only view or copy: each other form would compile anew."""
    view = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


def one_per_row(values: Array, name: str, rows: int | None = None) -> Array:
    """Flatten an n × 1 column, and refuse any other shape or a length that is not `rows`."""
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        problem = f"must hold one value a row, but its shape is {values.shape}."
        is_name = values.ndim == 0 and isinstance(values.item(), str)
        raise InputError.about(name, problem, "Pass the column, not its name." if is_name else "")
    check_length(len(values), name, rows)
    return values


def check_length(
    length: int, name: str, rows: int | None, of: str = "the model's outputs have"
) -> None:
    if rows is not None and length != rows:
        raise InputError.about(name, f"has {counted(length, 'row')}, but {of} {rows:,}.")


def as_floats(values: object, name: str, dtype: DTypeLike = np.float64) -> Floats:
    """Return numbers of any shape in kernel form, with NaN for the missing ones."""
    array = to_numpy(values, name)
    if array.dtype.kind in "cmM":
        raise InputError.about(name, f"must hold real numbers, not {array.dtype}.")
    if array.dtype == object and (pandas := sys.modules.get("pandas")):
        array = np.where(pandas.isna(array), np.nan, array)
    try:
        with np.errstate(over="ignore"):
            return kernel_form(array, dtype).reshape(array.shape)
    except (TypeError, ValueError) as error:
        raise InputError.about(name, f"must hold only numbers: {error}.") from None


def as_numbers(values: object, name: str, rows: int | None = None) -> Floats:
    """Return one float64 a row, in kernel form."""
    return one_per_row(as_floats(values, name), name, rows)


def refuse_rows(bad: Mask, name: str, problem: str, hint: str = "", first: int = 0) -> None:
    """Refuse an argument if any entry is `bad`. Its rows are numbered from `first`."""
    if bad.any():
        raise InputError.about(name, problem, hint, row=first + np.argwhere(bad)[0, 0])


def refuse_unlabelled(missing: Mask, problem: str = "has no true label") -> None:
    hint = "Every row needs its truth: leaving out the hard ones would break the guarantee."
    count = counted(int(missing.sum()), "row")
    refuse_rows(missing, "y", f"{problem} in {count}, the first.", hint)


def check_finite(values: Floats, name: str, first: int = 0) -> None:
    """Refuse a hold-out with a missing or infinite number."""
    if not (finite := np.isfinite(values)).all():
        hint = "Fill it in: leaving out the hard rows would break the guarantee."
        refuse_rows(~finite, name, "is missing or infinite in the hold-out row.", hint, first)


def narrowest(*precisions: Precision) -> Precision:
    return min(precisions, key=NARROW_TO_WIDE.index)


def round_to(values: Floats, precision: Precision) -> Floats:
    """Round to the nearest number that a narrower type can hold, keeping the dtype."""
    with np.errstate(over="ignore"):
        if precision != "bfloat16":
            return values.astype(precision, copy=False).astype(values.dtype, copy=False)
        bits = values.astype(np.float32).view(np.uint32)
    nearest_even = (bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000
    return np.where(np.isnan(values), values, nearest_even.view(np.float32))


@lru_cache(64)  # NumPy is slow to name a type
def _precision_of(dtype: object) -> Precision:
    name = str(dtype.name if isinstance(dtype, np.dtype) else dtype).lower()
    if is_a(dtype, "pandas", "ArrowDtype") or is_a(dtype, "pyarrow", "DataType"):
        name = re.sub(r"\bfloat\b", "float32", name.replace("halffloat", "float16"))
    elif is_a(dtype, "pandas", "CategoricalDtype"):
        return _precision_of(cast(Any, dtype).categories.dtype)
    return next((known for known in NARROW_TO_WIDE if known in name), "float64")


def _types_in(values: Any) -> set[object]:
    """Return the types that numbers came in. Converting hides them where they are mixed or null."""
    if isinstance(values, list | tuple):
        kinds: set[object] = set(map(type, values))
        if kinds and kinds <= {list, tuple}:
            return set(map(type, chain.from_iterable(values)))
        if not any(hasattr(kind, "dtype") for kind in kinds):
            return kinds
        return set(map(getattr, values, repeat("dtype"), repeat(None)))
    if is_frame(values):
        kinds = set(values.dtypes)
        if any(map(_is_object, kinds)):
            kinds.update(*(_types_in(column) for _, column in values.items()))
        return kinds
    if is_a(values, "pyarrow", "Table", "RecordBatch"):
        return set(values.schema.types)
    dtype = values.dtype if hasattr(values, "dtype") else getattr(values, "type", None)  # Arrow's
    return _types_in(np.ravel(np.asarray(values)).tolist()) if _is_object(dtype) else {dtype}


def _is_object(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind == "O"


def _pandas_arrays(frame: Any) -> Array | list[Array]:
    """Return a frame's one matrix or, where it is stored by column, its columns: both views.

    Slicing the frame itself takes pandas some microseconds a column, for every block.
    """
    first, last = (frame.iloc[:, at].to_numpy() for at in (0, -1))
    if first.base is not None and first.base is last.base:
        return np.asarray(frame.to_numpy())
    return [column.to_numpy() for _, column in frame.items()]


class Matrix:
    """A model's outputs, converted one block of rows at a time and never copied whole.

    One number a row is a matrix of one column. `columns` holds a frame's column names, `index`
    its pandas index, and `precision` the narrowest type that the numbers came in.
    """

    def __init__(self, values: Any, name: str = "scores") -> None:
        self.name, self.index, dtypes = name, index_of(values), _types_in(values)
        self.columns: list[Hashable] | None = None
        if is_frame(values):
            self.columns = list(values.columns)
        elif not is_tensor(values):
            values = to_numpy(values, name)
            dtypes.add(values.dtype)
        if len(values.shape) not in (1, 2):
            problem = f"must be rows × columns or one number a row, not of shape {values.shape}."
            raise InputError.about(name, problem)
        self._values = values
        self._order: list[int] | None = None
        self.rows: int = values.shape[0]
        self.width: int = values.shape[1] if len(values.shape) == 2 else 1
        if self.rows and not self.width:
            raise InputError.about(name, "has no columns.")
        if is_a(values, "pandas", "DataFrame") and self.width:
            self._values = _pandas_arrays(values)
        self.precision = narrowest("float64", *map(_precision_of, dtypes))

    def reorder(self, order: Sequence[int]) -> None:
        """Make `block` give these columns, in this order."""
        self._order = None if list(order) == list(range(self.width)) else list(order)
        self.width = len(order)

    def block(self, rows: slice, dtype: DTypeLike | None = None) -> Floats:
        """Return rows × width in kernel form: float64 or float32, by default as `precision`."""
        dtype = dtype or (np.float64 if self.precision == "float64" else np.float32)
        values = self._values
        if isinstance(values, list):
            columns = [values[at][rows] for at in self._order or range(self.width)]
            # Stacking saves a copy, but costs more for each column.
            part: Any = np.stack(columns, axis=1) if self.width < 32 else np.array(columns).T
        elif is_a(values, "polars", "DataFrame"):
            part = values[rows, self._order or slice(None)].to_numpy(order="c")
        else:
            part = values[rows][:, self._order] if self._order else values[rows]
        return as_floats(part, self.name, dtype).reshape(-1, self.width)
