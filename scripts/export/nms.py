"""Save a model that calls torchvision::nms, in both formats: export_nms.py DIR

Also writes DIR/case.npz, with its inputs and Python's result, and DIR/library.txt, with the path
of torchvision's operator library.
"""

import sys
from pathlib import Path

import numpy as np
import torch
import torchvision


class Suppress(torch.nn.Module):
    def forward(self, boxes: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        return torch.ops.torchvision.nms(boxes, scores, 0.3)


def main() -> None:
    out = Path(sys.argv[1])
    torch.manual_seed(0)
    corners = torch.rand(200, 2) * 100
    boxes = torch.cat([corners, corners + 10 + torch.rand(200, 2) * 30], dim=1)
    scores = torch.rand(200)

    torch.jit.script(Suppress()).save(out / "scripted.pt")
    torch.export.save(torch.export.export(Suppress(), (boxes, scores)), out / "exported.pt2")
    np.savez(out / "case.npz", boxes=boxes, scores=scores, want=Suppress()(boxes, scores))
    (out / "library.txt").write_text(str(next(Path(torchvision.__file__).parent.glob("_C.*so"))))


if __name__ == "__main__":
    main()
