#include "serving/forest_sweep.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "simd/loops.hpp"

namespace condex {
namespace {

using simd::ByteSet;
using simd::SweepTile;

constexpr std::size_t kMaxLeaves = 256;
constexpr std::uint8_t kMissingByte = 255;
// Makes signed bytes compare as the unsigned ones would.
constexpr unsigned kSignBit = 128;

std::uint32_t repeated(Index byte) { return static_cast<std::uint32_t>(byte) * 0x01010101U; }

ByteSet byte_set(const LevelSet& members) {
  ByteSet set{};
  for (unsigned byte = 0; byte < members.size(); ++byte) {
    set.masks[ByteSet::slot(byte)] |= members[byte] ? ByteSet::bit(byte) : 0;
  }
  return set;
}

// Whether sparse rows are read sooner with their zeros than entry by entry.
bool is_nearly_dense(const Rows& rows, Range tile) {
  constexpr Index kWidest = 2048;
  constexpr Index kZerosPerEntry = 8;
  if (rows.width() > kWidest) return false;
  Index entries = 0;
  rows.for_entries(tile, [&](Index, Index, double) { ++entries; });
  return tile.size() * rows.width() <= kZerosPerEntry * entries;
}

simd::Ladder ladder_of(const Cuts& cuts) {
  constexpr Index kRun = simd::Ladder::kRun;
  simd::Ladder ladder;
  ladder.points.fill(INFINITY);
  std::ranges::copy(cuts.points(), ladder.points.begin());
  for (Index run = 0; run < kRun; ++run) ladder.run_ends[run] = ladder.points[(run + 1) * kRun - 1];
  return ladder;
}

// From ranks or levels in the first lane of a pair to both lanes, as a Ruler describes them.
inline void complete_pair(bool has_levels, Index rows, std::uint8_t* first) {
  std::uint8_t* second = first + rows;
  if (has_levels) {
    std::transform(first, first + rows, second, ByteSet::bit);
    return;
  }
  for (Index i = 0; i < rows; ++i) first[i] ^= kSignBit;
  for (Index i = 0; i < rows; ++i) second[i] = first[i] + 1;
}

}  // namespace

bool ForestSweep::suits(Trees trees) {
  return std::ranges::all_of(trees,
                             [](const Tree& tree) { return tree.nodes.size() < 2 * kMaxLeaves; });
}

Trees ForestSweep::longest_run(Trees trees) {
  std::unordered_map<Index, std::unordered_set<double>> thresholds;
  Index rulers = 0;
  for (const Tree& tree : trees) {
    for (const TreeNode& node : tree.nodes) {
      if (node.is_leaf()) continue;
      auto& seen = thresholds[node.feature];
      if (seen.insert(node.threshold).second && seen.size() % Cuts::kMaxPoints == 1) ++rulers;
    }
    if (rulers > kMaxRowRulers) return {trees.data(), &tree};
  }
  return trees;
}

ForestSweep::ForestSweep(const ForestInputs& inputs) : inputs_(&inputs) {
  add_rulers();
  for (const Tree* tree : inputs.trees()) add_tree(*tree);
  bundles_ = ForestBundles::of(trees(), std::ssize(inputs.trees()), 2 * std::ssize(rulers_));
  if (bundles_) {
    for (const Ruler& ruler : rulers_) ladders_.push_back(ladder_of(ruler.cuts));
  }
}

void ForestSweep::add_rulers() {
  std::vector<std::vector<double>> thresholds(inputs_->size());
  for (const Tree* tree : inputs_->trees()) {
    for (const TreeNode& node : tree->nodes) {
      if (!node.is_leaf()) thresholds[inputs_->input_of(node.feature)].push_back(node.threshold);
    }
  }
  for (Index input = 0; input < inputs_->size(); ++input) {
    std::vector<double>& points = thresholds[input];
    std::ranges::sort(points);
    points.erase(std::ranges::unique(points).begin(), points.end());
    ruler_starts_.push_back(std::ssize(rulers_));
    for (const Range some : Range{0, std::ssize(points)}.split(Cuts::kMaxPoints)) {
      rulers_.push_back({input, Cuts({points.begin() + some.begin, points.begin() + some.end})});
    }
  }
  ruler_starts_.push_back(std::ssize(rulers_));
}

simd::SweepStep ForestSweep::step_for(const Tree& tree, const TreeNode& node) {
  const Index input = inputs_->input_of(node.feature);
  simd::SweepStep step{.lane = 0, .from = 0, .threshold = 0, .set = -1};
  if (node.level_set != TreeNode::kNone) {
    step.lane = 2 * ruler_starts_[input];
    step.set = static_cast<std::int32_t>(sets_.size());
    sets_.push_back(byte_set(tree.right_slots(node)));
    return step;
  }
  const auto ruler = std::partition_point(
      rulers_.begin() + ruler_starts_[input], rulers_.begin() + ruler_starts_[input + 1],
      [&](const Ruler& one) { return one.cuts.points().back() < node.threshold; });
  const unsigned second = node.missing_left ? 1 : 0;
  step.lane = 2 * (ruler - rulers_.begin()) + second;
  step.threshold = repeated((ruler->cuts.rank(node.threshold, kMissingByte) + second) ^ kSignBit);
  return step;
}

// Parents come before their children, so the nodes' order is an order in which to split.
void ForestSweep::add_tree(const Tree& tree) {
  const std::vector<Index> numbers = leaf_numbers(tree);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (tree.nodes[i].is_leaf()) continue;
    steps_.emplace_back(step_for(tree, tree.nodes[i])).from = repeated(numbers[i]);
  }
  step_starts_.push_back(std::ssize(steps_));
}

