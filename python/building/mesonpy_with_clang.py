"""meson-python, for a user who may have no clang and no root: Zig's wheel holds a clang."""

from __future__ import annotations

import shutil

import mesonpy
from mesonpy import build_sdist, build_wheel

__all__ = [
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
]


def get_requires_for_build_wheel(config_settings: dict[str, object] | None = None) -> list[str]:
    needed: list[str] = mesonpy.get_requires_for_build_wheel(config_settings)
    declined = "-Dclang=disabled" in str((config_settings or {}).get("setup-args"))
    if declined or shutil.which("clang") or shutil.which("clang-14"):
        return needed
    # Pinned to clang 15, whose PTX is old enough for every driver.
    return [*needed, "ziglang==0.10.1.post1"]


# Making the archive configures the build too.
get_requires_for_build_sdist = get_requires_for_build_wheel
