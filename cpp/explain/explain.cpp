#include "explain/explain.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "explain/term.hpp"
#include "serving/predict.hpp"

namespace condex {
namespace {

// Enough rows to repay a tree's tables, and few enough to stay responsive and in cache.
Index block_size(Index rows, Index values_per_row, double nanoseconds_per_row, int threads) {
  constexpr Index kLargest = 256;
  constexpr Index kMaxValues = 65536;
  constexpr double kLongestNanoseconds = 1e8;
  const auto responsive = static_cast<Index>(kLongestNanoseconds / nanoseconds_per_row);
  return std::max<Index>(
      1, std::min({kLargest, kMaxValues / values_per_row, responsive, ceil_div(rows, threads)}));
}

// From the contributions of the coded row's columns to those of the inputs. It spoils the former.
void credit_inputs(const Schema& schema, Contributions coded, Index rows, Contributions inputs) {
  for (Index i = 0; i < rows; ++i) {
    schema.credit_inputs(&coded(i, 0, 0), coded.outputs);
    std::copy_n(&coded(i, 0, 0), inputs.width * inputs.outputs, &inputs(i, 0, 0));
    std::copy_n(&coded.baseline(i, 0), inputs.outputs, &inputs.baseline(i, 0));
  }
}

// Under the identity link the exposure scales each other column's part, and is credited with what
// it adds to the baseline.
void credit_exposure(Index column, Link link, const Rows& rows, Range block, Contributions out) {
  std::vector<double> exposures(block.size());
  rows.read_exposures(block, exposures.data());
  for (Index i = 0; i < block.size(); ++i) {
    for (Index c = 0; c < out.outputs; ++c) {
      if (link == Link::log) {
        out(i, column, c) += std::log(exposures[i]);
        continue;
      }
      for (Index j = 0; j < out.width; ++j) out(i, j, c) *= exposures[i];
      out(i, column, c) += (exposures[i] - 1) * out.baseline(i, c);
    }
  }
}

}  // namespace

void explain(const Model& model, const Rows& rows, const double* offsets, double* out,
             const Executor& executor) {
  if (model.head().task == Task::transform) {
    fail("explain needs a regression or classification model, and this one is a transformer");
  }
  const Index outputs = model.outputs();
  const Index per_row = (rows.width() + 1) * outputs;
  auto cost = static_cast<double>(per_row);
  std::vector<std::unique_ptr<const TermExplainer>> explainers;
  for (const Term& term : model.terms()) {
    explainers.push_back(std::visit([](const auto& kind) { return explainer_of(kind); }, term));
    cost += explainers.back()->nanoseconds_per_row();
  }

  const Executor sized = executor.sized_for(cost * static_cast<double>(rows.size()));
  const Index size = block_size(rows.size(), per_row, cost, sized.threads());
  sized.for_blocks(rows.all(), size, [&](Range block, int) {
    const Schema& schema = model.schema();
    const Contributions result{out + block.begin * (schema.width() + 1) * outputs, schema.width(),
                               outputs};
    std::vector<double> buffer(schema.derived().empty() ? 0 : block.size() * per_row);
    const Contributions contributions{buffer.empty() ? result.values : buffer.data(), rows.width(),
                                      outputs};
    std::fill_n(contributions.values, block.size() * per_row, 0.0);
    for (Index i = 0; i < block.size(); ++i) {
      const double* offset = offsets != nullptr ? offsets + (block.begin + i) * outputs : nullptr;
      start_scores(model, offset, 1, &contributions.baseline(i, 0));
    }
    for (const auto& explainer : explainers) explainer->add_block(rows, block, contributions);
    if (!buffer.empty()) credit_inputs(schema, contributions, block.size(), result);
    if (const auto column = schema.exposure()) {
      credit_exposure(*column, model.head().link, rows, block, result);
    }
  });
}

}  // namespace condex
