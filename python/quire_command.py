"""The `quire` command of an installed package, which hands over to the native program.

It lies beside the package, because importing that would load every library once more.
"""

import os
import signal
import sys


def main() -> None:
    # Python ignores these signals, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "quire", "bin", "quire")
    os.execv(program, ["quire", *sys.argv[1:]])
