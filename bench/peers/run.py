"""Times `ndtorch run` on 1 and 10 million MLP rows, against a plain batched Python loop.

Usage: python bench/peers/run.py NDTORCH [ROWS ...]

NDTORCH is the built command. The rows take 256 bytes each in the temporary folder.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPEATS = 3
WIDTH, BATCH = 64, 1024


def prepare(folder: Path, rows: int) -> None:
    import numpy as np
    import torch

    from scripts.export.cases import export, save
    from scripts.export.checkpoints import mlp

    module, calls, shapes = mlp()
    save(folder / "mlp.pt2", export(module.eval(), calls[0], shapes))
    torch.save(module, folder / "mlp.pickle")
    block = np.random.default_rng(0).standard_normal((100_003, WIDTH), dtype=np.float32)
    x = np.lib.format.open_memmap(folder / "x.npy", "w+", np.float32, (rows, WIDTH))
    for i in range(0, rows, len(block)):
        x[i : i + len(block)] = block[: rows - i]
    x.flush()


def loop(folder: Path) -> None:
    """The rival. It prints its time without Python's start and imports."""
    import numpy as np
    import torch

    module = torch.load(folder / "mlp.pickle", weights_only=False)
    start = time.perf_counter()
    x = np.load(folder / "x.npy", mmap_mode="c")
    with torch.inference_mode():
        parts = [module(torch.from_numpy(x[i : i + BATCH])) for i in range(0, len(x), BATCH)]
    np.save(folder / "python.npy", torch.cat(parts).numpy())
    print(time.perf_counter() - start)
    np.testing.assert_allclose(np.load(folder / "go.npy")[::97], torch.cat(parts)[::97], atol=1e-4)


def measure(*command: object) -> tuple[float, float, str]:
    """Returns seconds, peak RSS in MB and standard output.

    A child's peak starts from its parent's, so this process must not import PyTorch.
    """
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as child:
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit(f"{command} failed")
        return time.perf_counter() - start, usage.ru_maxrss / 1024, child.communicate()[0]


def main(ndtorch: str, counts: list[int]) -> None:
    print(f"{os.cpu_count()} CPUs; median of {REPEATS}")
    print("rows, ndtorch s, ndtorch peak MB, Python loop s (no start-up), Python process s")
    results = []
    for rows in counts:
        with tempfile.TemporaryDirectory() as d:
            measure(sys.executable, __file__, "prepare", d, rows)
            runs = []
            for _ in range(REPEATS):
                go = measure(
                    ndtorch, "run", f"{d}/mlp.pt2", "-i", f"{d}/x.npy", "-o", f"{d}/go.npy"
                )
                python = measure(sys.executable, __file__, "loop", d)
                runs.append((go[0], go[1], float(python[2]), python[0]))
        results.append([sorted(column)[REPEATS // 2] for column in zip(*runs, strict=True)])
        print(rows, *(f"{value:.2f}" for value in results[-1]), sep=", ", flush=True)
    first, last = results[0], results[-1]
    print(f"last / first: time {last[0] / first[0]:.2f}, peak RSS {last[1] / first[1]:.2f}")


if __name__ == "__main__":
    if sys.argv[1] == "prepare":
        prepare(Path(sys.argv[2]), int(sys.argv[3]))
    elif sys.argv[1] == "loop":
        loop(Path(sys.argv[2]))
    else:
        main(sys.argv[1], [int(n) for n in sys.argv[2:]] or [1_000_000, 10_000_000])
