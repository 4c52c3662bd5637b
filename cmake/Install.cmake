# `cmake --install` gives the library, its headers, the command and a package for find_package.
# A wheel has the library and the command inside the Python package instead.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

if(SKBUILD)
  set(library_dir quire/lib)
  set(command_dir quire/bin)
else()
  set(library_dir ${CMAKE_INSTALL_LIBDIR})
  set(command_dir ${CMAKE_INSTALL_BINDIR})
endif()

# Installs a target that finds libquire relative to itself, and the rest where it was linked.
function(quire_install target destination)
  cmake_path(RELATIVE_PATH library_dir BASE_DIRECTORY ${destination} OUTPUT_VARIABLE to_library)
  set(here $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
  # One search path serves the build too. A path that is to be rewritten gets empty entries as
  # padding, and those would load libraries from the current directory.
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH "${here};${here}/${to_library}"
    INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${target} ${ARGN} DESTINATION ${destination})
endfunction()

if(QUIRE_BUILD_TOOLS)
  quire_install(quire_cli ${command_dir})
endif()
quire_install(quire ${library_dir} EXPORT QuireTargets)
if(mpi_FOUND)
  quire_install(quire_cluster ${library_dir} EXPORT QuireTargets)
  if(QUIRE_BUILD_TOOLS)
    quire_install(quire_cluster_cli ${command_dir})
  endif()
endif()
if(SKBUILD)
  quire_install(quire_python quire)
  install(FILES python/quire_command.py DESTINATION .)
  return()
endif()

set(config_dir ${library_dir}/cmake/Quire)
write_basic_package_version_file(QuireConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY include/quire DESTINATION include)
install(EXPORT QuireTargets NAMESPACE Quire:: DESTINATION ${config_dir})
install(FILES cmake/QuireConfig.cmake ${PROJECT_BINARY_DIR}/QuireConfigVersion.cmake
        DESTINATION ${config_dir})
