"""Records what Python PyTorch gives for ndarray's typed operators, for Index and for String.

    python scripts/record_ops.py

Each case names a Go function, the Python that it should equal, and the arguments in Go's order.
It is recorded over several dtypes, and over empty, 0-dimensional and non-contiguous inputs. Where
Python raises, Go must fail too.
"""

import base64
import gzip
import json
import math
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

OUTPUT = Path(__file__).parent.parent / "ndarray/testdata/ops.json.gz"
SEED = 7
DTYPES = ["float32", "float64", "bfloat16", "int64", "uint8", "bool", "complex64"]

N = -1  # a size that is 2, or 0 in the empty form of a case
DTYPE = object()  # stands for the dtype of each form


@dataclass
class X:
    """An array argument. Without a dtype of its own, it takes that of each form."""

    shape: tuple[int, ...]
    values: Sequence[float] | None = None  # repeated as needed
    dtype: str | None = None
    salt: int = 0

    def make(self, dtype: str, form: str) -> torch.Tensor:
        shape = [(0 if form == "empty" else 2) if size == N else size for size in self.shape]
        shape = [] if form == "scalar" else shape
        count, kind = math.prod(shape), getattr(torch, self.dtype or dtype)
        if self.values:
            values = torch.tensor((list(self.values) * count)[:count], dtype=torch.float64)
        else:
            values = ((torch.arange(count) * 7 + 5 * self.salt + 3) % 19).double()
            if kind == torch.bool:
                values %= 2
            elif kind.is_floating_point or kind.is_complex:
                values = (values - 7.25) / 8
            else:
                values = values + 1 if kind == torch.uint8 else 2 * values - 13
        if kind.is_complex and not self.values:
            values = torch.complex(values, values.flip(0) / 2)
        tensor = values.to(kind).reshape(shape)
        if form == "strided" and shape:
            tensor = torch.stack([tensor.transpose(0, -1)] * 2, -1).select(-1, 0).transpose(0, -1)
        return tensor


def x(*shape: int) -> X:
    return X(shape)


def y(*shape: int) -> X:
    return X(shape, salt=1)


def ids(*shape: int) -> X:
    return X(shape, [1, 0, 0, 1, 1], "int64")


def mask(*shape: int) -> X:
    return X(shape, [1, 0, 1, 1, 0], "bool")


arrays: dict[str, int] = {}
cases: list[dict[str, Any]] = []


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def encode(value: Any) -> Any:
    """Returns the JSON form. An array is its position in the table of arrays."""
    if isinstance(value, torch.Tensor):
        dense = torch.empty(value.numel(), dtype=value.dtype).copy_(value.reshape(-1))
        entry = {
            "dtype": name_of(value.dtype),
            "shape": list(value.shape),
            "data": base64.b64encode(bytes(dense.view(torch.uint8).tolist())).decode(),
        }
        return {"array": arrays.setdefault(json.dumps(entry), len(arrays))}
    if isinstance(value, torch.dtype):
        return name_of(value)
    if isinstance(value, slice):
        return {"span": [value.start, value.stop, value.step]}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    return "..." if value is ... else value


def instance(value: Any, dtype: str, form: str) -> Any:
    if isinstance(value, X):
        return value.make(dtype, form)
    if isinstance(value, list):
        return [instance(item, dtype, form) for item in value]
    if isinstance(value, dict):
        return {key: instance(item, dtype, form) for key, item in value.items()}
    return getattr(torch, dtype) if value is DTYPE else value


def record(name: str, function: Callable[..., Any], args: list[Any], dtype: str, form: str) -> bool:
    args = instance(args, dtype, form)
    entry = {"name": name, "dtype": dtype, "form": form, "args": encode(args)}
    torch.manual_seed(SEED)
    try:
        results = function(*args)
        entry["results"] = encode(results if isinstance(results, tuple | list) else [results])
    except (RuntimeError, IndexError, ValueError, TypeError, AssertionError):
        entry["fails"] = True
    cases.append(entry)
    return "results" in entry


