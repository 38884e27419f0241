"""Makes the small exported programs that the Go tests load, each with its calls and eager results.

Usage: export_fixtures.py FOLDER [NAME...]
"""

import collections
import dataclasses
import math
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from export_cases import Call, call, export, save, save_cases
from torch import Tensor, nn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan, while_loop
from torch.export import Dim

BATCH = Dim("batch", max=64)
DYNAMIC = Dim.DYNAMIC


@dataclasses.dataclass
class Fixture:
    """A module, its calls (the first is the example for export) and how to export it."""

    module: nn.Module
    calls: list[Call]
    dynamic_shapes: Any = None
    decompose: bool = False
    strict: bool = False


FIXTURES: dict[str, Callable[[], Fixture]] = {}


def fixture(make: Callable[[], Fixture]) -> Callable[[], Fixture]:
    FIXTURES[make.__name__] = make
    return make


def rows(width: int, *counts: int) -> list[Call]:
    return [call(torch.randn(count, width)) for count in counts]


def lambda_module(forward: Callable[..., Any], **state: Tensor | nn.Module) -> nn.Module:
    """Returns a module with that forward method. Plain tensors in state become buffers."""
    module: nn.Module = type("Fixture", (nn.Module,), {"forward": forward})()
    for name, value in state.items():
        if isinstance(value, nn.Parameter | nn.Module):
            setattr(module, name, value)
        else:
            module.register_buffer(name, value)
    return module


@fixture
def mlp() -> Fixture:
    module = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Dropout(), nn.Linear(8, 3))
    return Fixture(module, rows(4, 2, 1, 7, 0), ({0: BATCH},))


@fixture
def weights() -> Fixture:
    """Tied, strided, offset, empty and scalar weights, a constant and an unsaved buffer."""

    def forward(self: Any, ids: Tensor) -> tuple[Tensor, ...]:
        x = self.head(self.table(ids)) * self.scale + self.unsaved + self.plain
        return x @ self.strided, self.window + torch.tensor([1.0, 2.0]), self.empty, self.half_

    base = torch.randn(6, 5)
    module: Any = lambda_module(
        forward,
        table=nn.Embedding(5, 3),
        head=nn.Linear(3, 5, bias=False),
        scale=nn.Parameter(torch.tensor(1.5)),
        base=base,
        strided=base.t(),
        window=base[2:5, 1:4:2],
        empty=torch.zeros(0, 3),
        half_=torch.randn(3).bfloat16(),
    )
    module.head.weight = module.table.weight
    module.register_buffer("unsaved", torch.randn(5), persistent=False)
    module.plain = torch.randn(5)
    return Fixture(module, [call(torch.tensor([0, 4])), call(torch.tensor([3]))], ({0: BATCH},))


@fixture
def arguments() -> Fixture:
    """Each kind of argument and result that operators have."""

    def forward(self: Any, x: Tensor, index: Tensor) -> tuple[Any, ...]:
        image = x.reshape(1, 2, 2, 3).contiguous(memory_format=torch.channels_last)
        return (
            x.masked_fill(x > 0, -math.inf).clamp(max=math.inf),
            torch.full((2,), math.nan, dtype=torch.float64, device="cpu", layout=torch.strided),
            x[:, index],
            x.to(torch.float16) * 2 + 0.5,
            index * 2.5,
            index + True,
            x * (1 + 2j),
            torch.div(index, 2, rounding_mode="floor"),
            torch.einsum("ij,kj->ik", x, x),
            torch.cat(x.split([1, 3], dim=1)[::-1], dim=1),
            *x.max(dim=1),
            nn.functional.max_pool2d(image, 2),
            nn.functional.interpolate(image, scale_factor=1.5, mode="bilinear"),
            nn.functional.pad(x, (1, 0), value=2),
            torch.where(x > 0, 1, x),
            torch.fft.rfft(x).conj(),
            x.std(dim=0, correction=0),
        )

    return Fixture(lambda_module(forward), [call(torch.randn(3, 4), torch.tensor([3, 0]))])


Pair = collections.namedtuple("Pair", ["low", "high"])
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="fixtures.Pair")


@dataclasses.dataclass
class Summary:
    """A result with named fields."""

    total: Tensor
    absent: Tensor | None
    bounds: Pair


torch.export.register_dataclass(Summary, serialized_type_name="fixtures.Summary")


