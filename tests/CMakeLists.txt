# One program for each folder of C++ tests: tests/index/text/*.cc becomes test_index_text.
find_package(GTest CONFIG REQUIRED)

# Optimising test bodies triples their build time, and the work is in the library.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(quire_test_support STATIC ${support_sources})
quire_compile_by_folder(quire_test_support)
target_link_libraries(quire_test_support PUBLIC quire quire_internal GTest::gmock GTest::gtest)

add_custom_target(quire_tests)
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cc)
if(NOT mpi_FOUND)
  list(FILTER test_sources EXCLUDE REGEX "^cluster/")
endif()
if(NOT QUIRE_BUILD_TOOLS)
  list(FILTER test_sources EXCLUDE REGEX "^(fuzz|tools)/")
endif()
foreach(source IN LISTS test_sources)
  cmake_path(GET source PARENT_PATH folder)
  string(REPLACE "/" "_" program "test_${folder}")
  if(NOT TARGET ${program})
    add_executable(${program})
    add_dependencies(quire_tests ${program})
    target_link_libraries(${program} PRIVATE quire_test_support GTest::gtest_main
                          $<$<STREQUAL:${folder},cluster>:quire_cluster>
                          $<$<STREQUAL:${folder},tools>:quire_fuzz_targets>)
    add_test(NAME ${program} COMMAND ${program} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${program} PROPERTIES ENVIRONMENT AWS_EC2_METADATA_DISABLED=true)
  endif()
  target_sources(${program} PRIVATE ${source})
endforeach()

if(NOT QUIRE_BUILD_TOOLS)
  return()
endif()
add_library(quire_fuzz_targets STATIC fuzz/targets.cc fuzz/text_target.cc)
target_link_libraries(quire_fuzz_targets PUBLIC quire_test_support quire_convert)
target_link_libraries(test_fuzz PRIVATE quire_fuzz_targets)
# Needs Clang: see `make fuzz`.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzz/fuzzer.cc)
target_link_libraries(fuzzer PRIVATE quire_fuzz_targets -fsanitize=fuzzer)
