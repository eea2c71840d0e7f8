"""Environment blocks. The variables' names come from the source, so a new one is tried too."""

from __future__ import annotations

import re
from pathlib import Path

SOURCE = (Path(__file__).parents[2] / "shim/support/settings.c").read_bytes()
NAMES = [b"CUDNNGUARD_" + name + b"=" for name in re.findall(rb'PREFIX "(\w+)"', SOURCE)]
VALUES = [
    b" Calls\r\n",
    b"json",
    b"1",
    b"2.5",
    b"force:conv, rnn",
    b"cudnn*,-*Descriptor,cuda[!A-F]???",
    b"logs/%h-%r-%p-%%.log",
]


def small() -> dict[str, bytes]:
    others = [b"RANK=x", b"SLURM_PROCID=12 ", b"CUDNNGUARD_LOGFILE"]
    blocks = {
        f"block-{i}": b"\0".join([name + value for name in NAMES] + others)
        for i, value in enumerate(VALUES)
    }
    return {**blocks, "longest": b"CUDNNGUARD_LOG_FILE=" + b"%h" * 511}


def large() -> dict[str, bytes]:
    return {
        "long-values": b"\0".join(name + b" " * 100_000 + b"on:," * 10_000 for name in NAMES),
        "stars": b"CUDNNGUARD_FILTER=" + b",".join([b"*?" * 20 + b"*0"] * 23),
        "brackets": b"CUDNNGUARD_FILTER=" + b",".join([b"*[" * 60] * 8),
    }


def words() -> list[bytes]:
    return [*NAMES, *re.findall(rb'"(\w+)"', SOURCE), b"%p", b"%h", b"%r", b"%%", b"[!", b",-"]