@fixture
def structure() -> Fixture:
    """Nested inputs and outputs, keywords, and arguments that export fixed."""

    def forward(
        self: Any,
        pair: list[Tensor],
        extra: dict[str, Tensor],
        mask: Tensor | None,
        *,
        gain: Tensor,
        mode: str,
        power: int,
        shift: float,
    ) -> dict[str, Any]:
        x = (pair[0] + pair[1] * extra["a"] - extra["b"]) ** power * gain + shift
        summary = Summary(x.sum(), None, Pair(x.min(), x.max()))
        return {"x": x, "summary": summary, "rest": [None, 3, mode, x.shape[0], (pair[0], x)]}

    def example(n: int) -> Call:
        a, b, c, d, e = torch.randn(5, n).unbind()
        keywords = {"gain": e.clone(), "mode": "fast", "power": 2, "shift": 0.5}
        return call([a.clone(), b.clone()], {"a": c.clone(), "b": d.clone()}, None, **keywords)

    size = {0: BATCH}
    shapes = {"pair": [size, size], "extra": {"a": size, "b": size}, "mask": None, "gain": size}
    fixed = {"mode": None, "power": None, "shift": None}
    return Fixture(lambda_module(forward), [example(3), example(1)], shapes | fixed)


@fixture
def sizes() -> Fixture:
    """Arithmetic on sizes, and an integer input."""

    def forward(self: Any, x: Tensor, k: int) -> tuple[Any, ...]:
        n = x.shape[0]
        return (
            x[: n // 2] / n,
            torch.arange(n * 2 - 1) + (-n) % 3 + (-n) // 4,
            x * (n / 4) ** 2,
            torch.ones(torch.sym_max(n, 6) + torch.sym_min(n, 6) + n**2),
            torch.zeros(math.trunc(n * 1.5)),
            x * n**0.5,
            torch.sym_ite(n > 5, n, n + k),
            torch.full((1,), n > 5),
            x + k,
        )

    calls = [call(torch.randn(n), k) for n, k in ((8, 3), (5, 7), (13, 2))]
    return Fixture(lambda_module(forward), calls, ({0: DYNAMIC}, DYNAMIC))


@fixture
def related() -> Fixture:
    """Sizes with ranges, sizes derived from others, and a guard between two inputs."""

    def forward(self: Any, x: Tensor, y: Tensor, z: Tensor) -> Tensor:
        total = x.sum() + y.sum() + z.sum()
        return total * 2 if z.shape[0] < z.shape[1] else total

    n = Dim("n", min=3, max=10)
    calls = [call(torch.randn(2 * n + 1), torch.randn(n), torch.randn(2, n)) for n in (4, 9)]
    return Fixture(
        lambda_module(forward), calls, ({0: 2 * n + 1}, {0: n}, {0: DYNAMIC, 1: DYNAMIC})
    )


@fixture
def bags() -> Fixture:
    """Export records guards here that rule out a batch of 1, which the graph handles."""
    calls = [call(torch.randint(9, shape)) for shape in ((2, 3), (1, 4))]
    return Fixture(nn.EmbeddingBag(9, 2), calls, ({0: DYNAMIC, 1: DYNAMIC},))


@fixture
def channels_last() -> Fixture:
    """Its view is valid only for an input that is laid out as the example was."""

    def forward(self: Any, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1).view(-1, 3) * 2

    calls = [call(torch.randn(n, 2, 2, 3).permute(0, 3, 1, 2)) for n in (2, 1, 3)]
    return Fixture(lambda_module(forward), calls, ({0: BATCH},))


@fixture
def data_dependent() -> Fixture:
    def forward(self: Any, x: Tensor, count: Tensor) -> tuple[Any, ...]:
        n = count.item()
        torch._check(n >= 0)
        torch._check(n <= x.shape[0])
        return x[x > 0], x.nonzero(), x.narrow(0, 0, n), x * x.max().item(), n

    calls = [call(torch.randn(size), torch.tensor(n)) for size, n in ((6, 2), (3, 0), (9, 9))]
    return Fixture(lambda_module(forward), calls, ({0: BATCH}, None))


@fixture
def control() -> Fixture:
    def forward(self: Any, x: Tensor, steps: Tensor) -> tuple[Tensor, ...]:
        def body(i: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
            return i + 1, torch.cond(y.sum() > 0, lambda: self.layer(y), lambda: y.cos())

        count, y = while_loop(lambda i, y: i < steps, body, (torch.tensor(0), x))
        z = torch.cond(x.shape[0] > 3, lambda a: (a + 1, a * 2), lambda a: (a - 1, a / 2), (x,))
        return count, y, *z

    calls = [call(torch.randn(n, 3), torch.tensor(k)) for n, k in ((2, 3), (5, 0), (1, 6))]
    return Fixture(lambda_module(forward, layer=nn.Linear(3, 3)), calls, ({0: BATCH}, None))


@fixture
def scans() -> Fixture:
    def forward(self: Any, x: Tensor) -> tuple[Tensor, ...]:
        last, sums = scan(lambda total, row: (total + row, total * row), torch.zeros(3), x)
        return last, sums, map_rows(lambda row, w: row.sin() * w, x, self.w)

    return Fixture(lambda_module(forward, w=torch.randn(3)), rows(3, 4, 2), ({0: BATCH},))


@fixture
def wrappers() -> Fixture:
    def forward(self: Any, x: Tensor) -> tuple[Tensor, ...]:
        with torch.no_grad():
            y = x + 1
        with torch.autocast("cpu", dtype=torch.bfloat16):
            low = self.layer(y)
            with torch.autocast("cpu", enabled=False):
                high = self.layer(y)
        return low, high, self.layer(x)

    return Fixture(lambda_module(forward, layer=nn.Linear(4, 4)), rows(4, 2, 1), ({0: BATCH},))


@fixture
def in_place() -> Fixture:
    """Writes to an input, through views and through an operator that returns its argument."""

    def forward(self: Any, x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
        x[:, 0].mul_(2)
        nn.functional.dropout(y, training=False).add_(1)
        z = x + y
        row = z[0]
        z.relu_()
        z[:, 1] = 7
        return x, y, row, z.view(-1)

    calls = [call(torch.randn(n, 3), torch.randn(n, 3)) for n in (2, 4)]
    return Fixture(lambda_module(forward), calls, ({0: BATCH}, {0: BATCH}))


@fixture
def in_place_decomposed() -> Fixture:
    return dataclasses.replace(in_place(), decompose=True)


@fixture
def counter() -> Fixture:
    """Writes its buffers, one of them a view of another, and returns them."""

    def forward(self: Any, x: Tensor) -> tuple[Tensor, ...]:
        self.count.add_(1)
        self.history[1:].add_(x)
        return self.count, self.history, self.tail * 1

    history = torch.ones(3)
    module = lambda_module(forward, count=torch.tensor(0), history=history, tail=history[2:])
    return Fixture(module, [call(torch.randn(2)) for _ in range(3)])


@fixture
def counter_decomposed() -> Fixture:
    def forward(self: Any, x: Tensor) -> tuple[Tensor, ...]:
        before = self.count * x
        self.count.add_(1)
        return self.count, before

    module = lambda_module(forward, count=torch.tensor(0))
    return Fixture(module, [call(torch.randn(2)) for _ in range(3)], decompose=True)


@fixture
def running_mean() -> Fixture:
    """Batch norm in training mode writes its statistics, though its schema does not say so."""

    def forward(self: Any, x: Tensor) -> tuple[Tensor, Tensor]:
        return nn.functional.batch_norm(x, self.mean, self.var, training=True), self.mean * 1

    module = lambda_module(forward, mean=torch.zeros(3), var=torch.ones(3))
    return Fixture(module, rows(3, 4, 4, 4))


@fixture
def lookup() -> Fixture:
    return Fixture(nn.Embedding(5, 2), [call(torch.tensor([1, 4]))], ({0: BATCH},), strict=True)


@fixture
def custom() -> Fixture:
    """Calls two operators that libtorch lacks. The tests build them from custom_ops.cpp."""

    @torch.library.custom_op("fixtures::scale", mutates_args=())
    def scale(x: Tensor, factor: float) -> Tensor:
        return x * factor

    @torch.library.custom_op("fixtures::bump_", mutates_args=("x",))
    def bump_(x: Tensor) -> None:
        x.add_(1)

    scale.register_fake(lambda x, factor: torch.empty_like(x))

    def forward(self: Any, x: Tensor) -> Tensor:
        bump_(x)
        return torch.as_tensor(scale(x, 3))

    return Fixture(lambda_module(forward), rows(2, 2, 1), ({0: BATCH},))


@fixture
def custom_decomposed() -> Fixture:
    return dataclasses.replace(custom(), decompose=True)


def forget_folders(program: torch.export.ExportedProgram) -> None:
    """Keeps the paths of the machine that made a fixture out of its stack traces."""
    for module in program.graph_module.modules():
        for node in getattr(getattr(module, "graph", None), "nodes", ()):
            if trace := node.meta.get("stack_trace"):
                node.meta["stack_trace"] = re.sub(r'File "[^"]*/', 'File "', trace)


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or FIXTURES:
        torch.manual_seed(0)
        made = FIXTURES[name]()
        program = export(made.module.eval(), made.calls[0], made.dynamic_shapes, made.strict)
        if made.decompose:
            program = program.run_decompositions()
        forget_folders(program)
        save(folder / f"{name}.pt2", program)
        save_cases(folder / f"{name}.pt2", made.module, made.calls)


if __name__ == "__main__":
    main()
