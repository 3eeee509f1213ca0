"""Compares the features of the `dinov2` example with those of Transformers, from the same input.

cargo run --release --example dinov2 -- --dump target/square.json
cargo run --release --example dinov2 -- --dump target/wide.json --height 182 --width 322
python scripts/check_dinov2.py target/square.json target/wide.json
"""

import argparse
import json
from pathlib import Path

import torch
from transformers import Dinov2Model

LIMIT = 2e-3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dumps", type=Path, nargs="+")
    args = parser.parse_args()

    model = Dinov2Model.from_pretrained("facebook/dinov2-small").eval()
    passed = True
    for path in args.dumps:
        dump = json.loads(path.read_text())
        height, width = dump["size"]
        inputs = torch.tensor(dump["input"]).view(-1, 3, height, width)
        with torch.no_grad():
            want = model(inputs).last_hidden_state
        parts = [torch.tensor(dump[key]) for key in ("class", "patches")]
        got = torch.cat([part.view(len(inputs), -1, want.shape[-1]) for part in parts], 1)
        error = (got - want).abs().max()
        print(
            f"{height} by {width}: a feature differs by {error:.1e} at most,"
            f" and the largest is {want.abs().max():.1f}"
        )
        passed &= bool(error <= LIMIT)
    if not passed:
        raise SystemExit(f"the limit is {LIMIT}")


if __name__ == "__main__":
    main()
