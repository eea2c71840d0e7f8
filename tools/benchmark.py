"""Times real cuDNN calls in several set-ups, and prints each as a ratio to the bare call."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from stacks import STACKS

RUNS = 15
CASES = {"set4d": "cudnnSetTensor4dDescriptor", "cycle": "create, SetTensorNd, destroy (3 calls)"}
FIRST_FINDING = """
import ctypes, time
started = time.perf_counter()
import torch
imported = time.perf_counter()
torch.nn.Conv2d(3, 8, 3).cuda()(torch.randn(2, 3, 8, 8).cuda())
cudnn = ctypes.CDLL("libcudnn.so.9")
failing = time.perf_counter()
cudnn.cudnnSetTensor4dDescriptor(None, 0, 0, 1, 1, 1, 1)
print(imported - started, time.perf_counter() - failing)
"""


@dataclass(frozen=True)
class Setup:
    title: str
    calls: int
    variables: dict[str, str]


def setups(shim: Path, log: Path) -> list[Setup]:
    preload = {"LD_PRELOAD": str(shim)}
    our_log = {"CUDNNGUARD_LOG": "calls", "CUDNNGUARD_LOG_FILE": str(log)}
    return [
        Setup("bare", 1_000_000, {}),
        Setup("shim, default settings", 1_000_000, preload),
        Setup("shim, CUDNNGUARD_LOG=calls", 10_000, {**preload, **our_log}),
        Setup(
            "bare, CUDNN_LOGLEVEL_DBG=3",
            5_000,
            {"CUDNN_LOGLEVEL_DBG": "3", "CUDNN_LOGDEST_DBG": str(log)},
        ),
    ]


def compile_client(client: Path) -> None:
    stack = STACKS["cudnn9"].install()
    cudnn = stack.library("libcudnn.so.9")
    source = Path(__file__).parent / "lib" / "bench_client.c"
    includes = [f"-I{folder}" for folder in stack.folders("include")]
    link = [str(cudnn), f"-Wl,-rpath,{cudnn.parent}"]
    subprocess.run(["cc", "-O2", str(source), "-o", str(client), *includes, *link], check=True)


def time_once(client: Path, case: str, setup: Setup) -> float:
    ours = ("CUDNN", "LD_PRELOAD", "LD_LIBRARY_PATH")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    command = [str(client), case, str(setup.calls)]
    return float(subprocess.check_output(command, env={**inherited, **setup.variables}))


def time_first_finding(build: Path) -> None:
    """Beside PyTorch's gigabytes of libraries, all of whose GPU code the finding reads."""
    torch = STACKS["torch"]
    if not torch.installed:
        print("\nThe first finding is timed only with PyTorch: python3 tools/stacks.py torch")
        return
    simulator = Path(__file__).resolve().parents[1] / "tests" / "sim" / "run"
    command = [str(simulator), "--", str(torch.root / "bin" / "python"), "-c", FIRST_FINDING]
    variables = {
        "LD_PRELOAD": str(build / "libcudnnguard.so"),
        "GPUSIM_BUILD": str(build),
        "CUDNNGUARD_LOG": "off",
    }
    runs = [
        subprocess.check_output(command, env={**os.environ, **variables}).split() for _ in range(5)
    ]
    start, finding = (min(map(float, times)) for times in zip(*runs))
    print(f"\n{'the first finding under PyTorch':40} {'ms':>9} {'x import':>8}")
    print(f"  {'import torch':38} {start * 1000:9.1f} {1:8.2f}")
    print(f"  {'a refused descriptor, explained':38} {finding * 1000:9.1f} {finding / start:8.2f}")


def main(build: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        client, log = Path(folder) / "client", Path(folder) / "log"
        compile_client(client)
        all_setups = setups(build.resolve() / "libcudnnguard.so", log)
        for case, title in CASES.items():
            # Taking turns spreads the machine's drift over all set-ups alike.
            runs = []
            for _ in range(RUNS):
                runs.append([time_once(client, case, setup) for setup in all_setups])
                log.unlink()
            # Other load only ever adds time, so the fastest run is the truest.
            costs = [min(times) for times in zip(*runs)]
            print(f"\n{title:40} {'ns':>9} {'x bare':>8}")
            for setup, cost in zip(all_setups, costs):
                print(f"  {setup.title:38} {cost:9.1f} {cost / costs[0]:8.2f}")
    time_first_finding(build.resolve())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
