// The Nyström toolkit.

#include "nystroem/nystroem.hpp"

#include <functional>
#include <memory>
#include <string_view>
#include <tuple>

#include "bindings/matrices.hpp"
#include "kernel/landmarks/kernel_space.hpp"
#include "nystroem/kernel_pca.hpp"

namespace condex::bindings {
namespace {

using Indices = KernelMatrix::Indices;

py::tuple to_tuple(const Components& components) {
  return py::make_tuple(from_vector(components.mean), from_matrix(components.directions),
                        from_vector(components.values));
}

// Returns `function(arguments..., executor)`, run without the GIL.
auto run(int jobs, const auto& function, auto&&... arguments) {
  return run_native(jobs, py::none(), [&](const Executor& executor) {
    return std::invoke(function, std::forward<decltype(arguments)>(arguments)..., executor);
  });
}

// Calls Python from a job, for a matrix of a known shape.
template <class Call>
Matrix call_python(Index rows, Index cols, const Call& call) {
  const AcquireGil gil;
  Matrix matrix = to_matrix(call().template cast<Array<double>>());
  if (matrix.rows() != rows || matrix.cols() != cols)
    fail("the kernel gave values of a wrong shape");
  return matrix;
}

// A kernel whose values come from `block(rows, columns)` and `diagonal(rows)` of a Python object.
class PythonKernelMatrix final : public KernelMatrix {
 public:
  PythonKernelMatrix(py::object source, Index size) : source_(std::move(source)), size_(size) {}

  Index size() const override { return size_; }
  Matrix block(const Indices& rows, const Indices& columns, const Executor&) const override {
    return call_python(std::ssize(rows), std::ssize(columns),
                       [&] { return source_.attr("block")(to_array(columns), to_array(rows)); });
  }
  Vector diagonal(const Indices& rows, const Executor&) const override {
    return call_python(std::ssize(rows), 1, [&] {
      return source_.attr("diagonal")(to_array(rows)).attr("reshape")(1, -1);
    });
  }

 private:
  py::object source_;
  Index size_;
};

// Features that come from `read(begin, end)`.
class PythonFeatureRows final : public FeatureRows {
 public:
  PythonFeatureRows(py::object read, Index rows, Index size)
      : read_(std::move(read)), rows_(rows), size_(size) {}

  Index rows() const override { return rows_; }
  Index size() const override { return size_; }
  Matrix features(Range block, const Executor&) const override {
    return call_python(size_, block.size(), [&] { return read_(block.begin, block.end); });
  }

