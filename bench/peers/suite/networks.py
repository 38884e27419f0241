"""The suite's networks that neither transformers nor torchvision has."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def conv_norm(
    inputs: int, outputs: int, size: int, stride: int = 1, activation: type[nn.Module] = nn.SiLU
) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), activation())


class UNet(nn.Module):
    """The classic U-Net, padded and with batch norm, from 32 channels to 512."""

    def __init__(self) -> None:
        super().__init__()

        def twice(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(
                conv_norm(inputs, outputs, 3, activation=nn.ReLU),
                conv_norm(outputs, outputs, 3, activation=nn.ReLU),
            )

        widths = (32, 64, 128, 256)
        self.down = nn.ModuleList(twice(a, b) for a, b in pairwise((3, *widths)))
        self.bottom = twice(256, 512)
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in widths[::-1])
        self.up = nn.ModuleList(twice(2 * w, w) for w in widths[::-1])
        self.head = nn.Conv2d(32, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.down:
            skips.append(down(x))
            x = F.max_pool2d(skips[-1], 2)
        x = self.bottom(x)
        for enlarge, up in zip(self.enlarge, self.up, strict=True):
            x = up(torch.cat([enlarge(x), skips.pop()], 1))
        return self.head(x)


def norm_conv(inputs: int, outputs: int) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, 3, padding=1)
    return nn.Sequential(nn.GroupNorm(32, inputs), nn.SiLU(), conv)


class PixelAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(32, width)
        self.qkv = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.out = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        pixels = self.norm(x).flatten(2).transpose(1, 2)
        mixed = F.scaled_dot_product_attention(*(part(pixels).unsqueeze(1) for part in self.qkv))
        return x + self.out(mixed.squeeze(1)).transpose(1, 2).reshape(x.shape)


class TimedBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, attend: bool) -> None:
        super().__init__()
        self.first, self.second = norm_conv(inputs, outputs), norm_conv(outputs, outputs)
        self.time = nn.Linear(512, outputs)
        self.skip = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)
        self.attention = PixelAttention(outputs) if attend else nn.Identity()

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        h = self.first(x) + self.time(F.silu(time))[:, :, None, None]
        return self.attention(self.skip(x) + self.second(h))


class DiffusionUNet(nn.Module):
    """One denoising step of DDPM's network for CIFAR-10."""

    def __init__(self) -> None:
        super().__init__()
        self.time = nn.Sequential(nn.Linear(128, 512), nn.SiLU(), nn.Linear(512, 512))
        self.stem = nn.Conv2d(3, 128, 3, padding=1)
        self.down, self.up = nn.ModuleList(), nn.ModuleList()
        levels, skips = list(enumerate((128, 256, 256, 256))), [128]
        for level, width in levels:
            if level > 0:
                self.down.append(nn.Conv2d(skips[-1], skips[-1], 3, 2, 1))
                skips.append(skips[-1])
            for _ in range(2):
                self.down.append(TimedBlock(skips[-1], width, attend=level == 1))
                skips.append(width)
        self.middle = nn.ModuleList(TimedBlock(256, 256, attend) for attend in (True, False))
        last = 256
        for level, width in reversed(levels):
            for _ in range(3):
                self.up.append(TimedBlock(last + skips.pop(), width, attend=level == 1))
                last = width
            if level > 0:
                conv = nn.Conv2d(width, width, 3, padding=1)
                self.up.append(nn.Sequential(nn.Upsample(scale_factor=2), conv))
        self.head = norm_conv(128, 3)

    def forward(self, x: Tensor, step: Tensor) -> Tensor:
        angles = step[:, None] * torch.exp(torch.arange(64.0) * (-math.log(10000) / 63))
        time = self.time(torch.cat([angles.sin(), angles.cos()], 1))
        skips = [x := self.stem(x)]
        for layer in self.down:
            skips.append(x := layer(x, time) if isinstance(layer, TimedBlock) else layer(x))
        for layer in self.middle:
            x = layer(x, time)
        for layer in self.up:
            timed = isinstance(layer, TimedBlock)
            x = layer(torch.cat([x, skips.pop()], 1), time) if timed else layer(x)
        return self.head(x)


class CrossStage(nn.Module):
    """Splits the channels, sends half through a chain of blocks, and joins every step."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, residual: bool = False) -> None:
        super().__init__()
        half, self.residual = outputs // 2, residual
        self.first = conv_norm(inputs, outputs, 1)
        self.blocks = nn.ModuleList(
            nn.Sequential(conv_norm(half, half, 3), conv_norm(half, half, 3)) for _ in range(depth)
        )
        self.last = conv_norm((2 + depth) * half, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.first(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]) if self.residual else block(parts[-1]))
        return self.last(torch.cat(parts, 1))


class PoolPyramid(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.last = conv_norm(width, width // 2, 1), conv_norm(2 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.first(x)]
        for _ in range(3):
            parts.append(F.max_pool2d(parts[-1], 5, 1, 2))
        return self.last(torch.cat(parts, 1))


class Detector(nn.Module):
    """A detector of YOLOv8n's shape. Each cell gets 4 distances to a box's sides, and 80 scores."""

    def __init__(self) -> None:
        super().__init__()

        def stage(width: int, depth: int) -> nn.Module:
            halve = conv_norm(width // 2, width, 3, 2)
            return nn.Sequential(halve, CrossStage(width, width, depth, residual=True))

        def heads(hidden: int) -> nn.ModuleList:
            return nn.ModuleList(
                nn.Sequential(
                    conv_norm(width, hidden, 3),
                    conv_norm(hidden, hidden, 3),
                    nn.Conv2d(hidden, hidden, 1),
                )
                for width in (64, 128, 256)
            )

        self.fine = nn.Sequential(conv_norm(3, 16, 3, 2), stage(32, 1), stage(64, 2))
        self.medium = stage(128, 2)
        self.coarse = nn.Sequential(stage(256, 1), PoolPyramid(256))
        self.up = nn.ModuleList([CrossStage(384, 128), CrossStage(192, 64)])
        self.halve = nn.ModuleList(conv_norm(width, width, 3, 2) for width in (64, 128))
        self.down = nn.ModuleList([CrossStage(192, 128), CrossStage(384, 256)])
        self.boxes, self.classes = heads(64), heads(80)
        self.expectation = nn.Conv2d(16, 1, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        fine = self.fine(x)
        medium = self.medium(fine)
        coarse = self.coarse(medium)
        medium = self.up[0](torch.cat([F.interpolate(coarse, scale_factor=2), medium], 1))
        fine = self.up[1](torch.cat([F.interpolate(medium, scale_factor=2), fine], 1))
        medium = self.down[0](torch.cat([self.halve[0](fine), medium], 1))
        coarse = self.down[1](torch.cat([self.halve[1](medium), coarse], 1))
        levels = zip((fine, medium, coarse), self.boxes, self.classes, strict=True)
        cells = [torch.cat([box(x), scores(x)], 1).flatten(2) for x, box, scores in levels]
        bins, scores = torch.cat(cells, 2).split([64, 80], 1)
        sides = self.expectation(bins.reshape(1, 4, 16, -1).transpose(1, 2).softmax(1))
        return torch.cat([sides.squeeze(1), scores.sigmoid()], 1)


class Tagger(nn.Module):
    """Scores for each step of a sequence, from recurrent layers."""

    def __init__(self, layers: nn.LSTM | nn.GRU, classes: int) -> None:
        super().__init__()
        self.layers = layers
        self.head = nn.Linear(layers.hidden_size * (1 + layers.bidirectional), classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.layers(x)[0])
