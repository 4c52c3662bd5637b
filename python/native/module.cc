#include "python/native/bridge.h"

NB_MODULE(_native, module) {
  // Engines keep sources until the process ends, which is no leak worth a warning.
  nanobind::set_leak_warnings(false);
  module.attr("__version__") = QUIRE_VERSION;
  quire::python::BindSource(module);
  quire::python::BindLookup(module);
  quire::python::BindWriter(module);
  quire::python::BindTable(module);
  quire::python::BindSync(module);
  quire::python::BindQuery(module);
  quire::python::BindExpression(module);
  quire::python::BindSearch(module);
}
