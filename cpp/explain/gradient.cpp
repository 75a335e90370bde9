// The chain rule, backwards: from a term to its encoded features, the coded row and the inputs.

#include "explain/gradient.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <utility>
#include <vector>

#include "linalg/matrix.hpp"
#include "serving/packed.hpp"
#include "serving/predict.hpp"

namespace condex {
namespace {

using Method = ColumnEncoding::Method;

// Some coded rows, one after another, and for each a matrix of outputs × coded columns.
struct Tile {
  const double* rows;
  Index size;
  Index width;
  Index outputs;
  double* slopes;

  const double* row(Index i) const { return rows + i * width; }
  Eigen::Map<Matrix> slopes_of(Index i) const {
    return {slopes + i * outputs * width, outputs, width};
  }
};

// Adds a term's slopes to a tile's.
using TermSlopes = std::function<void(const Tile&)>;

// The values along which a feature moves: finite, and not clamped.
class FreeRange {
 public:
  explicit FreeRange(Bounds bounds)
      : lowest_(std::max(bounds.lowest, -kLargest)), highest_(std::min(bounds.highest, kLargest)) {}

  bool holds(double value) const { return value >= lowest_ && value <= highest_; }

 private:
  static constexpr double kLargest = std::numeric_limits<double>::max();

  double lowest_;
  double highest_;
};

// From one output's slopes along the `features` that the encoder made of the tile, which
// `along(row, feature)` gives.
void add_through(const Encoder& encoder, const Tile& tile, Index output, const double* features,
                 const auto& along) {
  for (Index j = 0; j < encoder.inputs(); ++j) {
    const ColumnEncoding& encoding = encoder[j];
    const Index f = encoder.features_of(j).begin;
    const auto add = [&](const auto& slope_at) {
      double* out = tile.slopes + encoding.column * tile.outputs + output;
      const FreeRange free(encoding.bounds);
      for (Index i = 0; i < tile.size; ++i) {
        const double value = tile.row(i)[encoding.column];
        if (!free.holds(value) || encoding.means_missing(value)) continue;
        out[i * tile.outputs * tile.width] += slope_at(i, value);
      }
    };
    if (encoding.method == Method::number) {
      add([&](Index i, double) { return along(i, f); });
    } else if (encoding.method == Method::compressed) {
      const Compression shape = encoding.compression();
      add([&](Index i, double value) {
        return along(i, f) / std::hypot(1.0, (value - shape.middle) / shape.width);
      });
    } else if (encoding.method == Method::circle) {
      add([&](Index i, double) {
        const double* own = features + i * encoder.features() + f;
        return (own[0] * along(i, f + 1) - own[1] * along(i, f)) *
               (2 * std::numbers::pi / encoding.values[0]);
      });
    }
  }
}

TermSlopes slopes_of(const Forest& /*forest*/) {
  return [](const Tile&) {};
}

TermSlopes slopes_of(const Linear& linear) {
  return [&linear](const Tile& tile) {
    const Encoder& encoder = linear.encoder;
    Scratch scratch;
    auto* buffer = scratch.take<double>(tile.size * encoder.features());
    const double* features =
        encoder.encode(tile.rows, tile.size, buffer, Encoder::Infinity::missing);
    for (Index c = 0; c < tile.outputs; ++c) {
      add_through(encoder, tile, c, features,
                  [&](Index, Index f) { return linear.coefficients[f * tile.outputs + c]; });
    }
    for (const Slopes& lines : linear.slopes) {
      for (Index i = 0; i < tile.size; ++i) {
        if (!FreeRange(lines.bounds).holds(tile.row(i)[lines.number])) continue;
        tile.slopes_of(i).col(lines.number) +=
            Vector::Map(lines.of(tile.row(i), tile.outputs).data(), tile.outputs);
      }
    }
  };
}

// The gradient of Σⱼ βⱼ k(‖p - zⱼ‖²) is 2 (p Σⱼ wⱼ - Σⱼ wⱼ zⱼ), where wⱼ = βⱼ k'(‖p - zⱼ‖²).
template <class T>
class KernelSlopes {
 public:
  explicit KernelSlopes(const KernelExpansion& kernel)
      : kernel_(kernel),
        dims_(kernel.metric.dims()),
        landmarks_(kernel.landmarks, dims_),
        coordinates_(by_coordinate(kernel).data(), kernel.size(), dims_, landmarks_),
        sums_(kernel.coefficients.data(), kernel.size(), kernel.outputs(), landmarks_),
        coefficients_(Values::Zero(landmarks_.padded(), kernel.outputs())) {
    for (Index c = 0; c < kernel.outputs(); ++c) {
      const auto own = std::span(kernel.coefficients).subspan(c * kernel.size(), kernel.size());
      scales_.push_back(narrow(own, coefficients_.col(c).data()));
    }
  }