def case(name: str, function: Callable[..., Any], *args: Any, dtypes: list[str] = DTYPES) -> None:
    working = [dtype for dtype in dtypes if record(name, function, list(args), dtype, "plain")]
    if not working:
        raise SystemExit(f"{name}{args} fails for every dtype")
    if DTYPE not in args:
        for form in ("empty", "scalar", "strided"):
            record(name, function, list(args), working[0], form)


def like_named(names: str, *args: Any, module: Any = torch) -> None:
    """Adds a case for each Go name whose Python function has the same name and arguments."""
    for name in names.split():
        snake = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
        case(name, getattr(module, name.lower(), None) or getattr(module, snake), *args)


def keywords(options: dict[str, Any]) -> dict[str, Any]:
    return {re.sub(r"(?<!^)(?=[A-Z])", "_", key).lower(): value for key, value in options.items()}


A, B, CUBE = x(N, 3), y(N, 3), x(N, 3, 2)
ROW = y(3)
SPECIAL = X((N, 3), [0.5, math.nan, math.inf, -math.inf, 2.5, 0])
FLOATS = ["float32", "float64", "bfloat16"]
REALS = [*FLOATS, "int64", "uint8"]


def creation() -> None:
    for shape in ([2, 3], [0, 3], []):
        case("Zeros", lambda t, s: torch.zeros(s, dtype=t), DTYPE, shape)
        case("Ones", lambda t, s: torch.ones(s, dtype=t), DTYPE, shape)
        case("Full", lambda t, v, s: torch.full(s, v, dtype=t), DTYPE, 2.5, shape)
        case("Rand", lambda t, s: torch.rand(s, dtype=t), DTYPE, shape)
        case("Randn", lambda t, s: torch.randn(s, dtype=t), DTYPE, shape)
        case("RandInt", lambda t, a, b, s: torch.randint(a, b, s, dtype=t), DTYPE, 3, 99, shape)
        case("Normal", lambda t, a, b, s: torch.normal(a, b, s, dtype=t), DTYPE, 3.0, 0.5, shape)
    case("Randn", lambda t, s: torch.randn(s, dtype=t), DTYPE, [40], dtypes=["float32"])
    for n in (5, 0):
        case("Arange", lambda t, *r: torch.arange(*r, dtype=t), DTYPE, 0, n, 2)
        case("Linspace", lambda t, *r: torch.linspace(*r, dtype=t), DTYPE, 1, 9, n)
        case(
            "Logspace", lambda t, *r: torch.logspace(*r, dtype=t), DTYPE, 0, 1, n, 3, dtypes=FLOATS
        )
        case("Eye", lambda t, n: torch.eye(n, dtype=t), DTYPE, n)
        case("RandPerm", lambda t, n: torch.randperm(n, dtype=t), DTYPE, n)
        case("HannWindow", lambda t, n: torch.hann_window(n, dtype=t), DTYPE, n)
        case("HammingWindow", lambda t, n: torch.hamming_window(n, dtype=t), DTYPE, n)
        case("BlackmanWindow", lambda t, n: torch.blackman_window(n, dtype=t), DTYPE, n)
        case("FFTFreq", lambda t, n, d: torch.fft.fftfreq(n, d, dtype=t), DTYPE, n, 0.5)
        case("RFFTFreq", lambda t, n, d: torch.fft.rfftfreq(n, d, dtype=t), DTYPE, n, 0.5)
    case("Arange", lambda t, *r: torch.arange(*r, dtype=t), DTYPE, 1, 0, -0.25, dtypes=FLOATS)
    like_named("ZerosLike OnesLike Clone RandLike RandnLike", A)
    like_named("FullLike", A, 3)
    like_named("Contiguous", A, module=torch.Tensor)
    for target in (torch.float16, torch.int32, torch.bool):
        case("To", torch.Tensor.to, A, target)
    like_named("OneHot", X((N, 3), [2, 0, 3]), 4, module=F)
    like_named("Bernoulli", X((N, 3), [0.25, 0.5, 0.75]))
    for replacement in (False, True):
        like_named("Multinomial", X((N, 5), [1, 2, 3, 4]), 3, replacement)


