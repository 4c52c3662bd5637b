# One program for each source file: bench_NAME.
find_package(benchmark CONFIG REQUIRED)
file(GLOB programs CONFIGURE_DEPENDS *.cc)
foreach(program IN LISTS programs)
  cmake_path(GET program STEM name)
  add_executable(bench_${name} ${program})
  target_link_libraries(bench_${name} PRIVATE quire quire_internal benchmark::benchmark)
endforeach()
target_link_libraries(bench_networks PRIVATE PkgConfig::maxminddb)