 private:
  py::object read_;
  Index rows_;
  Index size_;
};

KernelShape kernel_shape(std::string_view name) {
  if (name == "laplacian") return KernelShape::laplacian;
  if (name == "polynomial") return KernelShape::polynomial;
  return py::type::of(py::cast(KernelShape::rbf)).attr(py::str(name)).cast<KernelShape>();
}

template <class Out>
py::array transform_as(const Model& model, const Rows& rows, int jobs) {
  Array<Out> result({rows.size(), model.outputs()});
  Out* out = result.mutable_data();
  run(jobs, transform<Out>, model, rows, out);
  return result;
}

void bind_kernels(py::module_& module) {
  py::class_<KernelMatrix>(module, "KernelMatrix")
      .def(py::init([](py::object source, Index size) -> std::unique_ptr<KernelMatrix> {
        return std::make_unique<PythonKernelMatrix>(std::move(source), size);
      }))
      .def("block",
           [](const KernelMatrix& kernel, const Indices& rows, const Indices& columns, int jobs) {
             return from_matrix(run(jobs, &KernelMatrix::block, kernel, columns, rows));
           })
      .def("mean_diagonal",
           [](const KernelMatrix& kernel, int jobs) {
             return run(jobs, &KernelMatrix::mean_diagonal, kernel);
           })
      .def("choose_rows", [](const KernelMatrix& kernel, std::string_view method, Index count,
                             std::uint64_t seed, int jobs) {
        Random random(seed);
        return to_array(run(jobs, choose_rows, kernel, landmark_method(method), count, random));
      });

  py::class_<KernelSpace>(module, "KernelSpace")
      .def(py::init([](const Table& table, const Schema& schema, std::string_view shape,
                       const std::vector<double>& length_scales, int degree, double offset,
                       int jobs) {
             const KernelFunction function(kernel_shape(shape), {degree, offset});
             return run(jobs, [&](const Executor& executor) {
               return std::make_unique<KernelSpace>(Rows(table, schema), function, length_scales,
                                                    executor);
             });
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>())
      .def_property_readonly(
          "kernel", [](const KernelSpace& space) -> const KernelMatrix& { return space.kernel(); })
      .def_property_readonly("features", &KernelSpace::features)
      .def("choose",
           [](const KernelSpace& space, std::string_view method, Index count, std::uint64_t seed,
              int jobs) {
             const Landmarks landmarks =
                 run(jobs, &KernelSpace::choose, space, landmark_method(method), count, seed);
             return py::make_tuple(from_matrix(landmarks.points), to_array(landmarks.rows));
           })
      .def("encode", [](const KernelSpace& space, const Table& table) {
        return from_matrix(space.encode(Rows(table, space.kernel().rows().schema())));
      });

  module.def("require_map_memory", require_map_memory);
}

void bind_features(py::module_& module) {
  py::class_<FeatureRows>(module, "FeatureRows")
      .def(py::init([](py::object read, Index rows, Index size) -> std::unique_ptr<FeatureRows> {
        return std::make_unique<PythonFeatureRows>(std::move(read), rows, size);
      }))
      .def_property_readonly("size", &FeatureRows::size);

  py::class_<NystroemMap, FeatureRows>(module, "NystroemMap")
      .def(py::init([](const KernelSpace& space, const Array<double>& landmarks, bool float32,
                       int jobs) {
             const Matrix points = space.points(to_matrix(landmarks));
             const Precision wish = float32 ? Precision::float32 : Precision::float64;
             return run(jobs, [&](const Executor& executor) {
               return std::make_unique<NystroemMap>(space.kernel(), points, wish, executor);
             });
           }),
           py::keep_alive<1, 2>())
      .def_property_readonly("rank", &NystroemMap::rank)
      .def("feature_model", &NystroemMap::feature_model);

  module.def("project", [](const Model& model, const Array<double>& directions,
                           const std::vector<double>& intercept, int jobs) {
    return run(jobs, project, model, to_matrix(directions), intercept);
  });
  module.def("whiten", [](const Array<double>& landmark_kernel, int jobs) {
    Matrix values = to_matrix(landmark_kernel);
    if (values.rows() != values.cols() || values.size() == 0) fail("expected a square matrix");
    const Whitening whitening = run(jobs, whiten, std::move(values));
    return py::make_tuple(whitening.rank, to_array(whitening.pivots),
                          from_matrix(whitening.coefficients));
  });
  module.def(
      "transform",
      [](const Model& model, const Table& table, bool float32, int jobs,
         const std::optional<Indices>& selection) {
        const Rows all(table, model.schema());
        const Rows rows = selection ? all.gather(*selection) : all;
        return float32 ? transform_as<float>(model, rows, jobs)
                       : transform_as<double>(model, rows, jobs);
      },
      "model"_a, "table"_a, "float32"_a, "jobs"_a, "selection"_a = py::none());
  module.def("mean_diagonal", [](const Model& model, const Table& table, int jobs) {
    return run(jobs, mean_diagonal, model, Rows(table, model.schema()));
  });
  module.def("times_kernel",
             [](const Model& model, const Table& table, const Array<double>& vectors, int jobs) {
               return from_matrix(
                   run(jobs, times_kernel, model, Rows(table, model.schema()), to_matrix(vectors)));
             });
}

void bind_moments(py::module_& module) {
  using State = std::tuple<double, Array<double>, Array<double>>;
  py::class_<FeatureMoments>(module, "FeatureMoments")
      .def(py::init(
          [](const FeatureRows& features, int jobs) { return run(jobs, moments_of, features); }))
      .def("merged", [](const FeatureMoments& a, const FeatureMoments& b,
                        int jobs) { return run(jobs, merged, a, b); })
      .def("principal_components",
           [](const FeatureMoments& moments, Index count, int jobs) {
             return to_tuple(run(jobs, [&](const Executor& executor) {
               return principal_components(moments, count, executor);
             }));
           })
      .def(py::pickle(
          [](const FeatureMoments& moments) {
            return State(moments.rows, from_matrix(moments.mean), from_matrix(moments.covariance));
          },
          [](const State& state) {
            const auto& [rows, mean, covariance] = state;
            const Matrix square = to_matrix(covariance);
            if (square.rows() != mean.size() || square.cols() != mean.size()) {
              fail("the saved covariance does not match the saved mean");
            }
            return FeatureMoments{rows, Vector::Map(mean.data(), mean.size()), square};
          }));
}

void bind_components(py::module_& module) {
  module.def("principal_components", [](const FeatureRows& features, Index count, int jobs) {
    return to_tuple(run(jobs, [&](const Executor& executor) {
      const auto* map = dynamic_cast<const NystroemMap*>(&features);
      return map != nullptr ? kernel_principal_components(*map, count, executor)
                            : principal_components(moments_of(features, executor), count, executor);
    }));
  });
  module.def("canonical_components", [](const FeatureRows& x, const FeatureRows& y, Index count,
                                        double penalty, int jobs) {
    const CanonicalComponents found = run(jobs, canonical_components, x, y, count, penalty);
    return py::make_tuple(to_tuple(found.x), to_tuple(found.y), from_vector(found.correlations));
  });
}

}  // namespace

void bind_nystroem(py::module_& module) {
  bind_kernels(module);
  bind_features(module);
  bind_moments(module);
  bind_components(module);
}

}  // namespace condex::bindings
