#include "serving/forest_rulers.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "base/scratch.hpp"
#include "simd/loops.hpp"

namespace condex {
namespace {

using simd::kMissingByte;
using simd::kTileRows;

// Whether sparse rows are read sooner with their zeros than entry by entry.
bool is_nearly_dense(const Rows& rows, Range tile) {
  constexpr Index kWidest = 2048;
  constexpr Index kZerosPerEntry = 8;
  if (rows.width() > kWidest) return false;
  Index entries = 0;
  rows.for_entries(tile, [&](Index, Index, double) { ++entries; });
  return tile.size() * rows.width() <= kZerosPerEntry * entries;
}

// The columns of a tile of rows. Where coded rows lie one after another, the columns that share a
// cache line are transposed together.
class Columns {
 public:
  Columns(const Rows& rows, Range tile, Index wanted, Scratch& scratch)
      : rows_(rows), tile_(tile), buffer_(scratch.take<double>(kTogether * kStride)) {
    if (rows.is_sparse()) {
      coded_ = rows.view(tile, scratch.take<double>(tile.size() * rows.width()));
    } else if (kTogether * wanted >= 2 * rows.width()) {
      // A view of no rows writes nothing, and is null unless the table itself holds coded rows.
      coded_ = rows.view({tile.begin, tile.begin}, nullptr);
      if (coded_ != nullptr) ahead_ = std::min(tile.size(), rows.size() - tile.end) * rows.width();
    }
  }

  // Valid until the next call.
  const double* operator[](Index column) {
    if (coded_ == nullptr) {
      rows_.read_column(column, tile_, buffer_);
      return buffer_;
    }
    const Index width = rows_.width();
    if (column < held_.begin || column >= held_.end) {
      held_ = {column, std::min(width, column + kTogether)};
      simd::loops().matrix.transpose({coded_ + column, held_.size(), tile_.size(), width}, buffer_,
                                     kStride);
    }
    // The next tile is fetched a share at a time, so that few loads wait for memory together.
    for (; fetched_ < std::min(ahead_, (column + 1) * tile_.size()); fetched_ += kTogether) {
      __builtin_prefetch(coded_ + tile_.size() * width + fetched_, 0, 2);
    }
    return buffer_ + (column - held_.begin) * kStride;
  }

 private:
  static constexpr Index kTogether = 8;
  // A power of two would put all the columns in the same sets of the cache.
  static constexpr Index kStride = kTileRows + kTogether;

  const Rows& rows_;
  Range tile_;
  double* buffer_;
  const double* coded_ = nullptr;
  Range held_;
  // The values of the next tile, and those of them that have been asked for.
  Index ahead_ = 0;
  Index fetched_ = 0;
};

}  // namespace

Trees ForestRulers::longest_run(Trees trees, Index rulers) {
  std::unordered_map<Index, std::unordered_set<double>> thresholds;
  for (const Tree& tree : trees) {
    for (const TreeNode& node : tree.nodes) {
      if (node.is_leaf()) continue;
      auto& seen = thresholds[node.feature];
      if (seen.insert(node.threshold).second && seen.size() % Cuts::kMaxPoints == 1) --rulers;
    }
    if (rulers < 0) return {trees.data(), &tree};
  }
  return trees;
}

ForestRulers::ForestRulers(const ForestInputs& inputs) : inputs_(&inputs) {
  std::vector<std::vector<double>> thresholds(inputs.size());
  for (const Tree* tree : inputs.trees()) {
    for (const TreeNode& node : tree->nodes) {
      if (!node.is_leaf()) thresholds[inputs.input_of(node.feature)].push_back(node.threshold);
    }
  }
  for (Index input = 0; input < inputs.size(); ++input) {
    std::vector<double>& points = thresholds[input];
    std::ranges::sort(points);
    points.erase(std::ranges::unique(points).begin(), points.end());
    starts_.push_back(size());
    for (const Range some : Range{0, std::ssize(points)}.split(Cuts::kMaxPoints)) {
      rulers_.push_back({input, Cuts({points.begin() + some.begin, points.begin() + some.end})});
    }
  }
  starts_.push_back(size());
}

ForestRulers::Mark ForestRulers::mark_of(const TreeNode& split) const {
  const Index input = inputs_->input_of(split.feature);
  const auto ruler = std::partition_point(
      rulers_.begin() + starts_[input], rulers_.begin() + starts_[input + 1],
      [&](const Ruler& one) { return one.cuts.points().back() < split.threshold; });
  return {ruler - rulers_.begin(), ruler->cuts.rank(split.threshold, kMissingByte)};
}

void ForestRulers::measure(Index ruler, const double* values, Index count,
                           std::uint8_t* lane) const {
  if (!has_levels(ruler)) return rulers_[ruler].cuts.rank(values, count, kMissingByte, lane);
  for (Index i = 0; i < count; ++i) lane[i] = level_slot(values[i], kMissingByte);
}

// Sorts what a sparse table stores by input, since values are ranked much faster together.
void ForestRulers::for_lanes_of_entries(const Rows& rows, Range tile, Visitor visit) const {
  Scratch scratch;
  // Counted two places on, so that filling turns the ends into the starts.
  const std::span starts(scratch.take<Index>(inputs_->size() + 2), inputs_->size() + 2);
  std::ranges::fill(starts, 0);
  inputs_->for_entries(rows, tile, [&](Index, Index input, double) { ++starts[input + 2]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  auto* values = scratch.take<double>(starts.back());
  auto* places = scratch.take<std::uint16_t>(starts.back());
  inputs_->for_entries(rows, tile, [&](Index i, Index input, double value) {
    const Index at = starts[input + 1]++;
    values[at] = value;
    places[at] = i;
  });
  std::array<std::uint8_t, kTileRows> bytes;
  alignas(64) std::array<std::uint8_t, kTileRows> lane;
  for (Index ruler = 0; ruler < size(); ++ruler) {
    const Index input = rulers_[ruler].input;
    const Range own{starts[input], starts[input + 1]};
    const double absent = inputs_->absent(input, rows);
    measure(ruler, &absent, 1, bytes.data());
    lane.fill(bytes[0]);
    measure(ruler, values + own.begin, own.size(), bytes.data());
    for (Index i = 0; i < own.size(); ++i) lane[places[own.begin + i]] = bytes[i];
    visit(ruler, lane.data());
  }
}

void ForestRulers::for_lanes(const Rows& rows, Range tile, Visitor visit) const {
  if (rows.is_sparse() && !is_nearly_dense(rows, tile)) {
    return for_lanes_of_entries(rows, tile, visit);
  }
  Scratch scratch;
  Columns columns(rows, tile, inputs_->size(), scratch);
  std::array<double, kTileRows> looked_up;
  alignas(64) std::array<std::uint8_t, kTileRows> lane{};
  for (Index input = 0; input < inputs_->size(); ++input) {
    const ForestInput& source = (*inputs_)[input];
    const double* values = columns[source.column];
    if (source.table != nullptr) {
      std::transform(values, values + tile.size(), looked_up.begin(), source);
      values = looked_up.data();
    }
    for (Index ruler = starts_[input]; ruler < starts_[input + 1]; ++ruler) {
      measure(ruler, values, tile.size(), lane.data());
      visit(ruler, lane.data());
    }
  }
}

}  // namespace condex
