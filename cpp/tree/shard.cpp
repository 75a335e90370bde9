#include "tree/shard.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/random.hpp"

namespace condex::tree {
namespace {

// Floating-point sums are taken tile by tile, and blocks are made of whole tiles.
constexpr Index kTile = 256;

// Even blocks for the threads, each of which takes well under a second to bin.
Index block_rows(Index rows, double values_per_row, int threads) {
  constexpr double kMostValues = 3e7;
  const auto most = static_cast<Index>(
      std::clamp<double>(kMostValues / (values_per_row + 1), kTile, BinnedRows::kMostRows));
  return round_up(ceil_div(rows, round_up(ceil_div(rows, most), threads)), kTile);
}

}  // namespace

template <class Work>
void Shard::for_blocks(double nanoseconds, const Work& work) {
  executor_.all_or_one(nanoseconds).for_each_pinned(std::ssize(blocks_), [&](Index b, int thread) {
    work(blocks_[b], spaces_[thread]);
  });
}

Shard::Shard(const Features& features, const Dataset& data, Role role, Index words,
             const Executor& executor)
    : features_(&features),
      loss_(data.loss),
      rows_(data.size()),
      words_(words),
      executor_(executor),
      spaces_(executor.threads()) {
  const double values_per_row =
      data.rows.is_sparse() ? features.cells_per_row() : static_cast<double>(features.size());
  const Index size = block_rows(rows_, values_per_row, executor.threads());
  blocks_.resize(data.rows.all().blocks(size));
  executor_.for_each(std::ssize(blocks_), [&](Index b, int) {
    Block& block = blocks_[b];
    block.range = data.rows.all().block(b, size);
    block.bins = BinnedRows(features, data, role, block.range);
    Outcomes outcomes;
    data.read(block.range, outcomes);
    block.targets = std::move(outcomes.targets);
    block.scores = std::move(outcomes.offsets);
    if (!data.weights.empty()) block.weights = std::move(outcomes.weights);
    if (role == Role::training) block.cells.resize(padded(block) * loss_.outputs() * words_);
  });
  for (Workspace& space : spaces_) space.spare.resize(size + simd::kReadAhead);
}

void Shard::start(const Dataset& data, std::span<const double> intercept, const Term* earlier) {
  const Index outputs = loss_.outputs();
  executor_.for_blocks({0, rows_}, kTile, [&](Range tile, int) {
    Block& block = blocks_[tile.begin / blocks_.front().range.size()];
    double* scores = &block.scores[(tile.begin - block.range.begin) * outputs];
    for (Index i = 0; i < tile.size(); ++i) {
      for (Index c = 0; c < outputs; ++c) scores[i * outputs + c] += intercept[c];
    }
    if (earlier != nullptr) earlier->add_block(data.rows, tile, scores);
  });
}

std::vector<double> Shard::scores() const {
  std::vector<double> all;
  all.reserve(rows_ * loss_.outputs());
  for (const Block& block : blocks_)
    all.insert(all.end(), block.scores.begin(), block.scores.end());
  return all;
}

double Shard::total_loss() const {
  std::vector<double> totals(ceil_div(rows_, kTile));
  const auto cost = static_cast<double>(rows_ * loss_.outputs());
  executor_.all_or_one(cost).for_each_pinned(std::ssize(blocks_), [&](Index b, int) {
    const Block& block = blocks_[b];
    const Range all{0, block.range.size()};
    for (Index t = 0; t < all.blocks(kTile); ++t) {
      const Range tile = all.block(t, kTile);
      std::array<double, kTile> losses;
      loss_.values(&block.targets[tile.begin * loss_.targets_per_row()],
                   &block.scores[tile.begin * loss_.outputs()], tile.size(), losses.data());
      for (Index i = 0; !block.weights.empty() && i < tile.size(); ++i) {
        losses[i] *= block.weights[tile.begin + i];
      }
      totals[block.range.begin / kTile + t] =
          std::reduce(losses.begin(), losses.begin() + tile.size());
    }
  });
  return std::accumulate(totals.begin(), totals.end(), 0.0);
}

void Shard::differentiate_tile(Block& block, Range tile, std::span<const simd::Rounding> roundings,
                               GivenDerivatives given, Workspace& space,
                               simd::Magnitudes* out) const {
  const Index outputs = loss_.outputs();
  const Index rows = tile.size();
  const Index first = block.range.begin + tile.begin;
  space.numbers.resize(2 * kTile * (outputs + 1));
  double* g = space.numbers.data();
  double* h = g + kTile;
  // With one output, the derivatives are already in the order in which they are rounded.
  double* gradients = outputs == 1 ? g : h + kTile;
  double* curvatures = gradients + kTile * outputs;
  if (given.gradients.empty()) {
    loss_.derivatives(&block.targets[tile.begin * loss_.targets_per_row()],
                      &block.scores[tile.begin * outputs], rows, gradients, curvatures);
    // These losses have little or no curvature. Their trees are shaped by least squares.
    if (loss_.robust()) std::fill_n(curvatures, rows * outputs, 1.0);
  } else {
    std::copy_n(&given.gradients[first * outputs], rows * outputs, gradients);
    std::copy_n(&given.curvatures[first * outputs], rows * outputs, curvatures);
  }
  const Index whole = round_up(rows, 4);
  for (Index c = 0; c < outputs; ++c) {
    for (Index i = 0; outputs > 1 && i < rows; ++i) {
      g[i] = gradients[i * outputs + c];
      h[i] = curvatures[i * outputs + c];
    }
    for (Index i = 0; !block.weights.empty() && i < rows; ++i) {
      g[i] *= block.weights[tile.begin + i];
      h[i] *= block.weights[tile.begin + i];
    }
    for (Index i = rows; i < whole; ++i) g[i] = h[i] = 0;
    simd::Rounding rounding = roundings[c];
    rounding.dither += first * simd::Rounding::kDitherStep;
    CellWord* cells = &block.cells[(c * padded(block) + tile.begin) * words_];
    out[c] = simd::loops().tree.cells(words_).round(g, h, whole, rounding, cells);
  }
}

std::vector<simd::Magnitudes> Shard::differentiate(std::span<const Scales> scales,
                                                   std::uint64_t seed, GivenDerivatives given) {
  const Index outputs = loss_.outputs();
  std::vector<simd::Rounding> roundings(outputs);
  for (Index c = 0; c < outputs; ++c) {
    roundings[c] = {scales[c].gradient, scales[c].curvature, random_bits(seed, c)};
  }
  std::vector<simd::Magnitudes> tiles(ceil_div(rows_, kTile) * outputs);
  for_blocks(2.0 * static_cast<double>(rows_ * outputs), [&](Block& block, Workspace& space) {
    const Range all{0, block.range.size()};
    for (Index t = 0; t < all.blocks(kTile); ++t) {
      differentiate_tile(block, all.block(t, kTile), roundings, given, space,
                         &tiles[(block.range.begin / kTile + t) * outputs]);
    }
  });
  std::vector<simd::Magnitudes> totals(outputs);
  for (Index first = 0; first < std::ssize(tiles); first += outputs) {
    for (Index c = 0; c < outputs; ++c) {
      totals[c].gradient += tiles[first + c].gradient;
      totals[c].squared_gradient += tiles[first + c].squared_gradient;
      totals[c].curvature += tiles[first + c].curvature;
    }
  }
  return totals;
}

void Shard::plant(Index output, double share, std::uint64_t seed) {
  output_ = output;
  share_ = share;
  const auto limit = static_cast<std::uint64_t>(share * 0x1p63);
  for_blocks(0.5 * static_cast<double>(rows_), [&](Block& block, Workspace& space) {
    const Index size = block.range.size();
    if (share == 0 || share == 1) {
      return (share == 1 ? block.sampled : block.others).reset(size, [](Index) { return true; });
    }
    RowId* drawn = space.spare.data();
    for (Index i = 0; i < size; ++i) {
      drawn[i] = random_bits(seed, block.range.begin + i) >> 1U < limit ? 1 : 0;
    }
    block.sampled.reset(size, [&](Index i) { return drawn[i] != 0; });
    block.others.reset(size, [&](Index i) { return drawn[i] == 0; });
  });
}

void Shard::divide(const Division& division, Index rows) {
  for_blocks(static_cast<double>(rows), [&](Block& block, Workspace& space) {
    block.sampled.divide(division, block.bins.column(division.feature, space.column),
                         space.spare.data());
  });
}

Sums Shard::fill_panel(Index panel, std::span<const std::int32_t> listed, Index leaf, Range blocks,
                       Workspace& space, CellWord* out) const {
  const Features& features = *features_;
  const auto [some, sparse] = features.panels()[panel];
  const auto place = [&, first = some.begin, compact = sparse](Index f) {
    return words_ * (compact ? features[f].first_cell - features[first].first_cell
                             : (f - first) * simd::kPanelCells);
  };
  if (some.size() > 0) {
    const Index needed = place(some.end - 1) + simd::kPanelCells * words_;
    if (std::ssize(space.bins) < needed) space.bins.resize(needed);
  }
  // The features that are not listed gather garbage, which nobody reads.
  CellWord* bins = space.bins.data();
  for (const Index f : listed) std::fill_n(bins + place(f), features[f].cells() * words_, 0);
  std::array<CellWord, 2> total{};
  const simd::CellLoops& loops = simd::loops().tree.cells(words_);
  for (const Block& block : std::span(blocks_).subspan(blocks.begin, blocks.size())) {
    const std::span<const RowId> rows = block.sampled.rows(leaf);
    const CellWord* cells = &block.cells[output_ * padded(block) * words_];
    block.bins.add(panel, loops, {rows.data(), std::ssize(rows), cells}, bins, total.data());
  }
  for (const Index f : listed) {
    const Feature& feature = features[f];
    loops.accumulate(bins + place(f), feature.cells(), feature.zero_bin, total.data(),
                     out + feature.first_cell * words_);
  }
  return Sums::of_cell(total.data(), words_);
}

// A task fills one panel from one group of blocks. Where rows are the greater part of the work,
// each thread takes its own blocks and their histograms are added. Otherwise they share the panels.
Sums Shard::histogram(Index leaf, const FeatureList& listed, Histogram& out) {
  const Features& features = *features_;
  const Index panels = std::ssize(features.panels());
  const Index blocks = std::ssize(blocks_);
  Index rows = 0;
  for (const Block& block : blocks_) rows += std::ssize(block.sampled.rows(leaf));
  const double updates = static_cast<double>(rows) * (features.cells_per_row() + 2);
  const double cells = static_cast<double>(features.cells() * std::ssize(listed)) /
                       static_cast<double>(std::max<Index>(1, features.size()));
  const Executor executor = executor_.all_or_one(0.4 * updates + 0.5 * cells);
  const Index threads = executor.threads();
  // This many groups balance the rows that each fills against the histograms to be added.
  const auto balanced = static_cast<Index>(std::sqrt(updates / (2 * cells + 1)));
  const Index groups =
      panels >= 4 * threads ? 1 : std::clamp<Index>(balanced, 1, std::min(threads, blocks));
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
    const Sums total = fill_panel(panel, in_panel, leaf, its_blocks, spaces_[thread], target);
    if (panel == 0) totals[group] = total;
  };
  if (groups > 1) {
    executor.for_each_pinned(groups * panels, fill);
  } else {
    executor.for_each(panels, fill);
  }
  for (Index group = 1; group < groups; ++group) {
    for (const Index f : listed) {
      CellWord* sum = out.data() + features[f].first_cell * words_;
      const CellWord* part = partial_[group - 1].data() + features[f].first_cell * words_;
      simd::loops().tree.add(sum, part, features[f].cells() * words_, sum);
    }
  }
  return std::accumulate(totals.begin(), totals.end(), Sums{});
}

