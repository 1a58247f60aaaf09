"""The size of a network's input: one side for a square, or a height and a width."""

import re
from typing import Any

Size = int | tuple[int, int]
_SMALLEST, _LARGEST = 8, 4096


def height_width(size: Size) -> tuple[int, int]:
    """Both sides of a size, the height first: `height_width(224) == (224, 224)`."""
    return (size, size) if isinstance(size, int) else (size[0], size[1])


def size_text(size: Size) -> str:
    """A size as it is typed, such as `224` or `256x128`."""
    return str(size) if isinstance(size, int) else f"{size[0]}x{size[1]}"


def parse_size(value: Any) -> Size:
    """A size from a number, a pair or text such as `256x128`. A square always becomes one number."""
    parts = value if isinstance(value, list | tuple) else re.split("[x\N{MULTIPLICATION SIGN}]", str(value).lower())
    sides = [int(part) if str(part).strip().isdecimal() else 0 for part in parts]
    if len(sides) not in (1, 2) or not all(_SMALLEST <= side <= _LARGEST for side in sides):
        raise ValueError(f"give one side or HEIGHTxWIDTH, such as 224 or 256x128, from {_SMALLEST} to {_LARGEST}")
    return sides[0] if sides[0] == sides[-1] else (sides[0], sides[1])
