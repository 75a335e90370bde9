#include <string>

#include "base/errors.hpp"
#include "base/resources.hpp"
#include "bindings/bindings.hpp"
#include "simd/loops.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace condex;
  using namespace condex::bindings;

  // InputError is a std::invalid_argument, which pybind11 raises as ValueError.
  py::register_local_exception<FormatError>(module, "ModelFileError", PyExc_ValueError).doc() =
      "A ValueError for a file that is not a model, or is truncated, damaged or too new.";
  py::register_local_exception<MemoryLimitError>(module, "MemoryLimitError", PyExc_MemoryError);

  simd::loops();  // A bad CONDEX_ISA fails the import, not some later call.
  module.def("instruction_set", simd::instruction_set);
  module.def("supported_instruction_sets", simd::supported_instruction_sets);
  module.def("threads", [](int jobs) { return Executor(jobs).threads(); }, "jobs"_a);
  module.def("usable_cpus", [](const std::string& root) { return usable_cpus(root); }, "root"_a);
  module.def("require_memory", require_memory, "bytes"_a, "job"_a, "remedy"_a);
  module.attr("compiler") = __VERSION__;

  bind_objective(module);
  bind_data(module);
  bind_team(module);
  bind_model(module);
  bind_kernel(module);
  bind_tree(module);
  bind_blend(module);
  bind_distribution(module);
  bind_nystroem(module);
  bind_explain(module);
}