def elementwise() -> None:
    like_named(
        """Neg Abs Sign Reciprocal Square Floor Ceil Round Trunc Frac Sqrt Rsqrt Exp Exp2 Expm1 Log
        Log2 Log10 Log1p Logit Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Erf Erfinv LogicalNot
        BitwiseNot Relu Selu Sigmoid Real Imag Angle""",
        A,
    )
    like_named("Relu6 Gelu Silu Mish LogSigmoid HardSigmoid HardSwish Softplus", A, module=F)
    like_named("LeakyRelu Elu", A, 0.2, module=F)
    like_named("Prelu", A, ROW)
    case("GeluTanh", lambda a: F.gelu(a, approximate="tanh"), A)
    case("Conj", torch.conj, A)
    like_named(
        """Add Sub Mul Div FloorDivide Remainder Fmod Maximum Minimum LogAddExp Atan2 Hypot
        LogicalAnd LogicalOr LogicalXor BitwiseAnd BitwiseOr BitwiseXor Complex Polar""",
        A,
        ROW,
    )
    like_named("Pow BitwiseLeftShift BitwiseRightShift", A, X((3,), [2, 0, 1]))
    case("TruncDivide", lambda a, b: torch.div(a, b, rounding_mode="trunc"), y(N, 3), x(3))
    like_named("Eq Ne Lt Le Gt Ge IsIn", X((N, 3), [1, 2, 0, 5]), X((3,), [1, 0, 3]))
    for other in (A, B):
        like_named("Equal", A, other)
        like_named("IsClose AllClose", A, other, 0.001, 0.7)
    for name in "Add Sub RSub Mul Div Remainder Fmod Pow Eq Ne Lt Le Gt Ge FloorDivide".split():
        function = getattr(torch, name.lower(), torch.floor_divide)
        case(name + "Scalar", function, X((N, 3), [3, 2, 7, 0, 5]), 3)
        case(name + "Scalar", function, A, 2.5, dtypes=["float16", "int32"])
    like_named("Clamp", A, 0, 5)
    like_named("Clamp", A, -0.5, 0.5)
    like_named("ClampMin ClampMax", A, 0)
    like_named("Lerp", A, B, 0.25)
    for name in ("IsNaN", "IsInf", "IsFinite"):
        case(name, getattr(torch, name.lower()), SPECIAL, dtypes=FLOATS)
    case("NaNToNum", torch.nan_to_num, SPECIAL, 1, 2, 3, dtypes=FLOATS)


