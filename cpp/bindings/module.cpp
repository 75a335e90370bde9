#include <string>

#include "base/cpus.hpp"
#include "base/errors.hpp"
#include "base/platform.hpp"
#include "base/resources.hpp"
#include "bindings/bindings.hpp"
#include "bindings/checks.hpp"
#include "bindings/times.hpp"
#include "simd/loops.hpp"

namespace condex::bindings {
namespace {

// Python's own `__reduce__` would construct pybind11's base class, which aborts.
py::tuple reduce(const py::object& self) {
  const py::type type = py::type::of(self);
  if (!py::hasattr(type, "__setstate__")) {
    throw py::type_error(concat("cannot pickle '", Py_TYPE(self.ptr())->tp_name, "' object"));
  }
  return py::make_tuple(py::module_::import("copyreg").attr("__newobj__"), py::make_tuple(type),
                        self.attr("__getstate__")());
}

// Makes every bound class safe to hand to a serializer. Given an object that `__new__` made and
// nothing initialized, pybind11 would allocate its value with `operator_new` and read it as it is.
void guard_classes(const py::module_& module) {
  for (const auto [name, member] : py::dict(module.attr("__dict__"))) {
    if (!PyType_Check(member.ptr())) continue;
    auto* bound = py::detail::get_type_info(reinterpret_cast<PyTypeObject*>(member.ptr()));
    if (bound == nullptr) continue;
    bound->operator_new = [](std::size_t) -> void* {
      throw py::type_error("this object is not initialized");
    };
    member.attr("__reduce__") =
        py::cpp_function(reduce, py::name("__reduce__"), py::is_method(member));
  }
}

}  // namespace
}  // namespace condex::bindings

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
  module.def(
      "cpu_quota", [](const std::string& root) { return platform::cpu_quota(root); }, "root"_a);
  module.def("limit_threads", limit_threads, "limit"_a);
  module.def("require_memory", require_memory, "bytes"_a, "job"_a, "remedy"_a);
  module.attr("compiler") = __VERSION__;
  module.attr("has_openmp") = has_openmp();

  bind_objective(module);
  bind_data(module);
  bind_checks(module);
  bind_times(module);
  bind_team(module);
  bind_model(module);
  bind_kernel(module);
  bind_tree(module);
  bind_linear(module);
  bind_blend(module);
  bind_distribution(module);
  bind_nystroem(module);
  bind_explain(module);
  bind_convert(module);
  guard_classes(module);
}
