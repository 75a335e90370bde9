#include "serving/predict.hpp"

#include <algorithm>
#include <cmath>

#include "model/distribution.hpp"
#include "simd/loops.hpp"

namespace condex {
namespace {

// Overwrites the scores.
void choose_classes(const Head& head, double* scores, Index rows, Index outputs, double* codes) {
  if (outputs > 1 && !head.several_labels) {
    for (Index i = 0; i < rows; ++i) {
      const double* row = scores + i * outputs;
      codes[i] = static_cast<double>(std::max_element(row, row + outputs) - row);
    }
    return;
  }
  if (head.threshold) apply_inverse_link(head.link, scores, rows, outputs);
  for (Index i = 0; i < rows * outputs; ++i) {
    codes[i] = (head.threshold ? scores[i] >= *head.threshold : scores[i] > 0) ? 1 : 0;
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

void apply_head(const Model& model, double* scores, Index rows, Output output, double* out) {
  const Index outputs = model.outputs();
  if (output == Output::prediction && model.head().task == Task::classification) {
    return choose_classes(model.head(), scores, rows, outputs, out);
  }
  if (model.width(output) > outputs) {
    // Two classes share one score. Each probability is its own sigmoid, so neither rounds to 0.
    for (Index i = 0; i < rows; ++i) {
      out[2 * i] = -scores[i];
      out[2 * i + 1] = scores[i];
    }
    return apply_inverse_link(Link::logit, out, rows, 2);
  }
  std::copy_n(scores, rows * outputs, out);
  if (output == Output::scores || output == Output::unit_scores) return;
  apply_inverse_link(model.head().link, out, rows, outputs);
}

// Changes one row's values from those at an exposure of one.
void apply_exposure(const Model& model, double exposure, Output output, double* values) {
  if (output == Output::unit_scores) return;
  const bool is_logarithm = output == Output::scores && model.head().link == Link::log;
  for (double& value : std::span(values, model.outputs())) {
    value = is_logarithm ? value + std::log(exposure) : value * exposure;
  }
}

}  // namespace

const Engines& compile(const Model& model) {
  return model.compiled().get([&] {
    Engines engines;
    for (const Term& term : model.terms()) {
      std::visit([&](const auto& kind) { add_engines(kind, engines); }, term);
    }
    return engines;
  });
}

void prepare(const Model& model) {
  simd::loops();
  compile(model);
  if (model.distribution() == nullptr) return;
  for (const Model* stage : model.distribution()->stages()) compile(*stage);
}

void predict(const Model& model, const Rows& rows, const double* offsets, Output output,
             double* out, const Executor& executor) {
  const Index outputs = model.outputs();
  const Index columns = model.width(output);
  const Engines& engines = compile(model);
  double cost = 2.0 * static_cast<double>(outputs);
  for (const auto& engine : engines) cost += engine->nanoseconds_per_row();
  const Executor sized = executor.sized_for(cost * static_cast<double>(rows.size()));
  sized.for_blocks(
      rows.all(), block_size(rows.size(), cost, sized.threads()), [&](Range block, int) {
        Scratch scratch;
        auto* scores = scratch.take<double>(block.size() * outputs);
        start_scores(model, offsets != nullptr ? offsets + block.begin * outputs : nullptr,
                     block.size(), scores);
        for (const auto& engine : engines) engine->add_block(rows, block, scores);
        apply_head(model, scores, block.size(), output, out + block.begin * columns);
        if (!model.schema().exposure()) return;
        auto* exposures = scratch.take<double>(block.size());
        rows.read_exposures(block, exposures);
        for (Index i = 0; i < block.size(); ++i) {
          apply_exposure(model, exposures[i], output, out + (block.begin + i) * columns);
        }
      });
}

void predict_row(const Model& model, const double* row, const double* offset, Output output,
                 double* out, Scratch& scratch) {
  const Index outputs = model.outputs();
  auto* scores = scratch.take<double>(outputs);
  start_scores(model, offset, 1, scores);
  const Schema& schema = model.schema();
  const double* coded = row;
  if (schema.exposure() || !schema.derived().empty()) {
    auto* whole = scratch.take<double>(schema.coded_width());
    std::copy_n(row, schema.width(), whole);
    schema.complete_row(whole);
    coded = whole;
  }
  for (const auto& engine : compile(model)) engine->add_row(coded, scores, scratch);
  apply_head(model, scores, 1, output, out);
  if (const auto column = schema.exposure()) {
    apply_exposure(model, schema.checked_exposure(row[*column]), output, out);
  }
}

void start_scores(const Model& model, const double* offsets, Index rows, double* scores) {
  const Index outputs = model.outputs();
  for (Index i = 0; i < rows; ++i) {
    for (Index c = 0; c < outputs; ++c) scores[i * outputs + c] = model.intercept()[c];
  }
  if (offsets == nullptr) {
    if (!model.head().needs_offset) return;
    fail("this model was fitted with an offset; pass offset=, or offset=0 to leave it out");
  }
  for (Index i = 0; i < rows * outputs; ++i) {
    if (!std::isfinite(offsets[i])) fail("offset contains NaN or infinity");
    scores[i] += offsets[i];
  }
}

}  // namespace condex
