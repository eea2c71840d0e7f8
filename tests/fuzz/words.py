"""A parser's own phrases make its dictionary, so a new phrase is tried with no change here."""

from __future__ import annotations

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def strings_in(*globs: str) -> list[bytes]:
    """The string literals in these C files, apart from formats."""
    text = b"".join(path.read_bytes() for glob in globs for path in sorted(ROOT.glob(glob)))
    tokens = re.findall(
        rb"""#include.*|/\*(?s:.*?)\*/|'(?:\\.|[^'])+'|"((?:\\.|[^"\\])*)\"""", text
    )
    found = (it.decode("unicode_escape").encode("latin-1") for it in tokens)
    return list(dict.fromkeys(it for it in found if len(it) > 1 and b"%" not in it))
