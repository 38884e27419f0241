"""Saves one model for every runtime: export.py FOLDER MODEL [BATCH]

Without BATCH it writes the files that take any batch, with the inputs and eager PyTorch's results.
With BATCH it compiles an AOTInductor package for that size, since Inductor packs the weights of
float32 linear layers only for fixed shapes.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from modules import Classifier, Embedder
from sklearn.datasets import load_sample_images
from torch import Tensor, nn
from torch._inductor.cpu_vec_isa import pick_vec_isa
from torch.export import Dim

BATCHES = (1, 16)
TOKENS = 32
PASSAGE = (
    "The night train left the coast an hour late, and by the time it reached the mountains most of "
    "the passengers had given up on sleep. A retired teacher shared her oranges with two students, "
    "the guard told a long story about an avalanche, and somebody in the next carriage practised "
    "the same eight bars on a clarinet until the sun came up over the lake."
)

# The module, and its inputs by name, with max(BATCHES) rows.
Recipe = tuple[nn.Module, dict[str, Tensor]]


def mlp() -> Recipe:
    layers = nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 8)
    return nn.Sequential(*layers), {"input": torch.randn(max(BATCHES), 64)}


def minilm() -> Recipe:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    texts = [" ".join(PASSAGE.split()[skip:]) for skip in range(max(BATCHES))]
    tokenize = transformers.AutoTokenizer.from_pretrained(name)
    tokens = tokenize(texts, truncation=True, max_length=TOKENS, return_tensors="pt")
    bert = transformers.AutoModel.from_pretrained(name, add_pooling_layer=False)
    return Embedder(bert), {key: tokens[key] for key in ("input_ids", "attention_mask")}


def resnet50() -> Recipe:
    name = "microsoft/resnet-50"
    photos = load_sample_images().images
    crops = [photos[i % 2][:, 12 * i :].copy() for i in range(max(BATCHES))]
    prepare = transformers.ConvNextImageProcessorPil.from_pretrained(name)
    net = transformers.AutoModelForImageClassification.from_pretrained(name)
    return Classifier(net), {"pixel_values": prepare(crops, return_tensors="pt").pixel_values}


def first_rows(inputs: dict[str, Tensor], count: int) -> tuple[Tensor, ...]:
    return tuple(tensor[:count].clone() for tensor in inputs.values())


def save_portable(folder: Path, module: nn.Module, inputs: dict[str, Tensor]) -> None:
    for batch in BATCHES:
        rows = first_rows(inputs, batch)
        arrays: dict[str, Any] = {name: t.numpy() for name, t in zip(inputs, rows, strict=True)}
        np.savez(folder / f"inputs{batch}.npz", **arrays)
        module(*rows).numpy().tofile(folder / f"want{batch}.f32")

    example = first_rows(inputs, 2)
    torch.save(module, folder / "eager.pt")
    torch.jit.trace(module, example, check_trace=False).save(folder / "traced.pt")

    sizes = {0: Dim("batch", max=1024)}
    if "input_ids" in inputs:
        sizes[1] = Dim("tokens", max=512)
    program = torch.export.export(module, example, dynamic_shapes=[sizes] * len(example))
    torch.export.save(program, folder / "exported.pt2")

    axes = {axis: size.__name__ for axis, size in sizes.items()}
    torch.onnx.export(
        module,
        example,
        folder / "model.onnx",
        dynamo=False,
        opset_version=17,
        input_names=list(inputs),
        output_names=["output"],
        dynamic_axes=dict.fromkeys(inputs, axes) | {"output": {0: "batch"}},
    )


def save_compiled(folder: Path, module: nn.Module, example: tuple[Tensor, ...]) -> None:
    if not pick_vec_isa():
        sys.exit("Inductor found no vector instructions, and would compile scalar code")
    # Freezing packs the weights, which makes the MLP's small layers several times slower.
    freezing = not isinstance(module, nn.Sequential)
    torch._inductor.aoti_compile_and_package(
        torch.export.export(module, example),
        package_path=str(folder / "compiled.pt2"),
        inductor_configs={"freezing": freezing, "cpp.dynamic_threads": True},
    )


@torch.no_grad()
def main() -> None:
    folder, name, *batch = sys.argv[1:]
    torch.manual_seed(0)
    module, inputs = {"mlp": mlp, "minilm": minilm, "resnet50": resnet50}[name]()
    if batch:
        save_compiled(Path(folder), module.eval(), first_rows(inputs, int(batch[0])))
    else:
        save_portable(Path(folder), module.eval(), inputs)


if __name__ == "__main__":
    main()
