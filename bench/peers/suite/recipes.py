"""The suite's models, each at its published size and with one input. suite.go has their titles."""

import functools
from collections.abc import Callable
from typing import Any

import networks
import torch
from sklearn.datasets import load_sample_image
from torch import Tensor, nn

# torchvision's compiled part needs CUDA's libraries. Its networks do not use that part, but the
# import fails unless these two of its operators are declared.
for operator in ("torchvision::nms", "torchvision::qnms"):
    torch.library.define(operator, "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor")

import torchvision  # noqa: E402
import transformers  # noqa: E402

Inputs = dict[str, Tensor]
Recipe = tuple[nn.Module, Inputs]


class Fields(nn.Module):
    """Joins some fields of a network's result into one tensor."""

    def __init__(self, net: nn.Module, *names: str) -> None:
        super().__init__()
        self.net, self.names = net, names

    def pick(self, result: dict[str, Tensor]) -> Tensor:
        parts = [result[name] for name in self.names]
        return torch.cat(parts, -1) if len(parts) > 1 else parts[0]

    def forward(self, x: Tensor) -> Tensor:
        return self.pick(self.net(x))


class TokenStates(Fields):
    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:  # type: ignore[override]
        return self.pick(self.net(input_ids=input_ids, attention_mask=attention_mask))


def photo(height: int = 224, width: int | None = None) -> Inputs:
    pixels = torch.tensor(load_sample_image("china.jpg")).permute(2, 0, 1)[None] / 64 - 2
    size = height, width or height
    return {"x": nn.functional.interpolate(pixels, size, mode="bilinear").contiguous()}


def noise(*shape: int) -> Inputs:
    return {"x": torch.randn(shape)}


def build(name: str, **settings: Any) -> nn.Module:
    """A class of transformers. Its default settings are those of the family's base checkpoint."""
    kind = getattr(transformers, name)
    return kind(kind.config_class(**settings))


def text(name: str, batch: int, tokens: int, **settings: Any) -> Recipe:
    """Every row but the first ends in padding."""
    lengths = torch.linspace(tokens, tokens * 3 // 4, batch).long()
    mask = (torch.arange(tokens) < lengths[:, None]).long()
    inputs = {"input_ids": torch.randint(1000, 30000, mask.shape), "attention_mask": mask}
    return TokenStates(build(name, **settings), "last_hidden_state"), inputs


def image(name: str, side: int = 224, num_labels: int = 1000, **settings: Any) -> Recipe:
    return Fields(build(name, num_labels=num_labels, **settings), "logits"), photo(side)


def classifier(name: str) -> Recipe:
    return torchvision.models.get_model(name), photo()


def deeplabv3() -> Recipe:
    net = torchvision.models.get_model("deeplabv3_mobilenet_v3_large", weights_backbone=None)
    return Fields(net, "out"), photo(520)


def detr() -> Recipe:
    backbone = transformers.ResNetConfig(out_features=["stage4"])
    net = build("DetrForObjectDetection", backbone_config=backbone, num_labels=91)
    return Fields(net, "logits", "pred_boxes"), photo(480, 640)


def diffusion() -> Recipe:
    return networks.DiffusionUNet(), noise(1, 3, 32, 32) | {"step": torch.tensor([20.0])}


def whisper() -> Recipe:
    return Fields(build("WhisperModel").encoder, "last_hidden_state"), noise(1, 80, 3000)


def wav2vec2() -> Recipe:
    return Fields(build("Wav2Vec2ForCTC"), "logits"), noise(1, 5 * 16000)


def lstm() -> Recipe:
    layers = nn.LSTM(300, 512, num_layers=2, bidirectional=True, batch_first=True)
    return networks.Tagger(layers, 32), noise(1, 128, 300)


def gru() -> Recipe:
    layers = nn.GRU(128, 256, num_layers=2, batch_first=True)
    return networks.Tagger(layers, 32), noise(8, 100, 128)


MINILM = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
recipe = functools.partial

RECIPES: dict[str, Callable[[], Recipe]] = {
    "resnet18": recipe(classifier, "resnet18"),
    "resnet50": recipe(classifier, "resnet50"),
    "resnext50": recipe(classifier, "resnext50_32x4d"),
    "regnet": recipe(classifier, "regnet_y_1_6gf"),
    "densenet121": recipe(classifier, "densenet121"),
    "mobilenetv2": recipe(image, "MobileNetV2ForImageClassification"),
    "mobilenetv3": recipe(classifier, "mobilenet_v3_large"),
    "efficientnet": recipe(classifier, "efficientnet_b0"),
    "shufflenet": recipe(classifier, "shufflenet_v2_x1_0"),
    "convnext": recipe(image, "ConvNextForImageClassification", layer_scale_init_value=0.5),
    "unet": lambda: (networks.UNet(), photo(256)),
    "diffusion": diffusion,
    "segformer": recipe(image, "SegformerForSemanticSegmentation", 512, num_labels=150),
    "deeplabv3": deeplabv3,
    "yolo": lambda: (networks.Detector(), photo(640)),
    "detr": detr,
    "vit": recipe(image, "ViTForImageClassification"),
    "swin": recipe(image, "SwinForImageClassification"),
    "minilm": recipe(text, "BertModel", 1, 32, **MINILM),
    "bert": recipe(text, "BertModel", 1, 384),
    "distilbert": recipe(text, "DistilBertModel", 16, 32),
    "mpnet": recipe(text, "MPNetModel", 1, 128),
    "modernbert": recipe(text, "ModernBertModel", 1, 256),
    "t5": recipe(text, "T5EncoderModel", 2, 512),
    "whisper": whisper,
    "wav2vec2": wav2vec2,
    "lstm": lstm,
    "gru": gru,
}
