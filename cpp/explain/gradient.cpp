// The chain rule, backwards: from a term to its encoded features, the coded row and the inputs.

#include "explain/gradient.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <utility>
#include <vector>

#include "linalg/matrix.hpp"
#include "serving/packed.hpp"
#include "serving/predict.hpp"

namespace condex {
namespace {

using Method = ColumnEncoding::Method;

// Adds a term's slopes at a coded row to a matrix of outputs × coded columns.
using TermSlopes = std::function<void(const double* row, Matrix& slopes)>;

bool moves_freely(double value, const Bounds& bounds) {
  return std::isfinite(value) && bounds(value) == value;
}

// From slopes along the features that `encoder` made of `row`, which are outputs × features.
void add_through(const Encoder& encoder, const double* row, const double* features,
                 const MatrixView& along_features, Matrix& slopes) {
  for (Index j = 0; j < encoder.inputs(); ++j) {
    const ColumnEncoding& encoding = encoder[j];
    const double value = row[encoding.column];
    if (!moves_freely(value, encoding.bounds) || encoding.means_missing(value)) continue;
    const Index f = encoder.features_of(j).begin;
    auto own = slopes.col(encoding.column);
    if (encoding.method == Method::number) {
      own += along_features.col(f);
    } else if (encoding.method == Method::compressed) {
      const auto [middle, width] = encoding.compression();
      own += along_features.col(f) / std::hypot(1.0, (value - middle) / width);
    } else if (encoding.method == Method::circle) {
      own += (features[f] * along_features.col(f + 1) - features[f + 1] * along_features.col(f)) *
             (2 * std::numbers::pi / encoding.values[0]);
    }
  }
}

TermSlopes slopes_of(const Forest& /*forest*/) {
  return [](const double*, Matrix&) {};
}

TermSlopes slopes_of(const Linear& linear) {
  return [&linear](const double* row, Matrix& slopes) {
    const Encoder& encoder = linear.encoder;
    Vector buffer(encoder.features());
    add_through(encoder, row, encoder.encode(row, 1, buffer.data(), Encoder::Infinity::missing),
                Matrix::Map(linear.coefficients.data(), linear.outputs, encoder.features()),
                slopes);
    for (const Slopes& lines : linear.slopes) {
      if (!moves_freely(row[lines.number], lines.bounds)) continue;
      slopes.col(lines.number) += Vector::Map(lines.of(row, linear.outputs).data(), linear.outputs);
    }
  };
}

// The gradient of Σⱼ βⱼ k(‖p - zⱼ‖²) is 2 Σⱼ βⱼ k'(‖p - zⱼ‖²) (p - zⱼ).
TermSlopes slopes_of(const KernelExpansion& kernel) {
  if (kernel.shape > KernelShape::rbf) fail("gradient supports only the Matérn and RBF kernels");
  const Mahalanobis& metric = kernel.metric;
  return [&, packed = PackedLandmarks<double>(kernel.landmarks, metric.dims())](const double* row,
                                                                                Matrix& slopes) {
    Scratch scratch;
    const double* features = kernel.encoder.encode(row, 1, scratch.take<double>(metric.features()));
    Vector point(metric.dims());
    metric.apply(features, 1, point.data());
    auto* profile = scratch.take<double>(packed.padded());
    packed.evaluate(Profile::slope(kernel.shape), point.data(), 1, profile);
    const Matrix pulls = Vector::Map(profile, kernel.size()).asDiagonal() *
                         Matrix::Map(kernel.coefficients.data(), kernel.size(), kernel.outputs());
    const auto landmarks = Matrix::Map(kernel.landmarks.data(), metric.dims(), kernel.size());
    Matrix along = 2 * pulls.transpose() * (-(landmarks.colwise() - point)).transpose();
    if (!metric.mixing.empty()) {
      along = along * Matrix::Map(metric.mixing.data(), metric.dims(), metric.features());
    }
    along = along * Vector::Map(metric.scales.data(), metric.features()).asDiagonal();
    add_through(kernel.encoder, row, features, along, slopes);
  };
}

// Along each operand. Whole days and levels are steps, and have none.
std::pair<double, double> partial_derivatives(const DerivedFeature& feature, const double* row) {
  constexpr double kSecondsPerHour = 3600;
  const double a = row[feature.first];
  const double b = feature.second == DerivedFeature::kNone ? 0 : row[feature.second];
  switch (feature.operation) {
    case Operation::sum:
      return {1, 1};
    case Operation::difference:
      return {1, -1};
    case Operation::ratio:
      return {1 / b, -a / b / b};
    case Operation::product:
      return {b, a};
    case Operation::time_of_day:
      return {1 / kSecondsPerHour, 0};
    default:
      return {0, 0};
  }
}

void pass_to_inputs(const Schema& schema, const double* row, Matrix& slopes) {
  for (Index j = schema.coded_width() - 1; j >= schema.width(); --j) {
    if (std::isnan(row[j])) continue;
    const DerivedFeature& feature = *schema.derivation(j);
    const auto [first, second] = partial_derivatives(feature, row);
    slopes.col(feature.first) += first * slopes.col(j);
    if (feature.second != DerivedFeature::kNone)
      slopes.col(feature.second) += second * slopes.col(j);
  }
  for (const Index j : schema.categories()) slopes.col(j).setZero();
}

// From slopes of the scores to those of `means`, which are the inverse link's values.
void pass_through(Link link, const Vector& means, Matrix& slopes) {
  if (link == Link::softmax) slopes.rowwise() -= (means.transpose() * slopes).eval();
  if (link == Link::logit) slopes.array().colwise() *= 1 - means.array();
  if (link != Link::identity) slopes.array().colwise() *= means.array();
}

}  // namespace

void gradient(const Model& model, const Rows& rows, const double* offsets, double* out,
              const Executor& executor) {
  constexpr Index kBlock = 32;
  constexpr double kNanosecondsPerRow = 1e4;
  const Schema& schema = model.schema();
  const Index outputs = model.outputs();
  std::vector<TermSlopes> terms;
  for (const Term& term : model.terms()) {
    terms.push_back(std::visit([](const auto& kind) { return slopes_of(kind); }, term));
  }
  Matrix means(outputs, rows.size());
  predict(model, rows, offsets, Output::unit_scores, means.data(), executor);
  apply_inverse_link(model.head().link, means.data(), rows.size(), outputs);
  executor.sized_for(kNanosecondsPerRow * static_cast<double>(rows.size()))
      .for_blocks(rows.all(), kBlock, [&](Range block, int) {
        Vector row(schema.coded_width());
        Matrix slopes(outputs, schema.coded_width());
        for (Index i = block.begin; i < block.end; ++i) {
          rows.read({i, i + 1}, row.data());
          slopes.setZero();
          for (const TermSlopes& add : terms) add(row.data(), slopes);
          pass_to_inputs(schema, row.data(), slopes);
          pass_through(model.head().link, means.col(i), slopes);
          if (const auto column = schema.exposure()) {
            double exposure = 0;
            rows.read_exposures({i, i + 1}, &exposure);
            slopes *= exposure;
            slopes.col(*column) = means.col(i);
          }
          std::copy_n(slopes.data(), outputs * schema.width(), out + i * outputs * schema.width());
        }
      });
}

}  // namespace condex
