// Integrated gradients (Sundararajan et al., 2017) of f(p) = Σⱼ βⱼ k(‖p - zⱼ‖²), along the straight
// path from the training centre to a row's point p. Here p and the zⱼ are measured from that
// centre.
//
// The mean gradient on the path has two parts. That along p is (f(p) - f(0)) p / ‖p‖², exactly.
// That across p is the part across p of -2 Σⱼ βⱼ zⱼ ∫₀¹ k'(‖t p - zⱼ‖²) dt. Only this second part
// needs quadrature, and it adds nothing to the total, so contributions sum to the score whatever
// the quadrature's error.
#include <Eigen/QR>
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "base/scratch.hpp"
#include "explain/quadrature.hpp"
#include "explain/term.hpp"
#include "linalg/matrix.hpp"
#include "serving/packed.hpp"

namespace condex {
namespace {

// The path is cut into equal panels, which are halved until the gradient moves by less than
// kTolerance of its size.
constexpr Index kPanelPoints = 8;
constexpr double kLongestPanel = 3;  // In length scales.
constexpr Index kMaxPanels = 256;
constexpr double kTolerance = 1e-3;
// Every kernel is below rounding at this many length scales.
constexpr double kKernelReach = 37;

struct Centre {
  Vector features;  // Centred and scaled, as Mahalanobis::apply leaves them.
  Vector point;
};

// The metric centres numbers on their mean, but may leave a category's indicators at zero, which is
// like no row. Those take the levels' shares among the landmarks instead.
Centre training_centre(const KernelExpansion& expansion) {
  const Mahalanobis& metric = expansion.metric;
  const Encoder& encoder = expansion.encoder;
  Vector is_indicator = Vector::Zero(metric.features());
  for (Index j = 0; j < encoder.inputs(); ++j) {
    if (encoder[j].method != ColumnEncoding::Method::one_hot) continue;
    is_indicator.segment(encoder.features_of(j).begin, encoder.features_of(j).size()).setOnes();
  }
  if (is_indicator.isZero()) return {is_indicator, Vector::Zero(metric.dims())};
  const Vector mean =
      Matrix::Map(expansion.landmarks.data(), metric.dims(), expansion.size()).rowwise().mean();
  if (metric.mixing.empty())
    return {mean.cwiseProduct(is_indicator), mean.cwiseProduct(is_indicator)};
  const Matrix mixing = Matrix::Map(metric.mixing.data(), metric.dims(), metric.features());
  const Vector features = mixing.colPivHouseholderQr().solve(mean).cwiseProduct(is_indicator);
  return {features, mixing * features};
}

template <class T>
class IntegratedGradients final : public TermExplainer {
 public:
  explicit IntegratedGradients(const KernelExpansion& expansion)
      : expansion_(expansion),
        dims_(expansion_.metric.dims()),
        centre_(training_centre(expansion_)),
        landmarks_(Matrix::Map(expansion_.landmarks.data(), dims_, expansion_.size()).colwise() -
                   centre_.point),
        coefficients_(expansion_.coefficients.data(), expansion_.size(), expansion.outputs()),
        packed_(expansion_.landmarks, dims_),
        packed_coefficients_(coefficients_.data(), expansion.size(), expansion.outputs(), packed_),
        reach_(landmarks_.colwise().norm().maxCoeff() + kKernelReach),
        at_centre_(value_at(centre_.point.cast<T>())) {}

  double nanoseconds_per_row() const override {
    return 8 * kPanelPoints *
           (packed_.nanoseconds_per_point() +
            kNanosecondsPerProduct * static_cast<double>(coefficients_.size()));
  }

  void add_block(const Rows& rows, Range block, Contributions out) const override {
    const Encoder& encoder = expansion_.encoder;
    std::vector<double> row(encoder.width());
    Vector buffer(encoder.features());
    Vector features(encoder.features());
    Vector point(dims_);
    Eigen::VectorX<T> narrow_point(dims_);
    for (Index i = 0; i < block.size(); ++i) {
      rows.read({block.begin + i, block.begin + i + 1}, row.data());
      const double* encoded = encoder.encode(row.data(), 1, buffer.data());
      expansion_.metric.rescale(encoded, features.data());
      expansion_.metric.apply(encoded, 1, point.data());
      expansion_.metric.apply(encoded, 1, narrow_point.data());
      features -= centre_.features;
      point -= centre_.point;
      const Matrix gradient = unmixed(mean_gradient(point, value_at(narrow_point) - at_centre_));
      for (Index c = 0; c < out.outputs; ++c) {
        for (Index j = 0; j < encoder.inputs(); ++j) {
          const Range own = encoder.features_of(j);
          for (Index f = own.begin; f < own.end; ++f)
            out(i, encoder[j].column, c) += features[f] * gradient(f, c);
        }
        out.baseline(i, c) += at_centre_[c];
      }
    }
  }