double ForestSweep::nanoseconds_of_steps(Index rows) const {
  constexpr double kPerTree = 0.4;
  // With fewer rows than this, a step waits for the one before it.
  constexpr Index kMinRows = 2 * SweepTile::kRowStep;
  const Index padded = round_up(rows, SweepTile::kRowStep);
  return kPerTree * static_cast<double>(padded * std::ssize(inputs_->trees())) +
         simd::loops().forest.nanoseconds_per_step *
             static_cast<double>(std::max(padded, kMinRows) * std::ssize(steps_));
}

bool ForestSweep::goes_row_by_row(Index rows) const {
  return bundles_ &&
         bundles_->nanoseconds() * static_cast<double>(rows) < nanoseconds_of_steps(rows);
}

double ForestSweep::nanoseconds(Index rows) const {
  constexpr double kPerRuler = 4;
  return kPerRuler * static_cast<double>(rows * std::ssize(rulers_)) +
         (goes_row_by_row(rows) ? bundles_->nanoseconds() * static_cast<double>(rows)
                                : nanoseconds_of_steps(rows));
}

void ForestSweep::measure(const Ruler& ruler, const double* values, Index count,
                          std::uint8_t* lane) const {
  if (!(*inputs_)[ruler.input].has_levels)
    return ruler.cuts.rank(values, count, kMissingByte, lane);
  for (Index i = 0; i < count; ++i) lane[i] = level_slot(values[i], kMissingByte);
}

// Sorts what a sparse table stores by input, since values are ranked much faster together.
void ForestSweep::measure_entries(const Rows& rows, Range tile, Index stride,
                                  std::uint8_t* lanes) const {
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
  std::array<std::uint8_t, SweepTile::kMaxRows> bytes;
  for (const Ruler& ruler : rulers_) {
    const Range own{starts[ruler.input], starts[ruler.input + 1]};
    const double absent = inputs_->absent(ruler.input, rows);
    measure(ruler, &absent, 1, bytes.data());
    std::fill_n(lanes, stride, bytes[0]);
    measure(ruler, values + own.begin, own.size(), bytes.data());
    for (Index i = 0; i < own.size(); ++i) lanes[places[own.begin + i]] = bytes[i];
    lanes += 2 * stride;
  }
}

void ForestSweep::fill_lanes(const Rows& rows, Range tile, Index stride,
                             std::uint8_t* lanes) const {
  const bool by_entries = rows.is_sparse() && !is_nearly_dense(rows, tile);
  Scratch scratch;
  double* expanded = nullptr;
  if (by_entries) {
    measure_entries(rows, tile, stride, lanes);
  } else if (rows.is_sparse()) {
    expanded = scratch.take<double>(tile.size() * rows.width());
    rows.read(tile, expanded);
  }
  std::array<double, SweepTile::kMaxRows> values;
  for (const Ruler& ruler : rulers_) {
    if (!by_entries) {
      const ForestInput& input = (*inputs_)[ruler.input];
      if (expanded == nullptr) {
        inputs_->read(ruler.input, rows, tile, values.data());
      } else {
        for (Index i = 0; i < tile.size(); ++i)
          values[i] = input(expanded[i * rows.width() + input.column]);
      }
      measure(ruler, values.data(), tile.size(), lanes);
      std::fill(lanes + tile.size(), lanes + stride, 0);
    }
    complete_pair((*inputs_)[ruler.input].has_levels, stride, lanes);
    lanes += 2 * stride;
  }
}

