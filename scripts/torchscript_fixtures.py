"""Writes the small TorchScript files that package model is tested on, and PyTorch's results.

Usage: python scripts/torchscript_fixtures.py model/testdata/script
"""

import enum
import io
import json
import sys
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Optional, Union

import torch
from torch import Tensor, nn
from torch.nn import functional


class Pair(NamedTuple):
    low: Tensor
    high: Tensor


class Nested(nn.Module):
    def forward(
        self, xs: list[Tensor], named: dict[str, Tensor], pair: Pair
    ) -> tuple[dict[str, Tensor], list[Tensor], Pair, int, float, bool, str, Optional[Tensor]]:
        total = named["b"] - named["a"]
        for x in xs:
            total = total + x
        swapped = Pair(pair.high, pair.low)
        return {"z": total, "a": total * 2}, xs, swapped, len(xs), 0.5, True, "héllo", None


class Defaults(nn.Module):
    def forward(self, x: Tensor, mask: Optional[Tensor] = None, k: int = 2) -> Tensor:
        if mask is not None:
            x = x * mask
        return x * k

    @torch.jit.export
    def scale(self, x: Tensor, by: float) -> Tensor:
        return x * by

    @torch.jit.export
    def kind(self, v: Union[float, int, list[int]]) -> str:
        if isinstance(v, int):
            return "int"
        return "float" if isinstance(v, float) else "list"


class Counter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.calls = 0
        self.weight = nn.Parameter(torch.zeros(4096))

    def forward(self, x: Tensor) -> int:
        self.calls += 1
        return self.calls + int((self.weight * x.sum()).sum())


class Lookup(nn.Module):
    """Copies its ids into a buffer first, and returns that buffer too."""

    def __init__(self) -> None:
        super().__init__()
        self.ids = nn.Buffer(torch.zeros(4, dtype=torch.long))
        self.table = nn.Parameter(torch.arange(16.0).reshape(16, 1))

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        self.ids.copy_(ids)
        return functional.embedding(self.ids, self.table), self.ids


