import os

import harness
import pytest
from stacks import STACKS, UnavailableError


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="get the large stacks, and test PyTorch")


@pytest.fixture(scope="session")
def stack(request):
    """Gives a stack by name. One that cannot be had skips the test, or under CI fails it."""
    full = request.config.getoption("--full")
    failures = {}

    def get(name):
        wanted = STACKS[name]
        if not full and (name == "torch" or (wanted.large and not wanted.installed)):
            pytest.skip(f"the stack {name} is large: run tools/check --full")
        if name not in failures and not wanted.installed:
            try:
                with request.config.pluginmanager.getplugin(
                    "capturemanager"
                ).global_and_fixture_disabled():
                    wanted.install()
            except UnavailableError as error:
                failures[name] = str(error)
        if name in failures:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(failures[name])
        return wanted

    return get


@pytest.fixture(scope="session")
def release(stack):
    """Gives an examined release by its version, such as "9.19.0" or "12.9"."""
    return lambda version: harness.Installed(version, stack)


@pytest.fixture(scope="session")
def cudnn9(release):
    return release("9.19.0")


@pytest.fixture(scope="session")
def runtime13(release):
    return release("13.0")


@pytest.fixture(scope="session")
def compiler(tmp_path_factory):
    return harness.Compiler(tmp_path_factory.mktemp("built"))


@pytest.fixture(scope="session")
def no_driver():
    if harness.python("ctypes.CDLL('libcuda.so.1')", shim=False).status == 0:
        pytest.skip("this needs a machine with no NVIDIA driver")


@pytest.fixture(scope="session")
def driver575(stack, no_driver):
    return stack("driver575").root / "cuda-compat"


@pytest.fixture(scope="session")
def stub(stack, tmp_path_factory):
    """A folder in which the toolkit's stub is libcuda.so.1."""
    folder = tmp_path_factory.mktemp("stub")
    (folder / "libcuda.so.1").symlink_to(harness.stub_folder(stack) / "libcuda.so")
    return folder
