find_package(CLI11 CONFIG REQUIRED)
find_package(Iconv REQUIRED)
find_package(Parquet CONFIG REQUIRED)
find_package(simdjson CONFIG REQUIRED)
pkg_check_modules(maxminddb REQUIRED IMPORTED_TARGET libmaxminddb)

# Other formats in and out.
file(GLOB_RECURSE convert_sources CONFIGURE_DEPENDS convert/*.cc)
add_library(quire_convert STATIC ${convert_sources})
quire_compile_by_folder(quire_convert)
target_link_libraries(quire_convert PUBLIC quire quire_internal
                      PRIVATE Iconv::Iconv Parquet::parquet_shared PkgConfig::maxminddb simdjson::simdjson)

# What commands share, so that another program can offer its own in the same style.
file(GLOB shell_sources CONFIGURE_DEPENDS cli/shell/*.cc)
add_library(quire_shell STATIC ${shell_sources})
quire_compile_by_folder(quire_shell)
target_compile_definitions(quire_shell PRIVATE QUIRE_VERSION="${PROJECT_VERSION}")
target_link_libraries(quire_shell PUBLIC quire_convert PRIVATE CLI11::CLI11)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(quire_cli ${cli_sources})
quire_compile_by_folder(quire_cli)
set_target_properties(quire_cli PROPERTIES OUTPUT_NAME quire)
target_link_libraries(quire_cli PRIVATE quire_shell)
# The loader searches libraries in order, so those that only libquire needs would slow every start.
target_link_options(quire_cli PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--as-needed>)
# Nothing here is on a hot path, and CLI11 is slow to optimise.
target_compile_options(quire_cli PRIVATE -O0)
set_source_files_properties(cli/shell/program.cc PROPERTIES COMPILE_OPTIONS -O0)

if(mpi_FOUND)
  add_subdirectory(cluster)
endif()
if(QUIRE_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
