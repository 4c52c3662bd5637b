# What find_package(Quire) reads. It defines Quire::quire.
include(CMakeFindDependencyMacro)
find_dependency(Arrow CONFIG)
include(${CMAKE_CURRENT_LIST_DIR}/QuireTargets.cmake)
