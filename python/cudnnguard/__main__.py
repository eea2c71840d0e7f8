"""`python -m cudnnguard` becomes the command that was installed with this package."""

import os
import signal
import sys

_COMMAND = os.path.join("libexec", "cudnnguard", "cudnnguard")


def _find_command() -> str:
    """How far up it is depends on the kind of install: a venv, --user, --prefix or --target."""
    for start in (os.path.abspath(__file__), os.path.realpath(__file__)):
        folder = start
        while folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
            if os.path.isfile(os.path.join(folder, _COMMAND)):
                return os.path.join(folder, _COMMAND)
    sys.exit(
        "cudnnguard: no folder above {} has {}; install cudnnguard again".format(__file__, _COMMAND)
    )


def main(arguments: "list[str]") -> None:
    chosen = any(it.partition("=")[0] == "--python" for it in arguments)
    if arguments[:1] == ["doctor"] and not chosen:
        arguments[1:1] = ["--python", sys.executable]
    command = _find_command()
    # Python ignores these, and a program started by `run` would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(command, [command] + arguments)  # noqa: RUF005
    except OSError as error:
        sys.exit("cudnnguard: cannot run {}: {}".format(command, error.strerror))


if __name__ == "__main__":
    main(sys.argv[1:])