void ForestSweep::add_leaves(const std::uint8_t* leaves, double* sums, double* scores) const {
  constexpr Index kTogether = 256;
  const ForestLeaves& all = inputs_->leaves();
  const Index* starts = all.starts();
  for (const TreeGroup& group : all.groups()) {
    if (group.outputs == 1) {
      double score = scores[group.output];
      for (Index t = group.trees.begin; t < group.trees.end; ++t) {
        score += all.values()[starts[t] + leaves[t]];
      }
      scores[group.output] = score;
      continue;
    }
    for (const Range trees : group.trees.split(kTogether)) {
      std::array<Index, kTogether> places;
      Index* last = places.data();
      for (Index t = trees.begin; t < trees.end; ++t)
        *last++ = starts[t] + leaves[t] * group.stride;
      all.add_vectors(group, {places.data(), last}, sums, scores);
    }
  }
}

void ForestSweep::add_row(const double* row, double* scores, Scratch& scratch) const {
  ForestBundles::Work work = bundles_->work(scratch);
  const Index count = std::ssize(rulers_);
  std::array<double, kMaxRowRulers> values;
  std::array<std::uint8_t, kMaxRowRulers> ranks;
  for (Index r = 0; r < count; ++r) {
    const ForestInput& input = (*inputs_)[rulers_[r].input];
    values[r] = input(row[input.column]);
  }
  simd::loops().forest.climb(ladders_.data(), values.data(), count, ranks.data());
  for (Index r = 0; r < count; ++r) {
    const bool has_levels = (*inputs_)[rulers_[r].input].has_levels;
    const std::uint8_t rank = std::isnan(values[r]) ? kMissingByte : ranks[r];
    work.lanes[2 * r] = has_levels ? level_slot(values[r], kMissingByte) : rank;
    complete_pair(has_levels, 1, &work.lanes[2 * r]);
  }
  add_leaves(bundles_->find_leaves(work), scratch.take<double>(inputs_->leaves().max_stride()),
             scores);
}

void ForestSweep::add_row_by_row(const Rows& rows, Range block, double* scores) const {
  constexpr Index kTile = 64;
  const Index count = 2 * std::ssize(rulers_);
  Scratch scratch;
  auto* lanes = scratch.take<std::uint8_t>(count * kTile);
  ForestBundles::Work work = bundles_->work(scratch);
  auto* sums = scratch.take<double>(inputs_->leaves().max_stride());
  for (const Range tile : block.split(kTile)) {
    fill_lanes(rows, tile, tile.size(), lanes);
    for (Index i = 0; i < tile.size(); ++i, scores += inputs_->outputs()) {
      for (Index lane = 0; lane < count; ++lane) work.lanes[lane] = lanes[lane * tile.size() + i];
      add_leaves(bundles_->find_leaves(work), sums, scores);
    }
  }
}

void ForestSweep::add_block(const Rows& rows, Range block, double* scores) const {
  if (goes_row_by_row(block.size())) return add_row_by_row(rows, block, scores);
  const Index outputs = inputs_->outputs();
  const Index most = std::min(SweepTile::kMaxRows, round_up(block.size(), SweepTile::kRowStep));
  Scratch scratch;
  auto* lanes = scratch.take<std::uint8_t>(2 * std::ssize(rulers_) * most);
  auto* sums = scratch.take<double>(most * inputs_->leaves().max_stride());
  for (const Range tile : block.split(most)) {
    const Index padded = round_up(tile.size(), SweepTile::kRowStep);
    fill_lanes(rows, tile, padded, lanes);
    for (const TreeGroup& group : inputs_->leaves().groups()) {
      const auto for_scores = [&](const auto& copy) {
        for (Index c = 0; c < group.outputs; ++c) {
          for (Index i = 0; i < tile.size(); ++i) {
            copy(scores[i * outputs + group.output + c], sums[i * group.stride + c]);
          }
        }
      };
      std::fill_n(sums, padded * group.stride, 0);
      for_scores([](double score, double& sum) { sum = score; });
      simd::loops().forest.sweep(trees(), group.trees, {lanes, padded}, group.stride, sums);
      for_scores([](double& score, double sum) { score = sum; });
    }
    scores += tile.size() * outputs;
  }
}

}  // namespace condex
