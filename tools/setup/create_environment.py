"""Creates a conda environment: create_environment.py FILE.yml PREFIX

Uses micromamba, mamba or conda if one is installed. Otherwise it installs py-rattler from PyPI
into a temporary folder, so that Python is all that a machine needs.
"""

import asyncio
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


def create_with_rattler(file: Path, prefix: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder]
        subprocess.run([*pip, "py-rattler>=0.30", "pyyaml"], check=True)
        sys.path.insert(0, folder)
        import rattler
        import yaml

        wanted = yaml.safe_load(file.read_text())

        async def install() -> None:
            machine = rattler.VirtualPackage.detect()
            packages = await rattler.solve(
                wanted["channels"], wanted["dependencies"], virtual_packages=machine
            )
            await rattler.install(packages, prefix, show_progress=sys.stderr.isatty())

        asyncio.run(install())


def create(file: Path, prefix: Path) -> None:
    if (prefix / "conda-meta").exists():
        shutil.rmtree(prefix)
    manager = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if manager is None:
        create_with_rattler(file, prefix)
    else:
        options = ["--yes", "--quiet", "--file", str(file), "--prefix", str(prefix)]
        subprocess.run([manager, "env", "create", *options], check=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    create(Path(sys.argv[1]), Path(sys.argv[2]).resolve())