std::vector<WeightedValue> Shard::residuals(Index leaf) const {
  Index count = 0;
  for (const Block& block : blocks_) count += std::ssize(block.sampled.rows(leaf));
  std::vector<WeightedValue> found(count);
  WeightedValue* out = found.data();
  for (const Block& block : blocks_) {
    for (const Index row : block.sampled.rows(leaf)) {
      const Index at = row * loss_.outputs() + output_;
      *out++ = {block.targets[at] - block.scores[at],
                block.weights.empty() ? 1 : block.weights[row]};
    }
  }
  return found;
}

void Shard::add_tree(std::span<const Division> divisions, std::span<const double> values) {
  const Index outputs = loss_.outputs();
  const auto add = [&](Block& block, const Partition& partition) {
    double* scores = block.scores.data() + output_;
    for (Index leaf = 0; leaf < std::ssize(values); ++leaf) {
      const double value = values[leaf];
      for (const Index row : partition.rows(leaf)) scores[row * outputs] += value;
    }
  };
  for_blocks((5 - 4 * share_) * static_cast<double>(rows_), [&](Block& block, Workspace& space) {
    if (share_ > 0) add(block, block.sampled);
    if (share_ == 1) return;
    for (const Division& division : divisions) {
      block.others.divide(division, block.bins.column(division.feature, space.column),
                          space.spare.data());
    }
    add(block, block.others);
  });
}

}  // namespace condex::tree
