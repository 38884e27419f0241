"""Exports many architectures, small and with random weights, for `make test-zoo`.

Usage: export_zoo.py FOLDER [NAME...]

Each is saved as exported (NAME.pt2), decomposed (NAME-decomposed.pt2) and from strict export
(NAME-strict.pt2). A form that PyTorch itself cannot make is listed in FOLDER/unexported.txt.
The timm and torchvision architectures are left out, and listed too, where those are not installed.
"""

import functools
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from scripts.export.cases import Call, call, export, save, save_cases
from scripts.fixtures.exported import lambda_module

# A module and its calls. The first call is the example for export.
Recipe = tuple[nn.Module, list[Call]]
ZOO: dict[str, Callable[[], Recipe]] = {}

BATCHES_AND_LENGTHS = ((2, 12), (1, 7), (3, 19))
TRANSFORMER = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 48,
}
TEXT = TRANSFORMER | {"vocab_size": 99, "pad_token_id": 0, "use_cache": False}
DECODER = TEXT | {"num_key_value_heads": 2, "head_dim": 8}
SEQ2SEQ = {
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 48,
    "decoder_ffn_dim": 48,
    "use_cache": False,
}
IMAGE = TRANSFORMER | {"image_size": 32, "patch_size": 8}
AUDIO = TRANSFORMER | {
    "conv_dim": (8, 8),
    "conv_stride": (5, 2),
    "conv_kernel": (10, 3),
    "num_conv_pos_embeddings": 8,
    "num_conv_pos_embedding_groups": 2,
}


def tokens(batch: int, length: int) -> Call:
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[1:, -3:] = 0
    return call(input_ids=torch.randint(3, 99, (batch, length)), attention_mask=mask)


