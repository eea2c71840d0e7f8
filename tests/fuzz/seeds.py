"""Writes a target's inputs. usage: seeds.py TARGET FOLDER

seeds_TARGET.py gives them. Those in small/ start the fuzzer, with the words in dictionary. Those in
large/ are only replayed: they pass a limit, or would stall a quadratic reader.
"""

import importlib
import shutil
import sys
from pathlib import Path


def main(target: str, folder: Path) -> None:
    sys.dont_write_bytecode = True
    seeds = importlib.import_module(f"seeds_{target}")
    shutil.rmtree(folder, ignore_errors=True)
    for kind, inputs in (("small", seeds.small()), ("large", seeds.large())):
        (folder / kind).mkdir(parents=True)
        for name, content in inputs.items():
            (folder / kind / name).write_bytes(content)
    # libFuzzer takes no longer word.
    words = sorted({word[:64] for word in seeds.words() if word})
    lines = ('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in words)
    (folder / "dictionary").write_text("".join(lines))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
