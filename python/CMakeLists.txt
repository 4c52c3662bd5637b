# The package is assembled in build/python/quire: the extension, and links to the Python files.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package_dir ${CMAKE_CURRENT_BINARY_DIR}/quire)
file(GLOB native_sources CONFIGURE_DEPENDS native/*.cc)
# A package built by Python 3.12 or later serves all of those versions.
nanobind_add_module(quire_python STABLE_ABI NB_SUPPRESS_WARNINGS ${native_sources})
quire_compile_by_folder(quire_python)
set_target_properties(quire_python PROPERTIES OUTPUT_NAME _native
                                              LIBRARY_OUTPUT_DIRECTORY ${package_dir})
target_compile_definitions(quire_python PRIVATE QUIRE_VERSION="${PROJECT_VERSION}")
target_include_directories(quire_python PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(quire_python PRIVATE quire)

file(MAKE_DIRECTORY ${package_dir})
file(GLOB modules CONFIGURE_DEPENDS quire/*.py quire/*.pyi quire/py.typed)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package_dir}/${name} SYMBOLIC)
endforeach()
