"""A compiler launcher that lets a package's build reuse the checkout's objects through ccache.

ccache tells apart the same file in two folders, and pip and FetchContent choose their own. So each
command is respelt with the checkout's folders, which hold the same sources as the copy being built.
"""

import os
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


def respell(arguments):
    here = Path.cwd()
    source = Path(arguments[-1]).resolve()
    copy = next((folder for folder in source.parents if (folder / "include/quire").is_dir()), None)
    if copy is None:
        return arguments
    os.chdir(CHECKOUT / "build")
    respelt = []
    for flag, argument in zip(["", *arguments], arguments, strict=False):
        if flag in ("-o", "-MF"):
            argument = str(here / argument)
        elif argument.startswith("-I") and argument.endswith("/generated"):
            argument = f"-I{CHECKOUT}/build/generated"
        respelt.append(
            argument if flag in ("-o", "-MF") else argument.replace(str(copy), str(CHECKOUT))
        )
    return respelt


if __name__ == "__main__":
    os.execvp("ccache", ["ccache", *respell(sys.argv[1:])])
