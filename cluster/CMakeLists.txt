# libquire_cluster: the only target that links MPI.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(quire_cluster SHARED ${sources})
quire_compile_by_folder(quire_cluster)
add_library(Quire::cluster ALIAS quire_cluster)
set_target_properties(quire_cluster PROPERTIES EXPORT_NAME cluster)
target_link_libraries(quire_cluster PUBLIC quire
                      PRIVATE $<BUILD_INTERFACE:quire_internal> $<BUILD_INTERFACE:PkgConfig::mpi>)
