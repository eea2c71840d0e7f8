"""ELF files, archives, fatbins, cubins and PTX, of headers alone."""

from __future__ import annotations

import platform
import struct
from typing import NamedTuple

MACHINE = {"aarch64": 183, "ppc64le": 21}.get(platform.machine(), 62)
CUDA = 190
PROGBITS, SYMTAB, STRTAB, DYNAMIC, DYNSYM = 1, 2, 3, 6, 11
PTX = b"// made up\n/* by us */\n.version 8.4\n.target sm_90a\n.address_size 64\n"


class Section(NamedTuple):
    name: bytes
    kind: int
    data: bytes
    link: int = 0


def pad(data: bytes, unit: int) -> bytes:
    return data + b"\0" * (-len(data) % unit)


def elf(
    sections: list[Section], machine: int = MACHINE, abi: int = 0, flags: int = 0, spare: int = 0
) -> bytes:
    """The first section is also the interpreter's segment. `spare` segments are empty."""
    start = 64 + 56 * (2 + spare)
    names = b"".join(b"\0" + it.name for it in sections) + b"\0.shstrtab\0"
    body, table, name_at = bytearray(), bytearray(64), 1
    for it in [*sections, Section(b".shstrtab", STRTAB, names)]:
        place = start + len(body), len(it.data)
        table += struct.pack("<II16xQQI20x", name_at, it.kind, *place, it.link)
        body += pad(it.data, 8)
        name_at += len(it.name) + 1
    end, count = start + len(body), len(sections) + 2
    header = b"\x7fELF\2\1\1\0" + struct.pack("<B7xHHI8x", abi, 3, machine, 1)
    header += struct.pack("<QQI6H", 64, end, flags, 64, 56, 2 + spare, 64, count, count - 1)
    segments = bytes(56 * spare) + struct.pack("<I4xQ16xQ16x", 1, 0, end)
    segments += struct.pack("<I4xQ16xQ16x", 3, start, len(sections[0].data))
    return header + segments + body + table


def entry(kind: int, arch: int, flags: int = 0, image: bytes = b"", unpacked: int = 0) -> bytes:
    fields = kind, 64, len(image), 4, 8, arch, flags, unpacked
    return struct.pack("<H2xIQ8xHHI8xQ8xQ", *fields) + image


def container(*entries: bytes) -> bytes:
    body = b"".join(entries)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def archive(*members: tuple[bytes, bytes]) -> bytes:
    parts = (b"%-48s%-10d`\n" % (name, len(data)) + pad(data, 2) for name, data in members)
    return b"!<arch>\n" + b"".join(parts)


def symbol(name_at: int, address: int) -> bytes:
    return struct.pack("<I2xHQQ", name_at, 1, address, 4)


def dynamic(*entries: tuple[int, int]) -> bytes:
    return b"".join(struct.pack("<QQ", *it) for it in entries)


def library(soname: bytes, version: int, code: bytes) -> bytes:
    strings = b"\0cudnn_graph_version\0libc.so.6\0" + soname + b"\0"
    symbols = bytes(24) + symbol(1, 64 + 2 * 56 + 8)
    return elf(
        [
            Section(b".interp", PROGBITS, b"/ld.so\0"),
            Section(b".rodata", PROGBITS, struct.pack("<I", version) + b"cudnn_version_7_6_5\0"),
            Section(b".dynstr", STRTAB, strings),
            Section(b".dynsym", DYNSYM, symbols, link=3),
            Section(b".symtab", SYMTAB, symbols, link=3),
            Section(b".dynamic", DYNAMIC, dynamic((1, 21), (14, 31), (29, 21), (0, 0)), link=3),
            Section(b".nv_fatbin", PROGBITS, code),
        ]
    )


def small() -> dict[str, bytes]:
    usual = container(entry(2, 80, image=b".shstrtab.text.k"), entry(1, 80))
    code = (
        usual + bytes(8) + container(entry(2, 90, 0x100000, unpacked=2000), entry(1, 100, 1 << 21))
    )
    code += container(entry(2, 52, image=b".shstrtab")) + container(entry(8, 90))
    unlinked = elf([Section(b"__nv_relfatbin", PROGBITS, usual)])
    attributes = [Section(b".nv.compat", PROGBITS, b"\4\1\4\0....\2\x09\1\0")]
    return {
        "cudnn-9": library(b"libcudnn.so.9", 0x090A02, code),
        "cudnn-7": library(b"libcudnn.so.7", 0, usual),
        "fatbin": code,
        "varied-fatbin": b"".join(container(entry(2, 20 + i)) for i in range(50)),
        "old-cubin": elf(attributes, CUDA, abi=7, flags=0x800 | 90),
        "cubin": elf(attributes, CUDA, abi=8, flags=100 << 8),
        "archive": archive((b"/", struct.pack(">II", 1, 8)), (b"a.o/", unlinked), (b"b/", usual)),
        "ptx": PTX,
        "zip": b"PK\3\4",
    }


def large() -> dict[str, bytes]:
    count = 200_000
    strings = Section(b".dynstr", STRTAB, b"\0cudnn_graph_version\0")
    needs = Section(b".dynamic", DYNAMIC, dynamic((1, 1)) * count, link=1)
    versions = Section(b".dynsym", DYNSYM, symbol(1, 1 << 60) * 50_000, link=1)
    return {
        "needs": elf([strings, needs]),
        "segments": elf([strings, versions], spare=65_000),
        "long-names": elf(
            [Section(b".dynstr", STRTAB, b"\0cudnn" + b"_" * 10**7 + b"\0"), versions]
        ),
        "modules": container() * 1_000_001,
        "entries": container(*(entry(2, 20 + i) for i in range(100_000))),
        "members": archive(*[(b"a.o/", container())] * 100_000),
        "comments": b"/*" * 100_000,
    }


def words() -> list[bytes]:
    text = b""".nv_fatbin __nv_relfatbin .nv.compat .rodata .shstrtab .text. .nv.global .nv.constant
        cudnn_ _version cudnn_version_7_ .so. .version .target sm_ // /* */ !<arch> !<thin> `"""
    return [*text.split(), b"\x7fELF", container(), container(entry(2, 86)), entry(1, 86)]
