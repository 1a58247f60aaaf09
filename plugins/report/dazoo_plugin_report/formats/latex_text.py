"""Text that LaTeX prints as it is."""

import re
from collections.abc import Iterator

from dazoo_plugin_report.blocks import NEGATIVE_MARK, NOTHING, ORACLE_MARK, OVERLAP_MARK

_REPLACEMENTS = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # these would be read as part of the \\ or the rule before them
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
        "→": r"$\rightarrow$",
        "\N{MINUS SIGN}": "$-$",
        NOTHING: "--",
        ORACLE_MARK: r"$^\dagger$",
        OVERLAP_MARK: r"$^\ddagger$",
        NEGATIVE_MARK: r"$\downarrow$",
    }
)


def escaped(text: str) -> str:
    """The text, on one line."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return "{}".join(part.translate(_REPLACEMENTS) for part in re.split(r"(?<=[-',])(?=[-',])", text))  # no ligatures


def stand_ins(text: str) -> Iterator[str]:
    """pdfLaTeX stops at a character that it has no glyph for. These lines make it print the code point."""
    for character in sorted({character for character in text if not character.isascii()}):
        macro = rf"u8:\detokenize{{{character}}}\endcsname"
        definition = rf"\expandafter\gdef\csname {macro}{{{{[U+{ord(character):04X}]}}}}"
        yield rf"\ifdefined\pdftexversion\ifcsname {macro}\else{definition}\fi\fi"
