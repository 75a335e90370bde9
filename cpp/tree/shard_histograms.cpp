// A shard's histograms: filling them on threads, and adding them over the team.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "tree/shard.hpp"

namespace condex::tree {
namespace {

// One feature's bins, from the `cells` of a slot that it shares with others.
void sum_out_others(const Feature& feature, const CellWord* shared, Index cells, Index words,
                    CellWord* own) {
  std::fill_n(own, feature.cells() * words, 0);
  for (Index cell = 0, bin = 0; cell < cells; bin = bin == feature.missing_bin ? 0 : bin + 1) {
    for (const Index end = cell + feature.stride; cell < end; ++cell) {
      own[bin * words] += shared[cell * words];
      if (words == 2) own[bin * words + 1] += shared[cell * words + 1];
    }
  }
}

}  // namespace

Sums Shard::fill_panel(Index panel, std::span<const std::int32_t> listed, Index part, Range blocks,
                       Workspace& space, CellWord* out) const {
  const Features& features = *features_;
  const Panel& own = features.panels()[panel];
  const auto place = [&](Index f) {
    return words_ * (own.sparse ? features[f].first_cell - features[own.features.begin].first_cell
                                : features[f].slot * simd::kPanelCells);
  };
  const auto gathered = [&](Index f) {
    return own.sparse ? features[f].cells() : own.slots[features[f].slot];
  };
  // A spare slot follows the others.
  const Index end =
      own.sparse ? place(own.features.end - 1) : std::ssize(own.slots) * simd::kPanelCells * words_;
  if (const Index needed = end + simd::kPanelCells * words_; std::ssize(space.bins) < needed)
    space.bins.resize(needed);
  // The features that are not listed gather garbage, which nobody reads.
  CellWord* bins = space.bins.data();
  for (const Index f : listed) std::fill_n(bins + place(f), gathered(f) * words_, 0);
  std::array<CellWord, 2> total{};
  const simd::CellLoops& loops = simd::loops().tree.cells(words_);
  for (const Block& block : std::span(blocks_).subspan(blocks.begin, blocks.size())) {
    const std::span<const RowId> rows = block.sampled.rows(part);
    const CellWord* cells = &block.cells[output_ * padded(block) * words_];
    block.bins.add(panel, loops, {rows.data(), std::ssize(rows), cells}, bins, total.data());
  }
  for (const Index f : listed) {
    const Feature& feature = features[f];
    const bool shares = gathered(f) > feature.cells();
    if (shares) sum_out_others(feature, bins + place(f), gathered(f), words_, bins + end);
    loops.accumulate(bins + (shares ? end : place(f)), feature.cells(), feature.zero_bin,
                     total.data(), out + feature.first_cell * words_);
  }
  return Sums::of_cell(total.data(), words_);
}

// A task fills one panel from one group of blocks. Where rows are the greater part of the work,
// each thread takes its own blocks and their histograms are added. Otherwise they share the panels.
Sums Shard::own_histogram(Index part, const FeatureList& listed, Histogram& out) {
  const Features& features = *features_;
  const Index panels = std::ssize(features.panels());
  const Index blocks = std::ssize(blocks_);
  Index rows = 0;
  for (const Block& block : blocks_) rows += std::ssize(block.sampled.rows(part));
  const double updates = static_cast<double>(rows) * (features.cells_per_row() + 2);
  const double cells = static_cast<double>(features.cells() * std::ssize(listed)) /
                       static_cast<double>(std::max<Index>(1, features.size()));
  const Executor executor = executor_.all_or_one(0.4 * updates + 0.5 * cells);
  const Index threads = executor.threads();
  // This many groups balance the rows that each adds against the cells that a thread merges.
  const double balanced = std::sqrt(updates * static_cast<double>(threads) / (4 * cells + 1));
  const Index max_groups =
      std::max<Index>(1, std::min({static_cast<Index>(balanced), threads, blocks}));
  // A whole fraction of the threads gives each group as many blocks.
  const Index groups = panels >= 4 * threads ? 1 : threads / ceil_div(threads, max_groups);
  if (std::ssize(partial_) < groups - 1) partial_.resize(groups - 1, Histogram(out.size()));

  std::vector<Sums> totals(groups);
  const auto fill = [&](Index task, int thread) {
    const Index group = task / panels;
    const Index panel = task % panels;
    const Range some = features.panels()[panel].features;
    const std::span<const std::int32_t> in_panel(std::ranges::lower_bound(listed, some.begin),
                                                 std::ranges::lower_bound(listed, some.end));
    if (in_panel.empty() && panel > 0) return;
    const Range its_blocks{blocks * group / groups, blocks * (group + 1) / groups};
    CellWord* target = group == 0 ? out.data() : partial_[group - 1].data();
    const Sums total = fill_panel(panel, in_panel, part, its_blocks, spaces_[thread], target);
    if (panel == 0) totals[group] = total;
  };
  if (groups > 1) {
    executor.for_each_pinned(groups * panels, fill);
  } else {
    executor.for_each(panels, fill);
  }
  const auto merge = [&](Index i, int) {
    const Feature& feature = features[listed[i]];
    CellWord* sum = out.data() + feature.first_cell * words_;
    for (const Histogram& more : std::span(partial_).first(groups - 1)) {
      simd::loops().tree.add(sum, &more[feature.first_cell * words_], feature.cells() * words_,
                             sum);
    }
  };
  if (groups > 1) {
    executor.all_or_one(0.5 * cells * static_cast<double>(groups - 1))
        .for_each_pinned(std::ssize(listed), merge);
  }
  return std::accumulate(totals.begin(), totals.end(), Sums{});
}

void Shard::fill(std::span<HistogramOrder> orders) {
  for (HistogramOrder& order : orders)
    order.sums = own_histogram(order.part, *order.listed, *order.out);
  if (team_->has_others() && !orders.empty()) sum_over_team(orders);
}

void Shard::sum_over_team(std::span<HistogramOrder> orders) {
  const auto cells = [&](const HistogramOrder& order, Index f) {
    const Feature& feature = (*features_)[f];
    return std::span(*order.out).subspan(feature.first_cell * words_, feature.cells() * words_);
  };
  message_.clear();
  for (const HistogramOrder& order : orders) {
    const std::array<CellWord, 2> total = order.sums.wide_cell();
    message_.insert(message_.end(), total.begin(), total.end());
    for (const Index f : *order.listed) {
      const std::span<const CellWord> own = cells(order, f);
      message_.insert(message_.end(), own.begin(), own.end());
    }
  }
  team_->sum(message_);
  const CellWord* next = message_.data();
  for (HistogramOrder& order : orders) {
    order.sums = Sums::of_cell(std::exchange(next, next + 2), 2);
    for (const Index f : *order.listed) {
      const std::span<CellWord> summed = cells(order, f);
      std::copy_n(std::exchange(next, next + summed.size()), summed.size(), summed.begin());
    }
  }
}

}  // namespace condex::tree
