"""Numbers the described libraries, functions and enums, as the generated C refers to them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from . import description
from .description import Export, Library, Major
from .roles import Roles


@dataclass(frozen=True)
class Family:
    """One major version of one library."""

    index: int
    library: Library
    number: int
    major: Major


@dataclass(frozen=True)
class Entry:
    """One wrapper."""

    index: int
    family: Family
    export: Export

    @property
    def name(self) -> str:
        return self.export.function.name


class Catalog:
    def __init__(self, folder: Path = description.FOLDER) -> None:
        self.roles = Roles(folder / "roles.txt")
        self.libraries = [description.load(name, folder) for name in description.LIBRARIES]
        self.families: list[Family] = []
        self.entries: list[Entry] = []  # By family, then by name, for binary search.
        for library in self.libraries:
            for number, major in sorted(library.majors.items()):
                family = Family(len(self.families), library, number, major)
                self.families.append(family)
                for name in sorted(major.exports):
                    self.entries.append(Entry(len(self.entries), family, major.exports[name]))
        self.enums = sorted({name for family in self.families for name in family.major.enums})
