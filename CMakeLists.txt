cmake_minimum_required(VERSION 3.25)
project(Quire VERSION 0.1.0 LANGUAGES C CXX)

option(QUIRE_BUILD_TOOLS "Build the quire command" ON)
option(QUIRE_BUILD_PYTHON "Build the Python module" ${PROJECT_IS_TOP_LEVEL})
option(QUIRE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(QUIRE_BUILD_BENCHMARKS "Build the C++ benchmarks" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Without contraction, floats encode and decode to the same bits on every instruction set.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
                    -fno-semantic-interposition)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_compile_options(-mpopcnt)  # Arrow needs it too.
endif()

include(cmake/Dependencies.cmake)
include(cmake/Units.cmake)
include(cmake/Library.cmake)

if(NOT SKBUILD)
  pkg_check_modules(mpi IMPORTED_TARGET ompi-c>=5)
endif()
if(mpi_FOUND)
  add_subdirectory(cluster)
endif()

if(QUIRE_BUILD_TOOLS)
  add_subdirectory(tools)
endif()
if(QUIRE_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(QUIRE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/Install.cmake)
