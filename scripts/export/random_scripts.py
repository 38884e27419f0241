"""Saves seeded random TorchScript programs, traced and scripted, with their eager results.

Usage: python -m scripts.export.random_scripts FOLDER COUNT

The steps are those that a rewrite could get wrong: Python numbers, identities, aliases that are
written, state, and layers whose input may lack a batch dimension. Every size is 4, so a layer
that took the wrong dimension would still run.
"""

import copy
import random
import runpy
import sys
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from scripts.export.cases import call, save_cases

# In a step, {v} is the new value, and {a} and {b} are earlier ones.
ARITHMETIC = [
    *("{a} * 0.7", "{a} / 255.0", "2.5 - {a}", "0.3 * {a}", "3 / ({a} * {a} + 1.0)", "{a} + 7"),
    *("{a} * 1", "{a} * 1.0", "{a} + 0", "{a} - 0.0", "{a} / 1", "{a} + {b}", "{a} - {b}"),
    *("{a} * {a}.size(0)", "{a} / {a}.size(1) ** 0.5", "{a} * ({a}.size(0) * 0.1)", "{a} ** 2"),
    *("{a}.float()", "{a}.double()", "{a}.clone()", "{a}.contiguous()", "{a}.expand_as({a})"),
    *("{a}.transpose(0, 1)", "{a}.reshape(-1).view({a}.shape)", "self.dropout({a}.float())"),
    *("{a}.add_(1)", "{a}.mul_(0.5)", "{a}.relu_()", "torch.zeros({a}.shape).add_(2)"),
    *("torch.ones(4).add_(1) * {a}", "{a} + self.gain * 2", "torch.cat([{a}])"),
]
# These jump, so they take only values that every runtime computes to the last bit.
ROUNDING = ["{a}.long()", "{a} // 2", "{a} // 0.3", "{a} % 0.7", "{a} > 0.3", "{a}.half()"]
LAYERS = [
    *("self.conv({a}.float())", "self.linear({a}.float())", "self.conv({a}.float()).relu_()"),
    *("self.norm1(self.conv({a}.float()))", "self.norm2(self.conv({a}.float()))"),
    *("self.norm1(self.line({a}.float()))", "self.norm1(self.linear({a}.float()))"),
    *("self.norm2(self.transposed({a}.float()))", "self.conv({a}.float()) * self.gain"),
    *("self.conv({a}.float()) + self.gain.view(4, 1, 1)", "{a}.float() @ self.linear.weight"),
    *("{a} + self.total.add_(self.gain)", "{a} * self.total[0]", "{a} + self.total[1:].mul_(2)[0]"),
]
# Tracing would keep one path through these.
CONTROL = [
    "{a} * 2 if {a}.dim() == 3 else {a} + 1",
    "torch.ones(4)\n        for _ in range(3): {v} = {v}.add_(1)\n        {v} = {v} * {a}",
    "{a}.clone()\n        for i in range(2): {v}[i] = i",
    "[{a}, {a}.clone()][{b}.dim() - 3].add_(1)",
]


class Layers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv, self.line = nn.Conv2d(4, 4, 3, padding=1), nn.Conv1d(4, 4, 1)
        self.transposed = nn.ConvTranspose2d(4, 4, 1)
        self.linear = nn.Sequential(nn.Linear(4, 16), nn.Linear(16, 4))
        self.linear.weight = nn.Parameter(torch.randn(4, 4))
        self.norm1, self.norm2, self.dropout = nn.BatchNorm1d(4), nn.BatchNorm2d(4), nn.Dropout()
        self.gain, self.total = nn.Parameter(torch.randn(4)), nn.Buffer(torch.zeros(4))
        for norm in (self.norm1, self.norm2):
            for values in norm.state_dict().values():
                values.copy_(torch.rand(values.shape) + 0.5)
        self.eval()


def source(steps: list[str]) -> str:
    body = "".join(f"        v{i + 1} = {step}\n" for i, step in enumerate(steps))
    results = ", ".join(f"v{i + 1}" for i in range(len(steps)))
    return f"class Program(Layers):\n    def forward(self, v0):\n{body}        return {results},\n"


def load(path: Path, steps: list[str], seed: int) -> nn.Module:
    """Scripting needs the source in a file."""
    path.write_text(source(steps))
    torch.manual_seed(seed)
    names = runpy.run_path(str(path), {"Layers": Layers, "torch": torch}, f"seed{seed}")
    module: nn.Module = names["Program"]()
    return module


def draw(path: Path, seed: int, x: Tensor, scripted: bool) -> nn.Module:
    """Adds steps at random, and keeps those that eager mode accepts."""
    rng, steps, exact = random.Random(seed), list[str](), [True]
    while len(steps) < 10:
        kind = rng.choice([ARITHMETIC] * 4 + [ROUNDING, LAYERS, LAYERS] + [CONTROL] * scripted)
        a, b = (rng.randrange(len(exact)) for _ in range(2))
        if kind is ROUNDING and not exact[a]:
            continue
        step = rng.choice(kind).format(a=f"v{a}", b=f"v{b}", v=f"v{len(exact)}")
        try:
            load(path, [*steps, step], seed)(x.clone())
        except (RuntimeError, ValueError):
            continue
        steps.append(step)
        exact.append(exact[a] and exact[b] and kind is not LAYERS)
    return load(path, steps, seed)


def main(folder: Path, count: int) -> None:
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    for seed in range(count):
        torch.manual_seed(seed)
        dtype = (torch.float32, torch.int64, torch.uint8)[seed % 3]
        inputs = [(torch.rand([4] * (3 + seed // 6 % 2)) * 20).to(dtype) for _ in range(3)]
        scripted = seed % 2 == 1
        path = folder / f"{seed:03}_{'scripted' if scripted else 'traced'}.py"
        module = draw(path, seed, inputs[0], scripted)
        saved: Any = copy.deepcopy(module)
        if scripted:
            saved = torch.jit.script(saved)
        else:
            saved = torch.jit.trace(saved, inputs[0].clone(), check_trace=False)
            saved.total.zero_()
        saved.save(path.with_suffix(".pt"))
        save_cases(path, module, [call(x) for x in inputs])


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
