"""Says why a CUDA or cuDNN call failed. In a program that runs under the shim, call `why()`."""

# One wheel serves every Python 3, so this package uses no newer syntax, and quotes annotations.

import ctypes
import json
import sys

__all__ = ["why"]

_TEXT, _JSON = 0, 1

_NOT_LOADED = """\
cudnnguard: the shim is not loaded in this process, so it has seen no failure
  It must be there from the start: neither an import nor setting LD_PRELOAD now can load it.
  a script    {command} run -- {python} SCRIPT
  a notebook  {python} -m ipykernel install --user --name cudnnguard \\
                --env LD_PRELOAD "$({command} path)"
              then choose the kernel "cudnnguard", and run the cells again
  meanwhile   {command} doctor"""

_NO_FAILURE = """\
cudnnguard: no CUDA or cuDNN call that the shim watches has failed in this process
  It does not see a child process, or a cuDNN or runtime that is linked statically.
  To check the installation: {command} doctor"""


def _advice(template: str) -> str:
    import shlex

    python = shlex.quote(sys.executable or "python")
    return template.format(python=python, command=python + " -m cudnnguard")


def _last_finding(shim: ctypes.CDLL, form: int) -> str:
    buffer = ctypes.create_string_buffer(1)
    while True:
        length = shim.cudnnguard_last_finding(buffer, ctypes.c_size_t(len(buffer)), form)
        if length < len(buffer):
            return buffer.value.decode("utf-8", "replace")
        buffer = ctypes.create_string_buffer(length + 1)


class _Latest:
    """Explaining makes a held failure the shim's last finding, even one that is older."""

    def __init__(self) -> None:
        self.text = ""
        self.seen = ""

    def update(self, shim: ctypes.CDLL) -> str:
        news = self._news(shim)
        shim.cudnnguard_explain()
        news += self._news(shim)
        if news:
            self.text = max(news)[1]
        return self.text

    def _news(self, shim: ctypes.CDLL) -> "list[tuple[float, str]]":
        before, self.seen = self.seen, _last_finding(shim, _JSON)
        if self.seen == before:
            return []
        return [(json.loads(self.seen)["time"], _last_finding(shim, _TEXT))]


_latest = _Latest()


def why() -> None:
    """Prints the finding for this process's last failure, even one that was held as routine."""
    shim = ctypes.CDLL(None)
    if hasattr(shim, "cudnnguard_explain"):
        text = _latest.update(shim) or _advice(_NO_FAILURE)
    else:
        text = _advice(_NOT_LOADED)
    # A path in the finding may not fit the output's encoding.
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.rstrip("\n").encode(encoding, "backslashreplace").decode(encoding))
