#include "explain/explain.hpp"

#include <algorithm>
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
    const Contributions contributions{out + block.begin * per_row, rows.width(), outputs};
    std::fill_n(contributions.values, block.size() * per_row, 0.0);
    for (Index i = 0; i < block.size(); ++i) {
      const double* offset = offsets != nullptr ? offsets + (block.begin + i) * outputs : nullptr;
      start_scores(model, offset, 1, &contributions.baseline(i, 0));
    }
    for (const auto& explainer : explainers) explainer->add_block(rows, block, contributions);
  });
}

}  // namespace condex
