# Everything that building, testing and linting Quire needs. `make` installs it into .conda/.
name: quire
channels:
  - conda-forge
dependencies:
  # Toolchain
  - gxx=15
  - gcc=15
  - cmake>=3.25
  - ninja
  - ccache
  - mold
  - pkg-config
  # Libraries
  - libarrow=25
  - libarrow-compute=25
  - libparquet=25
  - aws-sdk-cpp
  - libhwy=1.4
  - croaring
  - xxhash
  - zstd
  - lz4-c
  - flatbuffers
  - simdjson
  - libutf8proc
  - re2
  - cli11
  - fmt
  - libmaxminddb
  - openmpi=5
  # Python
  - python=3.13
  - nanobind
  - pyarrow=25
  - numpy
  - scikit-build-core
  - pip
  # Tests and kernel benchmarks
  - gtest
  - gmock
  - benchmark
  - pytest
  - python-duckdb
  - polars
  - pandas
  - pytz