  void operator()(const Tile& tile) const {
    const Mahalanobis& metric = kernel_.metric;
    Scratch scratch;
    const auto take = [&]<class U>(U, Index rows) {
      return Eigen::Array<U, Eigen::Dynamic, Eigen::Dynamic>::Map(scratch.take<U>(rows * tile.size),
                                                                  rows, tile.size);
    };
    const double* features =
        kernel_.encoder.encode(tile.rows, tile.size, take(0.0, metric.features()).data());
    auto points = take(T{}, dims_);
    auto profile = take(T{}, landmarks_.padded());
    auto pulls = take(T{}, landmarks_.padded());
    auto totals = take(0.0, tile.outputs);
    auto centres = take(T{}, dims_);
    metric.apply(features, tile.size, points.data());
    sums_.multiply(landmarks_.evaluate(Profile::slope(kernel_.shape), points.data(), tile.size,
                                       profile.data()),
                   totals.data());
    Matrix along;
    for (Index c = 0; c < tile.outputs; ++c) {
      pulls = profile.colwise() * coefficients_.col(c);
      coordinates_.multiply({pulls.data(), tile.size, pulls.rows()}, centres.data());
      along.resize(dims_, tile.size);
      const double scale = scales_[c];
      for (Index i = 0; i < tile.size; ++i) {
        const double total = totals(c, i);
        for (Index d = 0; d < dims_; ++d)
          along(d, i) = points(d, i) * total - centres(d, i) * scale;
      }
      if (!metric.mixing.empty()) {
        const auto mixing = Matrix::Map(metric.mixing.data(), dims_, metric.features());
        along = multiply(mixing, along, Executor(), Transposed::left);
      }
      add_through(kernel_.encoder, tile, c, features,
                  [&](Index i, Index f) { return 2 * along(f, i) * metric.scales[f]; });
    }
  }

 private:
  using Values = Eigen::Array<T, Eigen::Dynamic, Eigen::Dynamic>;

  static Matrix by_coordinate(const KernelExpansion& kernel) {
    return Matrix::Map(kernel.landmarks.data(), kernel.metric.dims(), kernel.size()).transpose();
  }

  const KernelExpansion& kernel_;
  Index dims_;
  PackedLandmarks<T> landmarks_;
  PackedMatrix<T> coordinates_;
  PackedCoefficients<T> sums_;
  // A column for each output, over its scale.
  Values coefficients_;
  std::vector<double> scales_;
};

TermSlopes slopes_of(const KernelExpansion& kernel) {
  if (kernel.shape > KernelShape::rbf) fail("gradient supports only the Matérn and RBF kernels");
  if (kernel.precision == Precision::float32) return KernelSlopes<float>(kernel);
  return KernelSlopes<double>(kernel);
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

void pass_to_inputs(const Schema& schema, const double* row, MatrixRef slopes) {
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
void pass_through(Link link, const Eigen::Ref<const Vector>& means, MatrixRef slopes) {
  if (link == Link::softmax) slopes.rowwise() -= (means.transpose() * slopes).eval();
  if (link == Link::logit) slopes.array().colwise() *= 1 - means.array();
  if (link != Link::identity) slopes.array().colwise() *= means.array();
}

}  // namespace

void gradient(const Model& model, const Rows& rows, const double* offsets, double* out,
              const Executor& executor) {
  constexpr Index kTileRows = 24;
  constexpr double kNanosecondsPerRow = 2e3;
  const Schema& schema = model.schema();
  const Index outputs = model.outputs();
  const Link link = model.head().link;
  const auto exposure_column = schema.exposure();
  std::vector<TermSlopes> terms;
  for (const Term& term : model.terms()) {
    terms.push_back(std::visit([](const auto& kind) { return slopes_of(kind); }, term));
  }
  Matrix means(outputs, rows.size());
  if (link != Link::identity || exposure_column) {
    predict(model, rows, offsets, Output::unit_scores, means.data(), executor);
    apply_inverse_link(link, means.data(), rows.size(), outputs);
  } else {
    start_scores(model, offsets, rows.size(), means.data());  // Only to check the offsets.
  }
  executor.sized_for(kNanosecondsPerRow * static_cast<double>(rows.size()))
      .for_blocks(rows.all(), kTileRows, [&](Range block, int) {
        const Index values = block.size() * rows.width();
        Scratch scratch;
        const Tile tile{rows.view(block, scratch.take<double>(values)), block.size(), rows.width(),
                        outputs, scratch.take<double>(values * outputs)};
        std::fill_n(tile.slopes, values * outputs, 0.0);
        for (const TermSlopes& add : terms) add(tile);
        for (Index i = block.begin; i < block.end; ++i) {
          auto slopes = tile.slopes_of(i - block.begin);
          pass_to_inputs(schema, tile.row(i - block.begin), slopes);
          pass_through(link, means.col(i), slopes);
          if (exposure_column) {
            double exposure = 0;
            rows.read_exposures({i, i + 1}, &exposure);
            slopes *= exposure;
            slopes.col(*exposure_column) = means.col(i);
          }
          std::copy_n(slopes.data(), outputs * schema.width(), out + i * outputs * schema.width());
        }
      });
}

}  // namespace condex
