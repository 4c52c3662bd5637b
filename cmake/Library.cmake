# libquire: every source file of the library's folders, and the code for their FlatBuffers schemas.

set(generated_dir ${PROJECT_BINARY_DIR}/generated)
file(GLOB schemas CONFIGURE_DEPENDS format/*.fbs)
foreach(schema IN LISTS schemas)
  cmake_path(GET schema STEM name)
  set(header ${generated_dir}/format/${name}_generated.h)
  add_custom_command(
    OUTPUT ${header}
    COMMAND flatbuffers::flatc --cpp --scoped-enums -o ${generated_dir}/format ${schema}
    DEPENDS ${schemas})
  list(APPEND generated_headers ${header})
endforeach()
add_custom_target(quire_schemas DEPENDS ${generated_headers})

# What code inside this project needs in order to include the private headers.
add_library(quire_internal INTERFACE)
add_dependencies(quire_internal quire_schemas)
target_include_directories(quire_internal INTERFACE ${PROJECT_SOURCE_DIR} ${generated_dir})
target_link_libraries(quire_internal INTERFACE
  ArrowCompute::arrow_compute_shared flatbuffers::flatbuffers fmt::fmt hwy::hwy hwy::hwy_contrib
  re2::re2 roaring::roaring PkgConfig::lz4 PkgConfig::utf8proc PkgConfig::xxhash PkgConfig::zstd
  Threads::Threads)
# On x86 the kernels are built for the baseline, AVX2 and AVX-512 (Ice Lake and later) alone:
# each further target costs build time and gains little.
target_compile_definitions(quire_internal INTERFACE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2)")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  format/*.cc encoding/*.cc index/*.cc reader/*.cc query/*.cc writer/*.cc)
list(FILTER sources EXCLUDE REGEX "/format/storage/s3/")

# Apart, so that nothing else is compiled with the AWS SDK's flags.
file(GLOB s3_sources CONFIGURE_DEPENDS format/storage/s3/*.cc)
add_library(quire_s3 OBJECT ${s3_sources})
target_link_libraries(quire_s3 PRIVATE quire_internal aws-cpp-sdk-s3 aws-cpp-sdk-core)
target_include_directories(quire_s3 PRIVATE ${PROJECT_SOURCE_DIR}/include)

add_library(quire SHARED ${sources})
add_library(Quire::quire ALIAS quire)
quire_compile_by_folder(quire)
target_compile_features(quire PUBLIC cxx_std_20)
target_include_directories(quire PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(quire PUBLIC Arrow::arrow_shared PRIVATE $<BUILD_INTERFACE:quire_internal> $<BUILD_INTERFACE:quire_s3>)
# RE2 and the AWS SDK name some 70 libraries that only they use. The loader searches libraries in
# order, so listed here those would slow every start.
target_link_options(quire PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--as-needed>)
# Otherwise GCC copies Highway's tables for Compress and Expand to the stack for every vector.
set_source_files_properties(encoding/kernels.cc encoding/numbers/bit_packing.cc
  PROPERTIES COMPILE_OPTIONS -fmerge-all-constants)