def reductions() -> None:
    def over(function: Callable[..., Any], **more: Any) -> Callable[..., Any]:
        return lambda a, *args: function(a, *args[:-1], args[-1] or list(range(a.dim())), **more)

    functions = {"Max": torch.amax, "Min": torch.amin}
    for dims, dtypes in (([-1], DTYPES), ([0, 2], ["float32"]), ([], ["float32"])):
        for name in "Sum Mean Max Min All Any Var Std LogSumExp".split():
            function = functions.get(name) or getattr(torch, name.lower())
            a = X(CUBE.shape, [1, 0, 0, 0, 2, 3]) if name in ("All", "Any") else CUBE
            case(name, over(function), a, dims, dtypes=dtypes)
            case(name + "KeepDim", over(function, keepdim=True), a, dims, dtypes=dtypes)
        norm = torch.linalg.vector_norm
        case("Norm", over(norm), CUBE, 3, dims, dtypes=dtypes)
        case("NormKeepDim", over(norm, keepdim=True), CUBE, 1, dims, dtypes=dtypes)
        case("CountNonzero", over(torch.count_nonzero), X(CUBE.shape, [1, 0, 2]), dims)
        gaps = X(CUBE.shape, [1, math.nan, 2])
        case("NaNSum", over(torch.nansum), gaps, dims, dtypes=FLOATS)
        case("NaNMean", over(torch.nanmean), gaps, dims, dtypes=FLOATS)
    for name in ("Prod", "ArgMax", "ArgMin"):
        function = getattr(torch, name.lower())
        case(name, function, A, -1)
        case(name + "KeepDim", lambda a, d, f=function: f(a, d, keepdim=True), A, -1)
    like_named("Median CumSum CumProd Softmax LogSoftmax", A, -1)
    like_named("Glu", x(N, 4), -1, module=F)
    like_named("Quantile", A, 0.3, -1)
    case("MaxWithIndices", torch.max, A, -1)
    case("MinWithIndices", torch.min, A, -1)
    case("Diff", lambda a, d: torch.diff(a, dim=d), A, 0)

    ties = X((N, 4), [3, 1, 1, 2, 3])
    for flag in (False, True):
        case(
            "Sort", lambda a, d, r: torch.sort(a, dim=d, descending=r, stable=True), ties, -1, flag
        )
        case("ArgSort", lambda a, d, r: a.argsort(dim=d, descending=r, stable=True), ties, -1, flag)
        ladder = X((N, 3), [1, 2, 3])
        case("SearchSorted", lambda a, v, r: torch.searchsorted(a, v, right=r), ladder, ties, flag)
    like_named("TopK KthValue", A, 2, -1)
    case("Unique", lambda a: torch.unique(a, True, True, True), ties)
    case("UniqueConsecutive", lambda a: torch.unique_consecutive(a, True, True), ties)
    case("BinCount", lambda a, n: torch.bincount(a, minlength=n), X((N,), [3, 1]), 6)


def shapes() -> None:
    like_named("Reshape", CUBE, [-1, 2, 3])
    like_named("Reshape", X((1, 1)), [])
    like_named("Flatten Transpose MoveDim", CUBE, 0, -1)
    like_named("Unflatten", x(N, 6), 1, [2, -1])
    like_named("Squeeze", x(1, N, 1), [0])
    case("Squeeze", lambda a, _: a.squeeze(), x(1, N, 1), [])
    like_named("Unsqueeze Diag Tril Triu Unbind", A, -1)
    like_named("T Trace Nonzero", X((N, 3), [1, 0, 2, 3]))
    like_named("Permute", CUBE, [2, 0, 1])
    like_named("Expand", x(N, 1), [2, -1, 3], module=torch.Tensor)
    like_named("Repeat", A, [2, 1, 2], module=torch.Tensor)
    like_named("Tile Flip", CUBE, [2])
    case("Flip", lambda a, _: a.flip(list(range(a.dim()))), A, [])
    like_named("RepeatInterleave Roll Split Chunk", A, 2, 1)
    case("Rot90", lambda a, k, d0, d1: torch.rot90(a, k, [d0, d1]), A, 1, 1, 0)
    like_named("Select", A, 1, -1)
    case("Slice", lambda a, _, start, end: a[:, start:end], x(N, 5), 1, -4, 3)
    like_named("Narrow", x(N, 5), 1, 2, 3)
    like_named("Unfold", x(N, 5), 1, 3, 2, module=torch.Tensor)
    like_named("Diagonal", CUBE, 1, 2, 1)
    like_named("SplitWithSizes", A, [1, 2], 1)
    case("Cat", lambda d, parts: torch.cat(parts, d), 1, [A, y(N, 1)])
    case("Stack", lambda d, parts: torch.stack(parts, d), -1, [A, B])
    case("Meshgrid", lambda parts: torch.meshgrid(parts, indexing="ij"), [x(N), ROW])
    case("Pad", F.pad, A, [1, 0, 0, 2])
    case("PadConstant", lambda a, v, p: F.pad(a, p, value=v), A, 7, [1, 2])
    for mode in ("reflect", "replicate", "circular"):
        case("Pad" + mode.title(), lambda a, p, m=mode: F.pad(a, p, m), x(N, 1, 3), [1, 2])


