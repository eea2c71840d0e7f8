"""What differs when tools/sanitize runs the tests."""

import os
from pathlib import Path

NAME = os.environ.get("SANITIZE_WITH", "")
RUNTIME = os.environ.get("SANITIZE_PRELOAD", "")
REPORTS = Path(os.environ.get("SANITIZE_REPORTS", "/absent"))

ALL = "address undefined thread"
PRELOADED = "address thread"

# Why a test cannot run, under which sanitizers, and the tests' names.
SKIPS = [
    ("a sanitized build says nothing about cost", ALL, "test_the_benchmark"),
    ("it expects no other library in LD_PRELOAD", PRELOADED, "test_run_sets_the_variables"),
    (
        "it runs nothing that is sanitized",
        ALL,
        """test_sim.py test_sim_cudnn.py test_the_wrappers_agree test_every_declared_export
        test_the_description_is_what test_an_installation_works test_the_man_page_has_no""",
    ),
    ("a process can have only one runtime", ALL, "test_a_program_built_with_a_sanitizer"),
    (
        "the other tool's dlsym breaks the runtime's start, with or without the shim",
        PRELOADED,
        "test_another_preloaded_tool_stays",
    ),
    (
        "the test has a malloc of its own",
        PRELOADED,
        """test_each_allocation test_a_fallback_without_memory test_calls_that_succeed_allocate
        keeps_no_memory""",
    ),
    ("the runtime cannot start without /proc", PRELOADED, "test_no_proc"),
    (
        "it is about the plain library's file",
        ALL,
        "test_the_library_needs_only_libc test_package.py",
    ),
]


QUICK = """test_no_harm.py"""


def is_among(test, names):
    return any(name in test for name in names.split())


def reason_to_skip(test):
    for reason, sanitizers, names in SKIPS:
        if NAME in sanitizers.split() and is_among(test, names):
            return f"under the {NAME} sanitizer: {reason}"
    return None


def with_runtime(variables):
    """The runtime need only come before libc, so what a test preloads keeps its place."""
    if not RUNTIME:
        return variables
    return {**variables, "LD_PRELOAD": f"{variables.get('LD_PRELOAD', '')}:{RUNTIME}".lstrip(":")}


def reports():
    return set(REPORTS.iterdir()) if NAME else set()
