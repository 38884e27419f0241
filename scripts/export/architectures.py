"""Writes checkpoints that have no family, with random weights: architectures.py FOLDER [NAME...]

Each has a want.json, with what Python's own pipeline gives for it.
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
import transformers as tf
from PIL import Image
from sklearn.datasets import load_sample_images

from scripts.export.results import TEXTS, pipeline_results
from scripts.fixtures.checkpoints import (
    ENCODER,
    LIMIT,
    MOODS,
    SHIFTED,
    TAGS,
    add_modules,
    byte_pairs,
    word_pieces,
)

NARROW = ENCODER | {"embedding_size": 8}
ENTAILS = {"id2label": dict(enumerate(["contradiction", "neutral", "entailment"]))}
ENTAILS["label2id"] = {name: i for i, name in ENTAILS["id2label"].items()}  # type: ignore[misc]
TEXT: dict[str, tuple[str, dict[str, Any]]] = {
    "albert": ("AlbertForSequenceClassification", NARROW | ENTAILS),
    "albert_words": ("AlbertForMaskedLM", NARROW),
    "convbert": ("ConvBertForTokenClassification", NARROW | TAGS | {"conv_kernel_size": 5}),
    "data2vec": ("Data2VecTextForSequenceClassification", SHIFTED | {"num_labels": 1}),
    "deberta": ("DebertaForTokenClassification", ENCODER | TAGS | {"relative_attention": True}),
    "roformer": ("RoFormerForQuestionAnswering", NARROW),
    "gpt_neox": ("GPTNeoXForSequenceClassification", ENCODER | MOODS | {"rotary_pct": 0.5}),
    "olmo2": ("Olmo2ForCausalLM", ENCODER),
    "big_bird": ("BigBirdModel", ENCODER | {"attention_type": "original_full"}),
    "fnet": ("FNetForSequenceClassification", ENCODER | MOODS),
    "xlnet": (
        "XLNetForSequenceClassification",
        {"d_model": 8, "n_layer": 2, "n_head": 2, "d_inner": 12} | MOODS,
    ),
}

PATCHES = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2}
PATCHES |= {"num_hidden_layers": 2, "patch_size": 16}
BACKBONE = {"model_type": "resnet", "embedding_size": 8, "hidden_sizes": [8, 8, 16, 16]}
BACKBONE |= {"depths": [1] * 4, "out_features": ["stage4"]}
PYRAMID = {"backbone_config": BACKBONE | {"out_features": ["stage2", "stage3", "stage4"]}}
DETR = {"backbone_config": BACKBONE, "d_model": 32, "num_queries": 12} | MOODS
for stack in ("encoder", "decoder"):
    DETR |= {f"{stack}_layers": 1, f"{stack}_ffn_dim": 16, f"{stack}_attention_heads": 2}
FREE = {"size": {"shortest_edge": 160, "longest_edge": 230}}
BOXED = {"size": {"max_height": 128, "max_width": 160}, "pad_size": {"height": 128, "width": 160}}
SQUARE = {"size": {"height": 64, "width": 64}}
# A model's class and settings, and its processor's.
IMAGE: dict[str, tuple[str, dict[str, Any], str, dict[str, Any]]] = {
    "swin": (
        "SwinForImageClassification",
        MOODS | {"image_size": 64, "embed_dim": 8, "depths": [2, 2], "num_heads": [2, 2]},
        "ViT",
        SQUARE,
    ),
    "convnext": (
        "ConvNextModel",
        {"hidden_sizes": [8, 8, 16, 16], "depths": [1] * 4},
        "ConvNext",
        {"size": {"shortest_edge": 96}},
    ),
    "mobilevit": (
        "MobileViTForImageClassification",
        MOODS | {"hidden_sizes": [8] * 3, "neck_hidden_sizes": [8] * 7},
        "MobileViT",
        {"size": {"shortest_edge": 144}, "crop_size": {"height": 128, "width": 128}},
    ),
    "efficientnet": (
        "EfficientNetForImageClassification",
        MOODS | {"width_coefficient": 0.25, "depth_coefficient": 0.2, "hidden_dim": 320},
        "EfficientNet",
        SQUARE | {"resample": 0},
    ),
    "poolformer": (
        "PoolFormerForImageClassification",
        MOODS | {"hidden_sizes": [8] * 4, "depths": [1] * 4},
        "PoolFormer",
        {},
    ),
    "yolos": ("YolosForObjectDetection", PATCHES | MOODS | {"image_size": [64, 96]}, "Yolos", FREE),
    "table_transformer": ("TableTransformerForObjectDetection", DETR, "Detr", FREE),
    "conditional_detr": ("ConditionalDetrForObjectDetection", DETR, "ConditionalDetr", BOXED),
    "deformable_detr": (
        "DeformableDetrForObjectDetection",
        DETR | PYRAMID | {"decoder_layers": 2},
        "DeformableDetr",
        FREE,
    ),
    "rt_detr": (
        "RTDetrForObjectDetection",
        DETR
        | PYRAMID
        | {"encoder_in_channels": [8, 16, 16], "encoder_hidden_dim": 32}
        | {"decoder_in_channels": [32] * 3},
        "RTDetr",
        {"size": {"height": 128, "width": 128}},
    ),
}


def enliven(model: Any) -> Any:
    """Gives each layer a gain near 1. transformers' own start hides most of a layer's work."""
    for name, tensor in model.named_parameters():
        if tensor.dim() > 1:
            tensor.normal_(0, (1.5 / tensor.shape[1:].numel()) ** 0.5)
        elif name.endswith("bias"):
            tensor.normal_(0, 0.1)
        else:
            tensor.uniform_(0.5, 1.2)
    return model.eval()


def save_model(folder: Path, class_name: str, settings: dict[str, Any]) -> None:
    kind = getattr(tf, class_name)
    torch.manual_seed(0)
    enliven(kind(kind.config_class(**json.loads(json.dumps(settings))))).save_pretrained(folder)


def save_text(folder: Path, class_name: str, settings: dict[str, Any]) -> None:
    pairs = class_name.startswith(("Data2Vec", "GPT", "Olmo"))
    tokenizer = byte_pairs() if pairs else word_pieces()
    tokenizer.save_pretrained(folder)
    words = {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id}
    save_model(folder, class_name, settings | words)
    if class_name.endswith("CausalLM"):
        last = {"word_embedding_dimension": 8, "pooling_mode_lasttoken": True}
        last["pooling_mode_mean_tokens"] = False
        add_modules(folder, {"Pooling": last, "Normalize": None}, {})


def save_image(
    folder: Path, class_name: str, settings: dict[str, Any], processor: str, steps: dict[str, Any]
) -> None:
    getattr(tf, processor + "ImageProcessorPil")(**steps).save_pretrained(folder)
    save_model(folder, class_name, settings)


def record(folder: Path, images: list[Image.Image]) -> None:
    texts = [*TEXTS, " ".join(TEXTS)[: 2 * LIMIT]]
    want = pipeline_results(str(folder), texts, images, folder)
    (folder / "want.json").write_text(json.dumps(want) + "\n")


@torch.no_grad()
def main(root: Path, names: list[str]) -> None:
    photos = [Image.fromarray(photo) for photo in load_sample_images().images]
    photos.append(photos[0].crop((0, 0, 301, 420)))
    for name in names or [*TEXT, *IMAGE]:
        if name in TEXT:
            save_text(root / name, *TEXT[name])
        else:
            save_image(root / name, *IMAGE[name])
        record(root / name, photos)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
