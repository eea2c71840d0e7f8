"""Renders the Markdown that the codes' pages use as plain text for a terminal."""

from __future__ import annotations

import re
import textwrap

WIDTH = 80
LABEL_WIDTH = 10


def wrap(text: str, first: str = "", width: int = WIDTH) -> list[str]:
    """Breaks only at spaces, so that a flag or a code can be copied."""
    return textwrap.wrap(
        text,
        width,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _link(match: re.Match[str]) -> str:
    text, target = match.groups()
    if target.startswith("../"):
        return f"{text} (docs/{target[3:].partition('#')[0]})"
    return f"{text} ({target})" if "://" in target else text


def _inline(text: str) -> str:
    text = re.sub(r"\[([^]]+)\]\(([^)]+)\)", _link, " ".join(text.split()))
    return re.sub(r"\*\*(.+?)\*\*", r"\1", text)


def _table(block: str) -> list[str]:
    head, _, *body = (
        [_inline(cell) for cell in line.strip().strip("|").split("|")]
        for line in block.splitlines()
    )
    widths = [max(map(len, column)) for column in zip(head, *body)]
    while sum(widths) + 2 * len(widths) > WIDTH:
        widths[widths.index(max(widths))] -= 1
    lines = []
    for row in (head, ["-" * width for width in widths], *body):
        # A cell's later lines are indented, or they would look like rows.
        cells = [
            textwrap.wrap(cell, width, subsequent_indent="  ", break_long_words=False)
            for cell, width in zip(row, widths)
        ]
        for i in range(max(map(len, cells))):
            parts = ("".join(cell[i : i + 1]).ljust(width) for cell, width in zip(cells, widths))
            lines.append(("  " + "  ".join(parts)).rstrip())
    return lines


def _list(block: str) -> list[str]:
    lines = []
    for marker, item in re.findall(r"^(-|\d+\.) (.*(?:\n .*)*)", block, re.MULTILINE):
        labelled = re.match(r"\*\*(.+?)\*\*(.*)", item, re.DOTALL)
        if labelled:
            lines += wrap(_inline(labelled[2]), f"{labelled[1]} ".ljust(LABEL_WIDTH))
        else:
            lines += wrap(_inline(item), f"  {marker} ")
    return lines


def _block(block: str) -> list[str]:
    if block.startswith("```"):
        return [f"    {line}".rstrip() for line in block.splitlines()[1:-1]]
    if block.startswith("#"):
        return [_inline(block.lstrip("#")).strip("`")]
    if block.startswith("|"):
        return _table(block)
    return _list(block) if re.match(r"(-|\d+\.) ", block) else wrap(_inline(block))


def _blocks(markdown: str) -> list[str]:
    return re.findall(r"^```.*\n(?:.*\n)*?```|^.+(?:\n(?!```).+)*", markdown, re.MULTILINE)


def render(markdown: str) -> str:
    return "\n".join("\n".join(_block(block)) + "\n" for block in _blocks(markdown))


def first_sentence(markdown: str) -> str:
    """Of the paragraph under the heading."""
    return re.split(r"(?<=\.) ", _inline(_blocks(markdown)[1]))[0]