 private:
  // The same bits as a prediction.
  Vector value_at(const Eigen::VectorX<T>& point) const {
    Scratch scratch;
    Vector values(coefficients_.cols());
    packed_coefficients_.multiply(packed_.evaluate(Profile::kernel(expansion_.shape), point.data(),
                                                   1, scratch.take<T>(packed_.padded())),
                                  values.data());
    return values;
  }

  // A gradient with respect to the point, as one with respect to the scaled features.
  Matrix unmixed(const Matrix& gradient) const {
    const Mahalanobis& metric = expansion_.metric;
    if (metric.mixing.empty()) return gradient;
    return Matrix::Map(metric.mixing.data(), dims_, metric.features()).transpose() * gradient;
  }

  // One column for each output, whose score changes by `rise` along the path.
  Matrix mean_gradient(const Vector& point, const Vector& rise) const {
    const double length = point.norm();
    const Vector direction = point.normalized();  // Zero at the centre.
    const Matrix along = direction * rise.transpose() / (length > 0 ? length : 1);
    const double end = std::min(1.0, reach_ / length);
    const auto estimate = [&](Index panels) -> Matrix {
      const Matrix pull = landmark_pull(point, end, panels);
      return along + (pull - direction * (direction.transpose() * pull));
    };
    const double needed = std::ceil(end * length / kLongestPanel);
    auto panels = static_cast<Index>(needed < kMaxPanels ? std::max(needed, 1.0) : kMaxPanels);
    Matrix gradient = estimate(panels);
    while (panels < kMaxPanels) {
      panels = std::min(2 * panels, kMaxPanels);
      const Matrix coarse = std::exchange(gradient, estimate(panels));
      const Eigen::ArrayXd change = (gradient - coarse).cwiseAbs().colwise().sum();
      const Eigen::ArrayXd size = gradient.cwiseAbs().colwise().sum();
      if ((change <= kTolerance * size).all()) break;
    }
    return gradient;
  }

  // -2 Σⱼ βⱼ zⱼ ∫ k'(‖t p - zⱼ‖²) dt, from t = 0 to `end`.
  Matrix landmark_pull(const Vector& point, double end, Index panels) const {
    Scratch scratch;
    auto* points = scratch.take<T>(kPanelPoints * dims_);
    auto* slopes = scratch.take<T>(kPanelPoints * packed_.padded());
    std::array<T, kPanelPoints> weights;
    std::ranges::copy(rule_.weights, weights.begin());
    Vector integrals = Vector::Zero(packed_.padded());
    const double width = end / static_cast<double>(panels);
    for (Index panel = 0; panel < panels; ++panel) {
      for (Index q = 0; q < kPanelPoints; ++q) {
        const double t = (static_cast<double>(panel) + rule_.points[q]) * width;
        Eigen::VectorX<T>::Map(points + q * dims_, dims_) = (centre_.point + t * point).cast<T>();
      }
      simd::kernels<T>().scatter(
          packed_.evaluate(Profile::slope(expansion_.shape), points, kPanelPoints, slopes),
          weights.data(), -2 * width, 1, integrals.data());
    }
    const Matrix weighted = integrals.head(packed_.count()).asDiagonal() * coefficients_;
    return landmarks_ * weighted;
  }

  const KernelExpansion& expansion_;
  Index dims_;
  Centre centre_;
  Matrix landmarks_;  // Measured from the centre, unlike packed_.
  Eigen::Map<const Matrix> coefficients_;
  PackedLandmarks<T> packed_;
  PackedCoefficients<T> packed_coefficients_;
  double reach_;  // The term is zero farther than this from the centre.
  Vector at_centre_;
  Quadrature rule_ = gauss_legendre(kPanelPoints);
};

}  // namespace

std::unique_ptr<const TermExplainer> explainer_of(const KernelExpansion& expansion) {
  if (expansion.shape > KernelShape::rbf) {
    fail("explain supports only the Matérn and RBF kernels");
  }
  if (expansion.precision == Precision::float32) {
    return std::make_unique<IntegratedGradients<float>>(expansion);
  }
  return std::make_unique<IntegratedGradients<double>>(expansion);
}

}  // namespace condex
