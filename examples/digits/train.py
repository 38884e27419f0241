"""Train the demo's digit classifier: python examples/digits/train.py

Writes digits.pt, and heldout.csv with the digits that training never saw. The data is
scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak,
UCI Machine Learning Repository, CC BY 4.0).
"""

import io
import zipfile
from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

HERE = Path(__file__).parent


class Classifier(nn.Module):
    """Maps rows of 8x8 pixels, each from 0 to 16, to a logit for each digit."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(64, 128),
            nn.ReLU(),
            nn.Dropout(0.3),
            nn.Linear(128, 64),
            nn.ReLU(),
            nn.Linear(64, 10),
        )

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.layers(pixels / 16)


def train(pixels: torch.Tensor, labels: torch.Tensor) -> Classifier:
    model = Classifier()
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    for _ in range(100):
        for batch in torch.randperm(len(labels)).split(64):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(pixels[batch]), labels[batch]).backward()
            optimizer.step()
    return model.eval()


def save(model: Classifier, path: Path) -> None:
    """Save as TorchScript, without the debug records, which hold this machine's paths."""
    saved = io.BytesIO()
    torch.jit.save(torch.jit.script(model), saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(path, "w") as target:
        for entry in source.infolist():
            if not entry.filename.endswith(".debug_pkl"):
                target.writestr(entry, source.read(entry))


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    pixels, labels = load_digits(return_X_y=True)
    train_x, test_x, train_y, test_y = train_test_split(
        pixels.astype(np.float32), labels, test_size=0.2, random_state=0, stratify=labels
    )
    model = train(torch.from_numpy(train_x), torch.from_numpy(train_y))
    save(model, HERE / "digits.pt")

    header = ",".join(["label"] + [f"pixel{i}" for i in range(64)])
    rows = np.column_stack([test_y, test_x])
    np.savetxt(HERE / "heldout.csv", rows, fmt="%d", delimiter=",", header=header, comments="")
    right = (model(torch.from_numpy(test_x)).argmax(1).numpy() == test_y).sum()
    print(f"{right} of {len(test_y)} held-out digits are right")


if __name__ == "__main__":
    main()
