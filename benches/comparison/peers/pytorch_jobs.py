"""The whole jobs of `benches/ops/jobs/`, in PyTorch and torchvision."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torchvision.transforms.v2 import functional as vision

from ..settings import Settings
from . import arrays, timing
from .case import Job

# It returns its result, and then any gradients.
Step = Callable[[], list[Any]]
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def leaf(shape: list[int], scale: float, device: str) -> Any:
    i = torch.arange(math.prod(shape))
    values = ((i * i // 3 + 7 * i) % 113).float() / 56 * scale - scale
    return values.view(shape).to(device).requires_grad_()


def finish(y: Any, leaves: list[Any]) -> list[Any]:
    """All leaves get their gradients, and the first one's is returned."""
    return [y, torch.autograd.grad(y.square().sum() / 2, leaves)[0]]


def imagenet_loader(device: str) -> Step:
    def photo(index: int) -> tuple[Any, list[int], bool]:
        height, width = [(375, 500), (500, 375), (333, 500), (480, 640)][index % 4]
        i = torch.arange(height * width * 3)
        pixels = ((i * i // 3 + 7 * i + index) % 251).byte().view(height, width, 3)
        rows, columns = (n * (45 + index * s % 56) // 100 for n, s in [(height, 37), (width, 41)])
        top, left = (height - rows) * (index % 5) // 4, (width - columns) * (index % 3) // 2
        return pixels.permute(2, 0, 1), [top, left, rows, columns], index % 7 < 3

    def transformed(pixels: Any, crop: list[int], mirror: bool) -> Any:
        """On uint8 with the channels last, which is torchvision's fast path on a CPU."""
        x = vision.resized_crop(pixels, *crop, [224, 224])
        x = vision.horizontal_flip(x) if mirror else x
        return vision.normalize(vision.to_dtype(x, scale=True), MEAN, STD, inplace=True)

    photos = [photo(index) for index in range(64)]
    return lambda: [torch.stack([transformed(*each) for each in photos]).to(device)]


def swin_block(device: str) -> Step:
    x, gain = leaf([8, 56, 56, 96], 1, device), leaf([96], 1, device)
    weights = [leaf(shape, 0.1, device) for shape in [[96, 288], [96, 96], [96, 384], [384, 96]]]
    qkv, out, up, down = weights

    def step() -> list[Any]:
        shifted = F.layer_norm(x, [96], gain).roll((-3, -3), (1, 2))
        windows = shifted.view(8, 8, 7, 8, 7, 96).transpose(2, 3).reshape(512, 49, 96)
        q, k, v = (windows @ qkv).view(512, 49, 3, 3, 32).permute(2, 0, 3, 1, 4)
        attended = ((q * 32**-0.5) @ k.transpose(2, 3)).softmax(3) @ v
        windows = attended.transpose(1, 2).reshape(512, 49, 96) @ out
        maps = windows.view(8, 8, 8, 7, 7, 96).transpose(2, 3).reshape(8, 56, 56, 96)
        y = x + maps.roll((3, 3), (1, 2))
        return finish(y + F.gelu(F.layer_norm(y, [96], gain) @ up) @ down, [x, gain, *weights])

    return step


def unet_decoder(device: str) -> Step:
    x, skip = leaf([4, 32, 64, 64], 1, device), leaf([4, 32, 128, 128], 1, device)
    weights = [leaf([32, channels, 3, 3], 0.05, device) for channels in (64, 32)]

    def step() -> list[Any]:
        y = torch.cat([F.interpolate(x, [128, 128], mode="bilinear"), skip], 1)
        y = F.gelu(F.conv2d(F.pad(y, [1] * 4, "reflect"), weights[0]))
        return finish(F.conv2d(F.pad(y, [1] * 4, "reflect"), weights[1]), [x, skip, *weights])

    return step


def vocoder(device: str) -> Step:
    x, window = leaf([32, 24576], 1, device), leaf([1024], 1, device).detach()
    down, up = (leaf(shape, 0.05, device) for shape in [[1024, 128], [128, 1024]])

    def step() -> list[Any]:
        frames = F.pad(x, [512, 512], "reflect").unfold(1, 1024, 256)
        frames = (F.gelu((frames * window) @ down) @ up) * window
        # The overlap-add of `torch.istft`.
        y = torch.ops.aten.unfold_backward(frames, [32, 25600], 1, 1024, 256)
        return finish(y[:, 512:-512], [x, down, up])

    return step


JOBS = {"imagenet-loader": imagenet_loader, "swin-block": swin_block}
JOBS |= {"unet-decoder": unet_decoder, "vocoder": vocoder}


def median_us(name: str, settings: Settings, ours: Path, tolerance: float) -> float:
    """Checks the job's values against ours, and times it."""
    step = JOBS[name](settings.torch_device)
    for got, want in zip(step(), arrays.read_dump(ours), strict=True):
        expected = torch.from_numpy(want)
        torch.testing.assert_close(got.cpu(), expected, rtol=tolerance, atol=tolerance)
    sync = torch.cuda.synchronize if settings.torch_device == "cuda" else None
    time = timing.median_us(Job(step, list, sync), settings, 1, math.inf)
    timing.wait_until_idle()
    return time
