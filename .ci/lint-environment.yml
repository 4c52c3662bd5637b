# The linters, and Clang for the fuzzers. `make lint` installs them into .conda-lint/.
name: quire-lint
channels:
  - conda-forge
dependencies:
  - clang-tools=22
  - clangxx=22
  - compiler-rt=22
  - ruff
  - mypy
