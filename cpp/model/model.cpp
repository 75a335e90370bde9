#include "model/model.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/distribution.hpp"

namespace condex {
namespace {

void choose_classes(const double* scores, Index rows, Index outputs, double* codes) {
  for (Index i = 0; i < rows; ++i) {
    const double* row = scores + i * outputs;
    const Index best = outputs == 1 ? Index{*row > 0} : std::max_element(row, row + outputs) - row;
    codes[i] = static_cast<double>(best);
  }
}

// Blocks small enough to share among the threads and to stay responsive, and large enough for a
// term's batch strategy. A row's result does not depend on its block.
Index block_size(Index rows, double nanoseconds_per_row, int threads) {
  constexpr Index kLargest = 1024;
  constexpr Index kSmallest = 4;
  constexpr double kLongestNanoseconds = 5e7;
  const auto responsive = static_cast<Index>(kLongestNanoseconds / nanoseconds_per_row);
  return std::max(kSmallest, std::min({kLargest, responsive, ceil_div(rows, threads)}));
}

}  // namespace

Model::Model(Schema schema, Head head, std::vector<double> intercept, Terms terms)
    : schema_(std::move(schema)),
      head_(std::move(head)),
      intercept_(std::move(intercept)),
      terms_(std::move(terms)) {
  for (const auto& term : terms_) {
    if (term->outputs() != outputs()) fail("a term and the intercept differ in their outputs");
  }
}

Model Model::with_distribution(std::shared_ptr<const Distribution> distribution) const {
  if (head_.task != Task::regression || outputs() != 1 ||
      distribution->width() != schema_.width() + 1) {
    fail("the distribution does not belong to this model");
  }
  Model extended = *this;
  extended.distribution_ = std::move(distribution);
  return extended;
}

Index Model::width(Output output) const {
  const bool classifies = head_.task == Task::classification;
  if (output != Output::probabilities) {
    return output == Output::prediction && classifies ? 1 : outputs();
  }
  if (!classifies || head_.link == Link::identity) {
    fail("this model gives no probabilities; only a classifier with loss='log_loss' does");
  }
  return head_.classes.size();
}

void Model::predict(const Rows& rows, const double* offsets, Output output, double* out,
                    const Executor& executor) const {
  const Index columns = width(output);
  double cost = 2.0 * static_cast<double>(outputs());
  for (const auto& term : terms_) cost += term->nanoseconds_per_row();
  const Executor sized = executor.sized_for(cost * static_cast<double>(rows.size()));
  sized.for_blocks(rows.all(), block_size(rows.size(), cost, sized.threads()),
                   [&](Range block, int) {
                     Scratch scratch;
                     auto* scores = scratch.take<double>(block.size() * outputs());
                     start_scores(offsets != nullptr ? offsets + block.begin * outputs() : nullptr,
                                  block.size(), scores);
                     for (const auto& term : terms_) term->add_block(rows, block, scores);
                     apply_head(scores, block.size(), output, out + block.begin * columns);
                   });
}

void Model::predict_row(const double* row, const double* offset, Output output, double* out,
                        Scratch& scratch) const {
  auto* scores = scratch.take<double>(outputs());
  start_scores(offset, 1, scores);
  for (const auto& term : terms_) term->add_row(row, scores, scratch);
  apply_head(scores, 1, output, out);
}

void Model::start_scores(const double* offsets, Index rows, double* scores) const {
  for (Index i = 0; i < rows; ++i) {
    for (Index c = 0; c < outputs(); ++c) scores[i * outputs() + c] = intercept_[c];
  }
  if (offsets == nullptr) {
    if (!head_.needs_offset) return;
    fail("this model was fitted with an offset; pass offset=, or offset=0 to leave it out");
  }
  for (Index i = 0; i < rows * outputs(); ++i) {
    if (!std::isfinite(offsets[i])) fail("offset contains NaN or infinity");
    scores[i] += offsets[i];
  }
}

void Model::apply_head(double* scores, Index rows, Output output, double* out) const {
  if (output == Output::prediction && head_.task == Task::classification) {
    return choose_classes(scores, rows, outputs(), out);
  }
  if (width(output) > outputs()) {
    // Two classes share one score. Each probability is its own sigmoid, so that neither rounds to
    // 0.
    for (Index i = 0; i < rows; ++i) {
      out[2 * i] = -scores[i];
      out[2 * i + 1] = scores[i];
    }
    return apply_inverse_link(Link::logit, out, rows, 2);
  }
  std::copy_n(scores, rows * outputs(), out);
  if (output != Output::scores) apply_inverse_link(head_.link, out, rows, outputs());
}

}  // namespace condex