def selection() -> None:
    pairs = X((N, 2), [2, 0, 1, 2], "int64")
    case("Embedding", lambda a, i: F.embedding(i, a), x(3, 2), pairs)
    like_named("IndexSelect", A, 1, ids(N))
    like_named("Gather", A, 1, pairs)
    like_named("TakeAlongDim", A, pairs, 1)
    like_named("Take", A, pairs)
    like_named("Scatter ScatterAdd", A, 1, pairs, y(N, 2))
    case("ScatterScalar", torch.scatter, A, 1, pairs, 9)
    like_named("IndexAdd IndexCopy", A, 1, ids(2), y(N, 2))
    like_named("IndexFill", A, 1, ids(1), 9)
    like_named("IndexPut", A, [ids(N), ids(N)], y(N))
    like_named("SliceScatter", A, y(N, 2), 1, 1, 3)
    like_named("Where", mask(N, 3), A, ROW)
    like_named("MaskedFill", A, mask(N, 3), 9)
    like_named("MaskedSelect", A, mask(3))
    like_named("MaskedScatter", A, mask(N, 3), B)

    class Items:
        def __getitem__(self, items: Any) -> list[Any]:
            return list(items) if isinstance(items, tuple) else [items]

    at, block = Items(), X((N, 3, 4), list(range(24)))
    for items in (
        at[()], at[1], at[-1, 2, -3], at[5], at[:, 1:], at[:, :-1, ::2], at[..., 1], at[...],
        at[None, ..., None], at[0, None, 1:9], at[:, 2:1], at[:, -9:9:5], at[1, ..., 1, 1],
        at[0, 0, 0, 0], at[ids(3)], at[:, ids(2, 2)], at[ids(3), :, ids(3)], at[:, ids(3), ids(1)],
        at[0, :, ids(2)], at[..., [3, -4]], at[None, [1], None, 1:, [0, 2]], at[:, [3]],
        at[:, mask(3)], at[mask(N, 3)], at[mask(N, 3), 1:3], at[mask(N, 3), None, ids(1)],
        at[..., mask(3, 4)], at[:, [True, False, True], ::3], at[mask(3)],
    ):  # fmt: skip
        for form in ("plain", "empty", "scalar", "strided"):
            if form != "scalar" or not any(isinstance(item, X) for item in items):
                record("Index", lambda a, i: a[tuple(i)], [block, items], "float32", form)
        record("Index", lambda a, i: a[tuple(i)], [block, items], "uint8", "plain")

    # PyTorch has no negative steps, and so these come from NumPy.
    def by_numpy(a: torch.Tensor, items: list[Any]) -> torch.Tensor:
        return torch.from_numpy(a.numpy()[tuple(items)].copy())

    for start in (None, -9, -2, 0, 3, 9):
        for end in (None, -9, -2, 0, 3, 9):
            for step in (-1, -2, -7, 2):
                items = [slice(start, end, step)]
                record("Index", by_numpy, [X((5,), [0, 1, 2, 3, 4]), items], "int64", "plain")
    for form in ("plain", "empty", "strided"):
        record("Index", by_numpy, [block, at[::-1, 1, ::-3]], "int64", form)


def linear_algebra() -> None:
    square = X((N, 2, 2), [4, 1, 1, 3, 2, 1, 1, 5])
    like_named("MatMul", CUBE, y(2, 3))
    like_named("Dot Outer", x(N), y(N))
    like_named("Cross CosineSimilarity", A, B, 1)
    case("Einsum", torch.einsum, "bij,bi->jb", [CUBE, B])
    like_named("Inverse Det", square)
    like_named("Cholesky", square, module=torch.linalg)
    like_named("Solve", square, y(N, 2, 1), module=torch.linalg)
    case("SVD", lambda a: torch.linalg.svd(a, full_matrices=False), CUBE)
    like_named("CDist", A, y(4, 3), 3)


