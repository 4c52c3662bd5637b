# Builds against an installed Quire or, given -DQUIRE_GIT_URL=..., against one that it fetches.
cmake_minimum_required(VERSION 3.25)
project(Ingest LANGUAGES CXX)

if(QUIRE_GIT_URL)
  include(FetchContent)
  set(QUIRE_BUILD_TOOLS OFF)
  FetchContent_Declare(Quire GIT_REPOSITORY ${QUIRE_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(Quire)
else()
  find_package(Quire 0.1 CONFIG REQUIRED)
endif()

add_executable(ingest ingest.cc)
target_link_libraries(ingest PRIVATE Quire::quire)
