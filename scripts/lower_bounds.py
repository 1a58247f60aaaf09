"""Prints pip constraints that hold each dependency at the highest lower bound that any distribution gives it."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def main() -> None:
    bounds: dict[str, list[int]] = {}
    for path in (ROOT / "pyproject.toml", *ROOT.glob("plugins/*/pyproject.toml")):
        for text in tomllib.loads(path.read_text("utf-8"))["project"]["dependencies"]:
            if found := re.match(r"(?!dazoo)([\w.-]+)(?:\[.*\])?>=([\d.]+)", text):
                bounds[found[1]] = max(bounds.get(found[1], []), [int(part) for part in found[2].split(".")])
    for name, version in sorted(bounds.items()):
        print(f"{name}=={'.'.join(map(str, version))}")


if __name__ == "__main__":
    main()
