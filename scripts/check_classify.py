"""Compares the `classify` example's logits with PyTorch's, from the same decoded pixels.

cargo run --release --example classify -- --dump target/classify/dump.json
python scripts/check_classify.py target/classify/dump.json target/classify/model.safetensors
"""

import argparse
import json
from pathlib import Path

import torch
from safetensors.torch import load_file
from torchvision.models import resnet18
from torchvision.transforms.functional import normalize

LIMIT = 1e-3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=Path)
    parser.add_argument("weights", type=Path)
    args = parser.parse_args()

    dump = json.loads(args.dump.read_text())
    model = resnet18().eval()
    model.load_state_dict(load_file(args.weights))
    x = torch.tensor(dump["pixels"]).view(1, 224, 224, 3).permute(0, 3, 1, 2) / 65535
    with torch.no_grad():
        logits = model(normalize(x, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
    difference = float((logits - torch.tensor(dump["logits"])).abs().max())
    print(f"largest difference in a logit: {difference:.1e}")
    if not difference <= LIMIT:
        raise SystemExit(f"that is more than {LIMIT}")


if __name__ == "__main__":
    main()