def layers() -> None:
    def with_options(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args: function(*args[:-1], **keywords(args[-1]))

    options: Any
    for weight, bias in ((ROW, x(3)), (None, None)):
        like_named("Linear", A, y(3, 3), bias, module=F)
        like_named("LayerNorm", A, [3], weight, bias, 0.01, module=F)
        case("RMSNorm", F.rms_norm, A, [3], weight, 0.01)
        like_named("GroupNorm", CUBE, 1, weight, bias, 0.01, module=F)
        variance = X((3,), [1, 2, 3])
        case(
            "BatchNorm",
            lambda *a: F.batch_norm(*a[:-1], eps=a[-1]),
            CUBE,
            ROW,
            variance,
            weight,
            bias,
            0.01,
        )
        case(
            "InstanceNorm",
            lambda a, w, b, e: F.instance_norm(a, weight=w, bias=b, eps=e),
            CUBE,
            weight,
            bias,
            0.01,
        )

    spread = {"Stride": [2], "Padding": [1], "Dilation": [3], "Groups": 2}
    for dims in (1, 2, 3):
        a, kernel = x(N, 2, *[3] * dims), [2] * dims
        for options, bias in (({}, None), (spread, y(2))):
            weight = y(2, 1 if options else 2, *kernel)
            conv = with_options(getattr(F, f"conv{dims}d"))
            case(f"Conv{dims}d", conv, a, weight, bias, options, dtypes=REALS[:4])
            if dims < 3:
                conv = with_options(getattr(F, f"conv_transpose{dims}d"))
                options = {**options, "OutputPadding": [1]} if options else {}
                case(f"ConvTranspose{dims}d", conv, a, weight, bias, options, dtypes=FLOATS)
    for dims in (1, 2):
        a = x(N, 1, *[5] * dims)

        def average(a: Any, kernel: Any, options: Any, dims: int = dims) -> Any:
            options = keywords(options)
            include = not options.pop("exclude_padding", False)
            return getattr(F, f"avg_pool{dims}d")(a, kernel, count_include_pad=include, **options)

        wide = {"Stride": [3], "Padding": [1], "CeilMode": True}
        greatest = with_options(getattr(F, f"max_pool{dims}d"))
        for options in ({}, {**wide, "Dilation": [2]}):
            case(f"MaxPool{dims}d", greatest, a, [2], options, dtypes=REALS)
        for options in ({}, wide, {"Padding": [1], "ExcludePadding": True}):
            case(f"AvgPool{dims}d", average, a, [2], options, dtypes=REALS)
    image = x(N, 1, 4, 4)
    like_named("AdaptiveAvgPool1d", x(N, 1, 5), 2, module=F)
    case("AdaptiveAvgPool2d", lambda a, *s: F.adaptive_avg_pool2d(a, s), image, 2, 3)
    case("AdaptiveMaxPool2d", lambda a, *s: F.adaptive_max_pool2d(a, s, True), image, 2, 3)
    like_named("PixelShuffle", x(N, 4, 1, 2), 2)
    like_named("PixelUnshuffle", image, 2)

    for mode, all_dims in {
        "nearest": (1, 2, 3), "nearest-exact": (1, 2, 3), "area": (1, 2, 3), "linear": (1,),
        "bilinear": (2,), "bicubic": (2,), "trilinear": (3,),
    }.items():  # fmt: skip
        for dims in all_dims:
            a, size = x(N, 1, *[5, 2, 2][:dims]), [3, 3, 1][:dims]
            resize = with_options(F.interpolate)
            case("Interpolate", resize, a, size, {"Mode": mode}, dtypes=FLOATS[:2])
            for option in ("AlignCorners", "Antialias"):
                record(
                    "Interpolate",
                    resize,
                    [a, size, {"Mode": mode, option: True}],
                    "float32",
                    "plain",
                )
    case("Interpolate", with_options(F.interpolate), image, [2, 3], {}, dtypes=REALS)

    def attend(q: Any, k: Any, v: Any, options: Any) -> Any:
        names = {"Mask": "attn_mask", "Causal": "is_causal", "Scale": "scale"}
        named = {names.get(key, "enable_gqa"): value for key, value in options.items()}
        return F.scaled_dot_product_attention(q, k, v, **named)

    q, k = x(N, 2, 2, 2), y(N, 2, 3, 2)
    for options in ({}, {"Mask": mask(2, 3)}, {"Causal": True, "Scale": 2}):
        case("ScaledDotProductAttention", attend, q, k, x(N, 2, 3, 2), options, dtypes=REALS)
    grouped = [x(N, 4, 1, 2), k, k, {"GroupedQuery": True}]
    case("ScaledDotProductAttention", attend, *grouped, dtypes=FLOATS)


def signal() -> None:
    like_named("ViewAsReal", A)
    case("ViewAsReal", torch.view_as_real, A, dtypes=["complex128"])
    case("Imag", torch.imag, A, dtypes=["complex128"])
    like_named("ViewAsComplex", CUBE)
    for name in ("FFT", "IFFT", "RFFT"):
        case(name, lambda a, d, name=name: getattr(torch.fft, name.lower())(a, dim=d), CUBE, 1)
    like_named("IRFFT", A, 5, 1, module=torch.fft)
    like_named("FFT2 IFFT2", CUBE, module=torch.fft)
    like_named("FFTShift IFFTShift", A, [1], module=torch.fft)
    case("FFTShift", lambda a, _: torch.fft.fftshift(a), A, [])

    def settings(options: dict[str, Any]) -> dict[str, Any]:
        named = keywords(options)
        named["center"] = not named.pop("no_center", False)
        return named

    def stft(a: Any, n: int, options: Any) -> Any:
        return torch.stft(a, n, return_complex=True, **settings(options))

    def istft(a: Any, n: int, length: int, options: Any) -> Any:
        return torch.istft(a, n, length=length or None, **settings(options))

    window = X((3,), [0.5, 1, 0.25], "float32")
    shaped = {"HopLength": 2, "WinLength": 3, "Window": window, "Normalized": True}
    for options in ({}, {**shaped, "PadMode": "constant"}, {"NoCenter": True}):
        case("STFT", stft, x(N, 6), 4, options, dtypes=["float32", "float64"])
    for length, options in ((0, {}), (3, shaped), (0, {"NoCenter": True})):
        case("ISTFT", istft, x(N, 3, 3), 4, length, options, dtypes=["complex64", "complex128"])


def printing() -> None:
    every = [*DTYPES, "float16", "int8", "int32", "uint16", "complex128", "float8_e4m3fn"]
    case("String", str, A, dtypes=every)
    for dtype in every:
        record("String", str, [A], dtype, "empty")
        record("String", str, [x(N)], dtype, "empty")
        record("String", str, [A], dtype, "scalar")
    for values in (
        [0], [0, -0.0, 1], [1, 2, 1000], [1, 1001], [1e8], [2e8], [1e-5, 0], [0.1, 200], [-1.5, 10],
        [math.nan], [math.nan, 1, -math.inf], [math.inf, 0.5], [1e-9, math.nan, 1e20],
    ):  # fmt: skip
        for dtype in ("float32", "float64", "complex64"):
            record("String", str, [X((len(values),), values)], dtype, "plain")
    for shape in ((13,), (22,), (40,), (2, 19), (2, 2, 2), (2, 1, 2, 3), (1000,), (1001,), (7, 150),
                  (2, 600), (600, 2), (7, 6, 25), (0, *[1] * 25)):  # fmt: skip
        for dtype in ("float32", "int16", "bool", "complex64"):
            record("String", str, [x(*shape)], dtype, "plain")
    record("String", str, [x(7, 150)], "float64", "strided")


def main() -> None:
    warnings.simplefilter("ignore")
    for group in (creation, elementwise, reductions, shapes, selection, linear_algebra, layers,
                  signal, printing):  # fmt: skip
        group()
    recording = {"seed": SEED, "arrays": [json.loads(entry) for entry in arrays], "cases": cases}
    text = json.dumps(recording, separators=(",", ":"), allow_nan=False)
    OUTPUT.write_bytes(gzip.compress(text.encode(), mtime=0))
    print(f"{len(cases)} cases from PyTorch {torch.__version__}")


if __name__ == "__main__":
    main()