def token_pairs(batch: int, length: int) -> Call:
    answer = torch.randint(3, 99, (batch, length // 2))
    return call(**tokens(batch, length).kwargs, decoder_input_ids=answer)


def pixels(batch: int, _: int, side: int = 32) -> Call:
    return call(torch.randn(batch, 3, side, side))


def samples(batch: int, length: int) -> Call:
    return call(torch.randn(batch, 40 * length))


def sequences(batch: int, length: int) -> Call:
    return call(torch.randn(batch, length, 8))


def captioned(batch: int, length: int) -> Call:
    return call(**tokens(batch, length).kwargs, pixel_values=torch.randn(batch, 3, 32, 32))


def add(name: str, make: Callable[[], nn.Module], inputs: Callable[[int, int], Call]) -> None:
    ZOO[name] = lambda: (make(), [inputs(*sizes) for sizes in BATCHES_AND_LENGTHS])


def add_transformer(
    kind: str, inputs: Callable[[int, int], Call], head: str = "AutoModel", /, **config: Any
) -> None:
    def make() -> Any:
        settings = transformers.AutoConfig.for_model(kind, **config)
        return getattr(transformers, head).from_config(settings)

    add(kind, make, inputs)


def add_transformers() -> None:
    for kind in ("albert", "roberta", "electra", "deberta-v2", "mpnet", "roformer", "convbert"):
        add_transformer(kind, tokens, **TEXT, embedding_size=32)
    add_transformer("modernbert", tokens, "AutoModelForMaskedLM", **TEXT, local_attention=8)
    for kind in ("llama", "qwen3", "gemma2", "phi"):
        add_transformer(kind, tokens, "AutoModelForCausalLM", **DECODER)
    add_transformer("mistral", tokens, "AutoModelForCausalLM", **DECODER, sliding_window=5)
    # By default the experts run in an operator that is written in Python.
    experts = {"num_local_experts": 4, "experts_implementation": "batched_mm"}
    add_transformer("mixtral", tokens, "AutoModelForCausalLM", **DECODER | experts)
    for kind in ("gpt_neox", "opt", "bloom", "falcon"):
        add_transformer(kind, tokens, "AutoModelForCausalLM", **TEXT)
    add_transformer("mamba", lambda batch, _: tokens(batch, 6), **TEXT, state_size=4)
    add_transformer("bart", token_pairs, **SEQ2SEQ, vocab_size=99)
    add_transformer("t5", token_pairs, **TEXT, d_ff=48, d_kv=8)
    for kind in ("deit", "beit", "dinov2"):
        add_transformer(kind, pixels, **IMAGE)
    add_transformer(
        "swin", pixels, image_size=32, embed_dim=8, depths=[2, 2], num_heads=[2, 2], window_size=2
    )
    add_transformer("convnext", pixels, hidden_sizes=[8, 8, 16, 16], depths=[1, 1, 1, 1])
    add_transformer("mobilenet_v2", pixels, depth_multiplier=0.25, initializer_range=0.3)
    add_transformer(
        "segformer",
        functools.partial(pixels, side=64),
        "AutoModelForSemanticSegmentation",
        hidden_sizes=[8, 8, 20, 16],
        depths=[1, 1, 1, 1],
    )
    detector = "AutoModelForObjectDetection"
    add_transformer("yolos", pixels, detector, **IMAGE | {"image_size": [48, 48]})
    backbone = transformers.AutoConfig.for_model(
        "resnet", embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], out_features=["stage2"]
    )
    add_transformer("detr", pixels, detector, **SEQ2SEQ, backbone_config=backbone, num_queries=5)
    add_transformer("clip", captioned, text_config=TEXT | {"eos_token_id": 2}, vision_config=IMAGE)
    for kind in ("hubert", "wavlm"):
        add_transformer(kind, samples, **AUDIO)


def add_vision_libraries() -> None:
    def from_timm(name: str, **options: Any) -> Any:
        return importlib.import_module("timm").create_model(name, num_classes=5, **options)

    def from_torchvision(name: str, **options: Any) -> Any:
        return importlib.import_module("torchvision").models.get_model(name, **options)

    large = functools.partial(pixels, side=64)
    for name in (
        "test_efficientnet",
        "test_nfnet",
        "test_byobnet",
        "ghostnet_050",
        "mobilevit_xxs",
    ):
        add(f"timm_{name}", functools.partial(from_timm, name), large)
    for name in ("mixer_s16_224", "xcit_nano_12_p16_224", "eva02_tiny_patch14_224"):
        add(f"timm_{name}", functools.partial(from_timm, name, img_size=64), large)
    for name in ("shufflenet_v2_x0_5", "squeezenet1_1"):
        add(name, functools.partial(from_torchvision, name), large)
    name = "lraspp_mobilenet_v3_large"
    add(name, functools.partial(from_torchvision, name, weights_backbone=None), large)


def recommender() -> nn.Module:
    """Bags of sparse features, crossed with dense ones by dot products, as in DLRM."""

    def forward(self: Any, dense: Tensor, ids: Tensor) -> Any:
        features = torch.stack([self.bottom(dense), self.sums(ids), self.means(ids)], dim=1)
        row, column = torch.triu_indices(3, 3, offset=1)
        return self.top(features.bmm(features.transpose(1, 2))[:, row, column]).sigmoid()

    return lambda_module(
        forward,
        bottom=nn.Sequential(nn.Linear(5, 8), nn.BatchNorm1d(8), nn.PReLU()),
        sums=nn.EmbeddingBag(99, 8, mode="sum"),
        means=nn.EmbeddingBag(99, 8, padding_idx=3),
        top=nn.Linear(3, 1),
    )


def graph_network() -> nn.Module:
    def forward(self: Any, nodes: Tensor, edges: Tensor) -> Tensor:
        messages = self.layer(nodes)[edges[:, 0]]
        targets = edges[:, 1:].expand_as(messages)
        largest = torch.zeros_like(nodes).scatter_reduce(0, targets, messages, "amax")
        return largest.index_add(0, edges[:, 1], messages).topk(3).values

    return lambda_module(forward, layer=nn.Linear(8, 8))


def spectrogram() -> nn.Module:
    def forward(self: Any, audio: Tensor) -> Any:
        spectrum = torch.stft(audio, 32, window=self.window, return_complex=True)
        return self.layer(spectrum.abs().log1p())

    return lambda_module(forward, window=torch.hann_window(32), layer=nn.Conv1d(17, 4, 3))


def spatial_transformer() -> nn.Module:
    def forward(self: Any, image: Tensor) -> Any:
        theta = self.locate(image.mean((2, 3))).view(-1, 2, 3)
        grid = nn.functional.affine_grid(theta, list(image.shape), align_corners=False)
        return self.decode(nn.functional.grid_sample(image, grid, align_corners=False))

    decode = nn.Sequential(
        nn.ReflectionPad2d(1),
        nn.utils.parametrizations.weight_norm(nn.Conv2d(3, 8, 3, stride=2)),
        nn.InstanceNorm2d(8),
        nn.ConvTranspose2d(8, 8, 2, stride=2),
        nn.GroupNorm(2, 8),
        nn.PixelShuffle(2),
    )
    return lambda_module(forward, locate=nn.Linear(3, 6), decode=decode)


def add_plain_modules() -> None:
    def fixed_length(batch: int, _: int) -> Call:
        return sequences(batch, 5)

    add("lstm", lambda: nn.LSTM(8, 6, 2, batch_first=True, bidirectional=True), fixed_length)
    add("gru", lambda: nn.GRU(8, 6, 2, batch_first=True), fixed_length)
    add("rnn", lambda: nn.RNN(8, 6, batch_first=True), fixed_length)
    add("lstm_cell", lambda: nn.LSTMCell(8, 6), lambda batch, _: call(torch.randn(batch, 8)))
    add(
        "transformer",
        lambda: nn.Transformer(8, 2, 1, 1, 16, batch_first=True),
        lambda batch, length: call(
            torch.randn(batch, length, 8), torch.randn(batch, length - 2, 8)
        ),
    )
    add(
        "video",
        lambda: nn.Sequential(nn.Conv3d(3, 4, 3), nn.BatchNorm3d(4), nn.AdaptiveMaxPool3d(2)),
        lambda batch, _: call(torch.randn(batch, 3, 6, 8, 8)),
    )
    add(
        "recommender",
        recommender,
        lambda batch, length: call(torch.randn(batch, 5), torch.randint(99, (batch, length))),
    )
    add(
        "graph_network",
        graph_network,
        lambda count, length: call(torch.randn(length, 8), torch.randint(length, (9 * count, 2))),
    )
    add("spectrogram", spectrogram, samples)
    add("spatial_transformer", spatial_transformer, pixels)


def varying_sizes(module: nn.Module, calls: list[Call]) -> Any:
    """Marks as dynamic each size that differs between the first call and the last."""
    shapes = torch.export.ShapesCollection()
    first, last = ([*each.args, *each.kwargs.values()] for each in (calls[0], calls[-1]))
    for a, b in zip(first, last, strict=True):
        shapes[a] = {d: torch.export.Dim.DYNAMIC for d in range(a.ndim) if a.size(d) != b.size(d)}
    return shapes.dynamic_shapes(module, calls[0].args, calls[0].kwargs)


def save_form(folder: Path, name: str, form: str) -> None:
    torch.manual_seed(0)
    module, calls = ZOO[name]()
    strict = form == "-strict" or name == "mamba"  # non-strict export fixes Mamba's batch size
    program = export(module.eval(), calls[0], varying_sizes(module, calls), strict)
    path = folder / f"{name}{form}.pt2"
    save_cases(path, module, calls)
    save(path, program.run_decompositions() if form == "-decomposed" else program)


def main() -> None:
    add_transformers()
    add_vision_libraries()
    add_plain_modules()
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "unexported.txt").open("w", buffering=1) as unexported:
        for form in ("", "-decomposed", "-strict"):
            for name in sys.argv[2:] or ZOO:
                try:
                    save_form(folder, name, form)
                except Exception as error:  # export fails in too many ways to name
                    print(f"{name}{form}: {error!r:.300}", file=unexported)


if __name__ == "__main__":
    main()
