"""Each way of getting Quire is installed outside the checkout, and then does a whole job."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.package

CHECKOUT = Path(__file__).resolve().parents[2]
LAUNCHER = f"{sys.executable};-S;{CHECKOUT}/tools/setup/as_checkout.py"
BUILDING = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
BUILDING |= {"CMAKE_CXX_COMPILER_LAUNCHER": LAUNCHER, "CMAKE_GENERATOR": "Ninja"}
BARE = {"PATH": "/usr/bin:/bin", "AWS_EC2_METADATA_DISABLED": "true"}

PYTHON_JOB = """
import sys
{first}
import quire, pyarrow.compute, pyarrow.parquet
assert quire.__file__.startswith(sys.prefix)
events = quire.open("events.quire")
pyarrow.parquet.write_table(events.read(), "back.parquet")
quire.write(pyarrow.parquet.read_table("back.parquet"), "again.quire", text="message", overwrite=True)
again = quire.open("again.quire")
assert again.query("SELECT sum(id)::INT AS n FROM t WHERE id > ?", [1]).to_pylist() == [dict(n=5)]
assert again.search("timeout")["id"].to_pylist() == [2]
try:
    again.take([7])
except IndexError as error:  # Formatting a number fails where two C++ runtimes have mixed.
    print("no row 7" in str(error))
"""


def run(*command, cwd, env=BUILDING):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the checkout as it is now."""
    folder = tmp_path_factory.mktemp("repository")
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT)
    for name in listed.splitlines():
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@localhost"]
    run(*git, "init", "--initial-branch=main", cwd=folder)
    run(*git, "add", ".", cwd=folder)
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=Copy", cwd=folder)
    return folder


def use_command(quire, folder):
    (folder / "events.csv").write_text("id,message\n1,served\n2,connection timeout\n3,served\n")
    run(quire, "convert", "events.csv", "events.quire", "--text", "message", cwd=folder, env=BARE)

    def first_row(*arguments):
        return json.loads(run(quire, *arguments, "--format", "jsonl", cwd=folder, env=BARE))

    assert first_row("query", "events.quire", "SELECT count(*) AS n FROM t") == {"n": 3}
    assert first_row("search", "events.quire", "timeout")["id"] == 2


def use_package(venv, folder):
    use_command(venv / "bin/quire", folder)
    # Both bring an Arrow library and a C++ runtime, and either may be loaded first.
    for first in ("import quire", "import pyarrow.parquet; str(pyarrow.table({'a': [1.5]}))"):
        job = PYTHON_JOB.format(first=first)
        assert run(venv / "bin/python", "-c", job, cwd=folder, env=BARE) == "True\n"


def loaded_libraries(venv):
    (package,) = venv.glob("lib/python3.[0-9][0-9]/site-packages/quire")
    loaded = run("ldd", *package.glob("*.so"), package / "bin/quire", cwd=venv, env=BARE)
    assert "not found" not in loaded
    return loaded


def use_example(folder, *options):
    example = shutil.copytree(CHECKOUT / "examples/ingest", folder / "ingest")
    release = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG"]
    run("cmake", "-S", example, "-B", "build", *release, *options, cwd=folder)
    run("cmake", "--build", "build", cwd=folder)
    for _ in range(2):  # The second run adds nothing.
        assert "100" in run("build/ingest", "events", cwd=folder, env=BARE).split()


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, CHECKOUT / "tools/setup/build_wheel.py", repository, ".", cwd=folder)
    return next(folder.glob("*.whl"))


def create_environment(file, prefix):
    create = CHECKOUT / "tools/setup/create_environment.py"
    run(sys.executable, create, file, prefix, cwd=prefix.parent)


def use_wheel(wheel, python, folder, requirements):
    """Runs the job in a plain virtual environment, and then the Python tests beside the engines."""
    venv = folder / "venv"
    run(python, "-m", "venv", venv, cwd=folder)
    install = [venv / "bin/pip", "install", "--no-compile"]
    run(*install, wheel, *requirements[:1], cwd=folder)
    assert sys.base_prefix not in loaded_libraries(venv)
    use_package(venv, folder)

    run(*install, *requirements, "pandas", "pytest", "pytz", cwd=folder)
    tests = shutil.copytree(CHECKOUT / "tests/python", folder / "tests")
    shutil.copy(CHECKOUT / "tests/conftest.py", tests)
    pytest_options = ["-q", "-m", "not engine", tests]
    run(venv / "bin/python", "-m", "pytest", *pytest_options, cwd=folder, env=BARE)
    shutil.rmtree(venv)


def test_wheel_names_no_folder_of_its_environment(wheel):
    with zipfile.ZipFile(wheel) as archive:
        prefix = os.fsencode(sys.base_prefix)
        assert [name for name in archive.namelist() if prefix in archive.read(name)] == []


def test_wheel_with_the_newest_libraries(wheel, tmp_path):
    use_wheel(wheel, sys.executable, tmp_path, ["pyarrow", "duckdb", "polars[cloudpickle]"])


def test_wheel_with_the_oldest_python_and_libraries(wheel, tmp_path):
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    floors = [*project["dependencies"], *extras["duckdb"], *extras["polars"]]
    (tmp_path / "old.yml").write_text("channels: [conda-forge]\ndependencies: [python=3.12]\n")
    create_environment(tmp_path / "old.yml", tmp_path / "old")
    oldest = [floor.replace(">=", "==") for floor in floors]
    use_wheel(wheel, tmp_path / "old/bin/python", tmp_path, oldest)


def test_pip_install_from_git(repository, tmp_path):
    prefix = tmp_path / "environment"
    create_environment(repository / "environment.yml", prefix)
    # What activating it leaves: nothing points to the checkout's own environment.
    active = {k: v for k, v in BUILDING.items() if k not in ("CC", "CXX", "CMAKE_PREFIX_PATH")}
    active |= {"PATH": f"{prefix}/bin:{BARE['PATH']}", "CONDA_PREFIX": str(prefix)}
    run("pip", "install", f"git+file://{repository}", cwd=tmp_path, env=active)
    assert sys.base_prefix not in loaded_libraries(prefix)
    use_package(prefix, tmp_path)
    shutil.rmtree(prefix)


def test_cmake_install_and_find_package(tmp_path):
    prefix = tmp_path / "prefix"
    run("cmake", "--install", CHECKOUT / "build", "--prefix", prefix, cwd=tmp_path)
    assert str(prefix) in run("ldd", prefix / "bin/quire", cwd=tmp_path, env=BARE)
    use_command(prefix / "bin/quire", tmp_path)
    use_example(tmp_path, f"-DQuire_ROOT={prefix}")


def test_fetch_content(repository, tmp_path):
    use_example(tmp_path, f"-DQUIRE_GIT_URL=file://{repository}")
