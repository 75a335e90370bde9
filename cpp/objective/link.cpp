#include "objective/link.hpp"

#include <Eigen/Core>
#include <cmath>
#include <numeric>

#include "simd/loops.hpp"

namespace condex {
namespace {

void exponentiate(double* values, Index count) { simd::loops().exp(values, count); }

void sigmoid(double* scores, Index count) {
  for (Index i = 0; i < count; ++i) scores[i] = -scores[i];
  exponentiate(scores, count);
  for (Index i = 0; i < count; ++i) scores[i] = 1 / (1 + scores[i]);
}

void softmax(double* scores, Index rows, Index outputs) {
  double* const end = scores + rows * outputs;
  for (double* row = scores; row != end; row += outputs) {
    const double largest = Eigen::ArrayXd::Map(row, outputs).maxCoeff();
    for (Index c = 0; c < outputs; ++c) row[c] -= largest;
  }
  exponentiate(scores, rows * outputs);
  for (double* row = scores; row != end; row += outputs) {
    const double total = std::accumulate(row, row + outputs, 0.0);
    for (Index c = 0; c < outputs; ++c) row[c] /= total;
  }
}

}  // namespace

double apply_link(Link link, double mean) {
  if (link == Link::identity) return mean;
  return std::log(link == Link::logit ? mean / (1 - mean) : mean);
}

void apply_inverse_link(Link link, double* scores, Index rows, Index outputs) {
  switch (link) {
    case Link::identity:
      return;
    case Link::log:
      return exponentiate(scores, rows * outputs);
    case Link::logit:
      return sigmoid(scores, rows * outputs);
    case Link::softmax:
      return softmax(scores, rows, outputs);
  }
}

}  // namespace condex
