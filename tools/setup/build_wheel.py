"""Builds a wheel that needs nothing of its machine but glibc: `build_wheel.py SOURCE FOLDER`.

Every library that comes from the environment is copied in, with names of its own for the file and
its C++ symbols, so that none mixes with one of pyarrow's or the system's. auditwheel leaves out the
C++ runtime, and that of most systems is older than the compiler's.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ENVIRONMENT = Path(sys.base_prefix).resolve()
# Mangled names, and the few plain ones of the C++ runtime.
CPP_PREFIXES = ("_Z", "__cxa_", "__gxx_", "__dynamic_cast", "__once_proxy")


def run(*command: object) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def needed_libraries(binaries: list[Path]) -> dict[str, Path]:
    """What the binaries load from the environment, directly or not, by the name that they ask for."""
    found = re.findall(r"(\S+) => (/.+) \(0x", run("ldd", *binaries))
    paths = {name: Path(path).resolve() for name, path in found}
    return {name: path for name, path in paths.items() if path.is_relative_to(ENVIRONMENT)}


def bundle(package: Path) -> list[Path]:
    """Makes the package self-contained, and returns all of its binaries."""
    folder = package / "lib"
    binaries = [*package.glob("*.so"), *folder.iterdir(), package / "bin" / "quire"]
    libraries = needed_libraries(binaries)
    # A process must have one unwinder, for exceptions to pass between libraries.
    libraries.pop("libgcc_s.so.1", None)
    renamed = {name: name.replace(".so", "-quire.so", 1) for name in libraries}
    for name, path in libraries.items():
        copy = Path(shutil.copy(path, folder / renamed[name]))
        run("strip", "--strip-debug", copy)
        run("patchelf", "--set-soname", copy.name, copy)
        binaries.append(copy)
    replacements = [word for pair in renamed.items() for word in ("--replace-needed", *pair)]
    for binary in binaries:
        run("patchelf", *replacements, binary)
        search_path = f"$ORIGIN/{os.path.relpath(folder, binary.parent)}"
        run("patchelf", "--force-rpath", "--set-rpath", search_path, binary)
        forget_environment(binary)
    rename_symbols(binaries)
    copy_licences(set(libraries.values()), package / "licences")
    return binaries


def forget_environment(binary: Path) -> None:
    """OpenSSL and others load settings from their prefix, which elsewhere anyone might create."""
    prefix = bytes(ENVIRONMENT)
    nowhere = b"/dev/null".ljust(len(prefix), b"/")[: len(prefix)]
    binary.write_bytes(binary.read_bytes().replace(prefix, nowhere))


def cpp_symbols(binary: Path, *options: str) -> set[str]:
    listed = run("nm", "--dynamic", "--just-symbols", "--without-symbol-versions", *options, binary)
    return {name for name in listed.split() if name.startswith(CPP_PREFIXES)}


def rename_symbols(binaries: list[Path]) -> None:
    """The loader makes some C++ symbols one for the whole process, whatever file they come from.

    Two runtimes that share those, such as the numbers of a locale's facets, crash.
    """
    ours = set().union(*(cpp_symbols(binary, "--defined-only") for binary in binaries))
    with tempfile.TemporaryDirectory() as work:
        renames = Path(work) / "renames"
        for binary in binaries:
            if names := sorted(cpp_symbols(binary) & ours):
                # Debuggers still demangle a name with this suffix.
                renames.write_text("".join(f"{name} {name}.quire\n" for name in names))
                run("patchelf", "--rename-dynamic-symbols", renames, binary)


def copy_licences(libraries: set[Path], folder: Path) -> None:
    """The licence of each package that a bundled library came from."""
    files = {str(path.relative_to(ENVIRONMENT)) for path in libraries}
    folder.mkdir()
    for path in (ENVIRONMENT / "conda-meta").glob("*.json"):
        record = json.loads(path.read_text())
        if files.isdisjoint(record["files"]):
            continue
        target = folder / record["name"]
        texts = Path(record.get("extracted_package_dir", "")) / "info" / "licenses"
        shutil.copytree(texts, target) if texts.is_dir() else target.mkdir()
        (target / "PACKAGE").write_text(
            f"{record['name']} {record['version']}: {record.get('license')}\n"
        )


def platform_tag(binaries: list[Path]) -> str:
    """Names the oldest glibc that has every symbol used."""
    versions = re.findall(r"Name: GLIBC_2\.(\d+)", run("readelf", "--version-info", *binaries))
    return f"manylinux_2_{max(map(int, versions))}_{os.uname().machine}"


def main(source: str, folder: str) -> None:
    python = [sys.executable, "-m"]
    with tempfile.TemporaryDirectory() as work:
        run(*python, "pip", "wheel", "--no-build-isolation", "--no-deps", "-w", work, source)
        run(*python, "wheel", "unpack", "--dest", work, *Path(work).glob("*.whl"))
        (unpacked,) = Path(work).glob("*/quire")
        tag = platform_tag(bundle(unpacked))
        (description,) = unpacked.parent.glob("*.dist-info/WHEEL")
        description.write_text(re.sub(r"linux_\w+", tag, description.read_text()))
        os.makedirs(folder, exist_ok=True)
        print(run(*python, "wheel", "pack", "--dest-dir", folder, unpacked.parent), end="")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
