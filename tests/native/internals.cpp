// Parts of the core that the package does not expose, as a module for tests/internals.py.

#include <pybind11/eigen/matrix.h>
#include <pybind11/pybind11.h>

#include <tuple>

#include "kernel/tuning/evidence.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/eigenpairs.hpp"
#include "linalg/pivoted_cholesky.hpp"

namespace condex {
namespace {

namespace py = pybind11;

void bind_products(py::module_& module) {
  module.def("multiply", [](const Matrix& a, const Matrix& b, int transposed, int jobs) {
    return multiply(a, b, Executor(jobs), static_cast<Transposed>(transposed));
  });
  module.def("add_gram", [](Matrix gram, double alpha, const Matrix& factor, int jobs) {
    add_gram(gram, alpha, factor, Executor(jobs));
    mirror_lower(gram, Executor(jobs));
    return gram;
  });
}

void bind_factorizations(py::module_& module) {
  module.def("cholesky", [](const Matrix& a, Matrix b, int jobs) {
    const Executor executor(jobs);
    const Cholesky factor = factor_penalized(a, 0, executor);
    const Matrix solution = factor.solve(b, executor);
    factor.solve_triangular(b, simd::Solve::forward, executor);
    return py::make_tuple(solution, b, factor.inverse(executor), factor.log_determinant(),
                          factor.jitter());
  });
  module.def("pivoted_cholesky", [](const Matrix& a, double tolerance) {
    const PivotedCholesky factor = pivoted_cholesky(a, tolerance, Executor(2));
    py::list pivots;
    for (const Index pivot : factor.pivots) pivots.append(pivot);
    return py::make_tuple(pivots, factor.lower, factor.inverse_transposed(Executor(2)));
  });
  module.def("dense_eigenpairs", [](const Matrix& a, Index count) {
    const Eigenpairs pairs = dense_eigenpairs(a, count, Executor(2));
    return py::make_tuple(pairs.values, pairs.vectors);
  });
  module.def("krylov_eigenpairs", [](const Matrix& a, Index count, Index width) {
    const Executor executor(2);
    const auto operate = [&](const Matrix& block) { return multiply(a, block, executor); };
    const KrylovResult result =
        krylov_eigenpairs(operate, random_block(a.rows(), width), {count, 1e-11, 500}, executor);
    return py::make_tuple(result.pairs.values, result.pairs.vectors, result.converged);
  });
}

Observations observations(const std::tuple<Matrix, Matrix, Vector>& parts) {
  return std::make_from_tuple<Observations>(parts);
}

void bind_likelihoods(py::module_& module) {
  using Parts = std::tuple<Matrix, Matrix, Vector>;
  for (const auto& [name, function] : {std::pair{"marginal_likelihood", &marginal_likelihood},
                                       {"held_out_likelihood", &held_out_likelihood}}) {
    module.def(name, [likelihood = function](const Parts& fitted, const Parts& held_out,
                                             const Matrix& landmarks, int shape,
                                             const Vector& log_scales, const Matrix& mixing,
                                             double log_noise) {
      const Evidence found =
          likelihood({observations(fitted), observations(held_out), landmarks},
                     {static_cast<KernelShape>(shape), log_scales, mixing, log_noise}, Executor());
      return py::make_tuple(found.value, found.log_scales, found.mixing, found.log_noise);
    });
  }
}

}  // namespace
}  // namespace condex

PYBIND11_MODULE(_internals, module) {
  // A module with its own copy of the C++ runtime throws types that another module cannot catch.
  pybind11::register_local_exception_translator(pybind11::detail::translate_exception);
  condex::bind_products(module);
  condex::bind_factorizations(module);
  condex::bind_likelihoods(module);
}