class ThroughView(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.total = nn.Buffer(torch.zeros(2, 1))

    def forward(self, x: Tensor) -> Tensor:
        row = x
        for i in range(2):
            row.add_(1)
            row = self.total[i]
        return self.total[0] + 0


class ThroughList(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.totals = [torch.zeros(1)]

    def forward(self, x: Tensor) -> Tensor:
        return self.totals[0].add_(x)


class ThroughAppend(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.total = nn.Buffer(torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        parts = [x]
        parts.append(self.total)
        return parts[x.dim()].add_(x)


class ThroughDropout(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.total = nn.Buffer(torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        return functional.dropout(self.total, 0.5, self.training).add_(x)


class ThroughConstant(nn.Module):
    """Traced, its plain attribute becomes a constant in the code."""

    def __init__(self) -> None:
        super().__init__()
        self.total = torch.zeros(1)

    def forward(self, x: Tensor) -> Tensor:
        return self.total.add_(x)


class ThroughSharedStorage(nn.Module):
    """One buffer is a view of another."""

    def __init__(self) -> None:
        super().__init__()
        self.whole = nn.Buffer(torch.zeros(2))
        self.part = nn.Buffer(self.whole[1:])

    def forward(self, x: Tensor) -> Tensor:
        self.part.add_(x)
        return self.whole.sum(0, keepdim=True)


class Tally:
    def __init__(self) -> None:
        self.count = 0

    def __enter__(self) -> int:
        self.count += 1
        return self.count

    def __exit__(self, kind: Any, value: Any, trace: Any) -> None:
        pass


class ThroughWith(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tally = Tally()

    def forward(self, x: Tensor) -> Tensor:
        with self.tally as count:
            x = x * count
        return x


class Overwrites(nn.Module):
    """Has no state: it writes only to what it has computed from its weights."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(2, 2))
        self.hidden = nn.Buffer(torch.tensor([1]))

    def forward(self, x: Tensor) -> Tensor:
        y = torch.einsum("i,io->o", x, self.weight).type_as(self.weight)
        y[self.hidden] = 0.0
        return y.add_(1)


class Mode(enum.Enum):
    SUM = "sum"
    MEAN = "mean"


class Kinds(nn.Module):
    def forward(self, v: Any) -> str:
        if torch.jit.isinstance(v, list[int]):
            return "ints"
        if torch.jit.isinstance(v, dict[str, list[Tensor]]):
            return "tensors by name"
        return "other"

    @torch.jit.export
    def either(self, v: Union[list[int], list[str], Mode]) -> str:
        if torch.jit.isinstance(v, list[int]):
            return "ints"
        return "strings" if torch.jit.isinstance(v, list[str]) else "mode"

    @torch.jit.export
    def sums(self, mode: Optional[Mode]) -> bool:
        return mode is not None and mode == Mode.SUM


class History(nn.Module):
    seen: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.seen = [torch.zeros(1)]

    def forward(self, x: Tensor) -> Tensor:
        self.seen.append(x)
        return torch.stack(self.seen).sum(0)


class Concatenates(nn.Module):
    """Has no state, though a weight and a written tensor share a list."""

    def __init__(self) -> None:
        super().__init__()
        self.token = nn.Parameter(torch.ones(1))

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.token, x.relu_()])


class Spin(nn.Module):
    """Returns x + n, slowly."""

    def forward(self, x: Tensor, n: int) -> Tensor:
        for _ in range(n):
            x = x + 1
        return x


class Rows(nn.Module):
    """Returns rows of a table, and tells each row the size of its batch."""

    def forward(self, ids: Tensor, scale: float = 1.0) -> dict[str, Tensor]:
        table = torch.arange(2000.0).reshape(1000, 2)
        rows = functional.embedding(ids, table) * scale
        return {"rows": rows.transpose(1, 2), "batch": torch.full([ids.size(0)], ids.size(0))}


class Layers(nn.Module):
    """Like an LSTM's state, its output has the batch in dimension 1."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.stack([x, -x])


class Forks(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.left, self.right = nn.Linear(4, 2), nn.Linear(4, 2)

    def forward(self, x: Tensor) -> Tensor:
        left = torch.jit.fork(self.left, x)
        result: Tensor = self.right(x) + torch.jit.wait(left)
        return result


class Linears(nn.Module):
    """Shares one layer between a loop and a second method, and ties another to a table."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.shared = nn.Linear(4, 32), nn.Linear(32, 32, bias=False)
        self.tied = nn.Linear(32, 16)

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        for _ in range(x.dim()):
            x = self.shared(x).relu_()
        if x.size(0) > 1:
            x = x + functional.embedding(x.argmax(-1) % 16, self.tied.weight)
        result: Tensor = self.tied(x)
        return result

    @torch.jit.export
    def again(self, x: Tensor) -> Tensor:
        result: Tensor = self.shared(x)
        return result


class SparseInput(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return functional.linear(input.relu().to_sparse(), self.weight, self.bias)


class Autocast(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            return functional.linear(input, self.weight, self.bias).float()


class OnGPU(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x + torch.zeros(1, device="cuda:0")


class MaybeOnGPU(nn.Module):
    def forward(self, x: Tensor, gpu: bool) -> Tensor:
        return x.to("cuda") if gpu else x


def double_input(module: nn.Module, inputs: tuple[Tensor]) -> tuple[Tensor]:
    return (inputs[0] * 2,)


def save(path: Path, module: object, edit: Callable[[bytes], bytes] = bytes) -> None:
    """Saves without the debug records, which hold this machine's paths."""
    buffer = io.BytesIO()
    torch.jit.save(module, buffer)
    with zipfile.ZipFile(buffer) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            if not name.endswith(".debug_pkl"):
                new.writestr(zipfile.ZipInfo(name), edit(old.read(name)), zipfile.ZIP_DEFLATED)


def conv_net() -> nn.Module:
    norm = nn.BatchNorm2d(4)
    net = nn.Sequential(nn.Conv2d(3, 4, 3), norm, nn.ReLU(inplace=True), nn.Flatten())
    nn.init.normal_(norm.weight)
    net(torch.randn(8, 3, 4, 4) + 1)  # Moves the running statistics.
    return net.eval()


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    for kind in (
        *(Nested, Defaults, Counter, Lookup, ThroughView, ThroughList, ThroughAppend),
        *(ThroughDropout, History, Concatenates, Spin, Rows, Layers, OnGPU, MaybeOnGPU),
        *(ThroughSharedStorage, ThroughWith, Kinds),
    ):
        save(folder / f"{kind.__name__.lower()}.pt", torch.jit.script(kind()))
    constant = torch.jit.trace(ThroughConstant(), torch.zeros(1), check_trace=False)
    save(folder / "throughconstant.pt", constant)
    save(folder / "overwrites.pt", torch.jit.trace(Overwrites(), torch.zeros(2)))
    untracked = nn.BatchNorm1d(4, track_running_stats=False).eval()
    save(folder / "norm_untracked.pt", torch.jit.trace(untracked, torch.ones(2, 4)))

    x, image = torch.randn(3, 4), torch.randn(2, 3, 4, 4)
    mlp = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Dropout(0.5), nn.Linear(8, 2))
    in_training = torch.jit.script(mlp)
    save(folder / "traced_in_training.pt", torch.jit.trace(mlp, x, check_trace=False))
    save(folder / "norm_in_training.pt", torch.jit.trace(nn.BatchNorm1d(4), x, check_trace=False))
    mlp.eval()
    conv, forks, lstm = conv_net(), Forks(), nn.LSTM(4, 3).eval()
    hooked = nn.Linear(4, 2)
    hooked.register_forward_pre_hook(double_input)
    cases = {
        "mlp": (torch.jit.trace(mlp, x), x, mlp(x)),
        "scripted_in_training": (in_training, x, mlp(x)),
        "frozen": (torch.jit.freeze(torch.jit.script(mlp)), x, mlp(x)),
        "gpu_weights": (torch.jit.script(mlp), x, mlp(x)),
        "conv_traced": (torch.jit.trace(conv, image), image, conv(image)),
        "conv_scripted": (torch.jit.script(conv), image, conv(image)),
        "forks": (torch.jit.script(forks), x, forks(x)),
        "hooked": (torch.jit.script(hooked), x, hooked(x)),
        "lstm": (torch.jit.trace(lstm, x), x, lstm(x)[0]),
        "function": (torch.jit.trace(lambda v: v.view(-1), x), x, x.view(-1)),
    }
    for name, net, given in (
        ("linears", Linears(), torch.randn(3, 5, 4)),
        ("sparse_input", SparseInput(4, 8), x),
        ("autocast", Autocast(4, 8), x),
    ):
        cases[name] = (torch.jit.script(net), given, net(given))
    results = {}
    for name, (module, given, wanted) in cases.items():
        device = b"\x06\0\0\0cuda:0" if name == "gpu_weights" else b"\x03\0\0\0cpu"
        save(folder / f"{name}.pt", module, partial(relocate, device))
        results[name] = {
            "Shape": given.shape,
            "Input": given.flatten().tolist(),
            "Output": wanted.flatten().tolist(),
        }
    (folder / "results.json").write_text(json.dumps(results) + "\n")

    save(folder / "for_inference.pt", torch.jit.optimize_for_inference(torch.jit.script(conv)))
    relu = torch.jit.trace(nn.ReLU(), x)
    missing = b"ops.torchvision.nms(input, input, 0.5)"
    save(folder / "needs_ops.pt", relu, lambda code: code.replace(b"torch.relu(input)", missing))
    torch.save(mlp.state_dict(), folder / "state_dict.pt")
    torch.save(mlp, folder / "whole_module.pt")
    torch.save(mlp.state_dict(), folder / "legacy.pt", _use_new_zipfile_serialization=False)


def relocate(device: bytes, pickled: bytes) -> bytes:
    """Changes where a pickle says that its tensors were."""
    return pickled.replace(b"\x03\0\0\0cpu", device)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
