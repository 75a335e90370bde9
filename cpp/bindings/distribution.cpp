#include <memory>
#include <numeric>

#include "bindings/bindings.hpp"
#include "serving/row_distribution.hpp"

namespace condex::bindings {
namespace {

const Distribution& distribution_of(const Model& model) {
  if (model.distribution() == nullptr) {
    fail("this model predicts only a mean; fit a ConditionalDistribution for quantiles");
  }
  return *model.distribution();
}

// Applies a method of each row's distribution to that row of `arguments`, or to its only row. The
// rows are those of the table from `first` on, one for each mean.
template <double (RowDistribution::*kMethod)(double) const>
Array<double> at_each_row(const Model& model, const Table& table, Index first,
                          const Array<double>& means, const Array<double>& arguments, int jobs) {
  const Distribution& distribution = distribution_of(model);
  std::vector<Index> indices(means.size());
  std::iota(indices.begin(), indices.end(), first);
  const Rows rows = Rows(table, model.schema()).select(std::move(indices));
  const bool shared = arguments.shape(0) == 1;
  if (!shared && arguments.shape(0) != rows.size()) fail("each row needs a row of arguments");
  const Index count = arguments.shape(1);
  Array<double> result({rows.size(), count});
  double* out = result.mutable_data();
  run_native(jobs, py::none(), [&](const Executor& executor) {
    for_each_row(distribution, rows, means.data(), executor,
                 [&](Index i, const RowDistribution& row) {
                   const double* own = arguments.data() + (shared ? 0 : i * count);
                   for (Index j = 0; j < count; ++j) out[i * count + j] = (row.*kMethod)(own[j]);
                 });
  });
  return result;
}

// The outlyingness of targets under distributions whose parts were predicted elsewhere.
std::vector<double> outlyingness(const ResidualShape& shape, const Array<double>& means,
                                 const Array<double>& scales, const Array<double>& levels,
                                 const Array<double>& targets) {
  const Index knots = std::ssize(shape.knots);
  const Index rows = targets.size();
  if (knots == 0 || means.size() != rows || scales.size() != rows ||
      levels.size() != rows * knots) {
    fail("the parts of the distributions differ in size");
  }
  std::vector<double> result(rows);
  std::vector<double> own(knots);
  for (Index i = 0; i < rows; ++i) {
    std::copy_n(levels.data() + i * knots, knots, own.begin());
    result[i] = RowDistribution(shape, means.data()[i], scales.data()[i], own)
                    .outlyingness(targets.data()[i]);
  }
  return result;
}

}  // namespace

void bind_distribution(py::module_& module) {
  py::class_<ResidualShape>(module, "ResidualShape")
      .def(py::init<std::vector<double>, double, double, double, double>(), "knots"_a,
           "lower_tail"_a, "upper_tail"_a, "lowest"_a, "highest"_a)
      .def("outlyingness", outlyingness, "means"_a, "scales"_a, "levels"_a, "targets"_a);

  module.def(
      "with_distribution",
      [](const Model& mean, const Model& scale, const Model& cdf, const ResidualShape& shape,
         std::vector<double> calibration) {
        return mean.with_distribution(
            std::make_shared<Distribution>(scale, cdf, shape, std::move(calibration)));
      },
      "mean"_a, "scale"_a, "cdf"_a, "shape"_a, "calibration"_a);
  module.def("row_quantiles", at_each_row<&RowDistribution::quantile>);
  module.def("row_cdfs", at_each_row<&RowDistribution::cdf>);
  module.def("nominal_coverage", [](const Model& model, double coverage) {
    return distribution_of(model).nominal_coverage(coverage);
  });
}

}  // namespace condex::bindings
