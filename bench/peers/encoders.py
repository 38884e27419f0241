"""Saves an encoder as a checkpoint, and for the peers: encoders.py FOLDER NAME

Each has its published size, and random weights. encoders.go has their titles.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers as tf
from PIL import Image
from sklearn.datasets import load_sample_image
from suite.fused_attention import save_fused
from suite.weights import calibrate
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import Tensor

WORDS = 30000
DEBERTA = {"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12}
RELATIVE = {"relative_attention": True, "position_buckets": 256, "pos_att_type": "p2c|c2p"}
V3 = {"share_att_key": True, "norm_rel_ebd": "layer_norm", "position_biased_input": False}

# The class, its settings, and how many texts of how many tokens it is given.
RECIPES: dict[str, tuple[str, dict[str, Any], tuple[int, int] | None]] = {
    "deberta": ("DebertaV2Model", DEBERTA | RELATIVE | V3 | {"num_attention_heads": 12}, (1, 256)),
    "nomic": ("NomicBertModel", {}, (1, 256)),
    "clip-text": ("CLIPTextModelWithProjection", {"eos_token_id": WORDS - 1}, (8, 16)),
    "clip-image": ("CLIPVisionModelWithProjection", {}, None),
}


class Vectors(torch.nn.Module):
    """Gives a model's own vector, or else the mean of its tokens."""

    def __init__(self, net: torch.nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, x: Tensor) -> Any:
        first = self.net(x)[0]
        return first if first.dim() == 2 else first.mean(1)


def save_texts(folder: Path, shape: tuple[int, int]) -> dict[str, Tensor]:
    """Each word is the number of its token."""
    words = Tokenizer(models.WordLevel({str(i): i for i in range(WORDS)}, "0"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tf.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder / "checkpoint")
    ids = torch.randint(1, WORDS - 1, shape)
    ids[:, -1] = WORDS - 1
    (folder / "texts.json").write_text(json.dumps([" ".join(map(str, x)) for x in ids.tolist()]))
    return {"input_ids": ids}


def save_photo(folder: Path) -> dict[str, Tensor]:
    photo = Image.fromarray(load_sample_image("china.jpg")).resize((224, 224))
    photo.save(folder / "photo.png")
    processor = tf.CLIPImageProcessorPil()
    processor.save_pretrained(folder / "checkpoint")
    return dict(processor(photo, return_tensors="pt"))


@torch.no_grad()
def main(folder: Path, name: str) -> None:
    torch.manual_seed(0)
    class_name, settings, shape = RECIPES[name]
    kind = getattr(tf, class_name)
    module = Vectors(net := kind(kind.config_class(**settings))).eval()
    inputs = save_texts(folder, shape) if shape else save_photo(folder)
    example = tuple(inputs.values())
    calibrate(module, example)
    net.save_pretrained(folder / "checkpoint")
    arrays: dict[str, Any] = {name: tensor.numpy() for name, tensor in inputs.items()}
    np.savez(folder / "inputs1.npz", **arrays)
    module(*example).numpy().tofile(folder / "want1.f32")

    def save_onnx(path: Path) -> None:
        names = {"input_names": list(inputs), "output_names": ["output"]}
        torch.onnx.export(module, example, path, dynamo=False, opset_version=20, **names)

    save_onnx(folder / "model.onnx")
    save_fused(folder / "fused.onnx", save_onnx)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
