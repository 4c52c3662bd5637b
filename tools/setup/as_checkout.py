"""A compiler launcher that lets a package's build reuse the checkout's objects through ccache.

ccache tells apart the same file in two folders, and pip and FetchContent choose their own. So each
command is respelt with the checkout's folders, which hold the same sources as the copy being built.
"""

import os
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = CHECKOUT / "build"
ENVIRONMENT = CHECKOUT / ".conda"


def installed(environment: Path) -> set[str]:
    return {path.name for path in environment.glob("conda-meta/*.json")}


def in_checkout_environment(arguments: list[str]) -> list[str]:
    """Another environment stands for the checkout's if it has the very same packages."""
    theirs = Path(arguments[0]).parents[1]
    if installed(theirs) != installed(ENVIRONMENT):
        return arguments
    flags = [argument.replace(str(theirs), str(ENVIRONMENT)) for argument in arguments[1:]]
    return [str(ENVIRONMENT / "bin/g++"), *flags]


def respell(arguments: list[str]) -> list[str]:
    included = [Path(argument[2:]) for argument in arguments if argument.startswith("-I")]
    copy = next((path.parent for path in included if (path / "quire/source.h").exists()), None)
    source = Path(arguments[-1]).resolve()
    if copy is None:
        return arguments
    build = next((folder for folder in source.parents if (folder / "generated").is_dir()), None)
    if build is None and not source.is_relative_to(copy):
        return arguments
    here = Path.cwd()
    os.chdir(BUILD)
    respelt = []
    for flag, argument in zip(["", *arguments], arguments[:-1], strict=False):
        if flag in ("-o", "-MF"):
            respelt.append(str(here / argument))
        elif argument.startswith("-I") and argument.endswith("/generated"):
            respelt.append(f"-I{BUILD}/generated")
        else:
            respelt.append(argument.replace(str(copy), str(CHECKOUT)))
    # A folder's unit is a file that CMake writes.
    ours = BUILD / source.relative_to(build) if build else CHECKOUT / source.relative_to(copy)
    return in_checkout_environment([*respelt, str(ours)])


if __name__ == "__main__":
    os.execvp("ccache", ["ccache", *respell(sys.argv[1:])])
