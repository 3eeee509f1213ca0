"""Compares the `classify` example with torchvision: its input, and its logits from that input.

cargo run --release --example classify -- --dump target/classify.json
python scripts/check_classify.py target/classify.json
"""

import argparse
import json
from pathlib import Path

import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file
from torchvision import transforms
from torchvision.models import resnet18

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
LEVELS_LIMIT, LOGIT_LIMIT = 2, 1e-3
# The model's configuration asks for a bicubic resize, and the middle 95%.
TRANSFORM = transforms.Compose(
    [
        transforms.Resize(int(224 / 0.95), transforms.InterpolationMode.BICUBIC),
        transforms.CenterCrop(224),
        transforms.ToTensor(),
        transforms.Normalize(MEAN, STD),
    ]
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=Path)
    args = parser.parse_args()

    dump = json.loads(args.dump.read_text())
    model = resnet18().eval()
    model.load_state_dict(load_file(dump["weights"]))
    inputs = torch.tensor(dump["input"]).view(-1, 3, 224, 224)
    with torch.no_grad():
        errors = (model(inputs) - torch.tensor(dump["logits"]).view(len(inputs), -1)).abs()

    passed = True
    for path, x, error in zip(dump["photos"], inputs, errors, strict=True):
        want = TRANSFORM(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
        levels = ((x - want) * torch.tensor(STD).view(3, 1, 1) * 255).abs()
        print(
            f"{Path(path).name}: the input differs by {levels.max():.2f}/255 at most and"
            f" {levels.mean():.2f}/255 on average, and a logit by {error.max():.1e}"
        )
        passed &= bool(levels.max() <= LEVELS_LIMIT and error.max() <= LOGIT_LIMIT)
    if not passed:
        raise SystemExit(f"the limits are {LEVELS_LIMIT}/255 and {LOGIT_LIMIT}")


if __name__ == "__main__":
    main()
