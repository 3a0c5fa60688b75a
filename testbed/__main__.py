"""Installs the servers that the tests use, or runs some until it is interrupted."""

import argparse
import signal
from contextlib import ExitStack, suppress

from testbed import NAMES, kind_of


def main() -> None:
    parser = argparse.ArgumentParser("python -m testbed", description=__doc__)
    parser.add_argument("action", choices=("install", "start"))
    parser.add_argument("names", nargs="*", metavar="SERVER", help=f"Any of {', '.join(NAMES)}. Unset, all.")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"there is no server called {unknown.pop()}")
    kinds = [kind_of(name) for name in arguments.names or NAMES]
    for kind in kinds:
        if not kind.is_installed():
            kind.install()
    if arguments.action == "start":
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt), ExitStack() as running:
            for kind in kinds:
                print(f"export NEXTPICK_TEST_{kind.name.upper()}={running.enter_context(kind()).url}", flush=True)
            signal.pause()


main()
