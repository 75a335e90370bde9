#include "model/distribution.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace condex {

Distribution::Distribution(Model scale, Model cdf, ResidualShape shape,
                           std::vector<double> calibration)
    : scale_(std::move(scale)),
      cdf_(std::move(cdf)),
      shape_(std::move(shape)),
      calibration_(std::move(calibration)) {
  std::ranges::sort(calibration_);
  const auto regresses = [](const Model& model) {
    return model.head().task == Task::regression && !model.head().needs_offset;
  };
  const bool sound =
      regresses(scale_) && regresses(cdf_) && scale_.schema() == cdf_.schema() &&
      scale_.outputs() == 1 && scale_.head().link == Link::log &&
      cdf_.outputs() == std::ssize(shape_.knots) &&
      std::ranges::adjacent_find(shape_.knots, std::greater_equal<>{}) == shape_.knots.end() &&
      shape_.lower_tail > 0 && shape_.upper_tail > 0 && shape_.lowest <= shape_.highest &&
      !calibration_.empty() && calibration_.front() >= 0 && calibration_.back() <= 1;
  if (!sound) fail("the parts of a distribution disagree");
}

double Distribution::nominal_coverage(double coverage) const {
  constexpr double kMax = 1 - 1e-12;
  const auto count = static_cast<double>(calibration_.size());
  const double rank = std::ceil(coverage * (count + 1));
  if (rank <= count) {
    return std::min(kMax, calibration_[static_cast<Index>(std::max(rank, 1.0)) - 1]);
  }
  // Beyond what the held-out rows can tell, the tails' own shape takes over.
  return std::min(kMax, 1 - (1 - calibration_.back()) * (1 - coverage) * (count + 1));
}

}  // namespace condex
