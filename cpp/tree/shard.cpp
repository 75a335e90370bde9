#include "tree/shard.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <numeric>
#include <utility>

#include "base/errors.hpp"
#include "base/quantiles.hpp"
#include "base/random.hpp"
#include "serving/predict.hpp"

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

// A robust loss's gradient is little more than a sign. So a tree could not tell the rows that are
// fitted, or that shrunken steps approach without ever crossing, from those far beyond them. This
// factor is zero at a tie, and rises strictly towards one.
double fade_at_tie(double residual, double width) {
  return std::abs(residual) / (std::abs(residual) + width);
}

std::vector<double> tie_widths(const Dataset& data, std::span<const double> intercept) {
  constexpr double kShareOfScale = 0.01;
  constexpr Index kSample = 4096;
  const Dataset sample = data.sample(kSample);
  std::vector<double> widths(intercept.size());
  for (Index c = 0; c < std::ssize(widths); ++c) {
    widths[c] = kShareOfScale * robust_scale(sample.residuals(c, intercept[c])) + 1e-300;
  }
  return widths;
}

}  // namespace

template <class Work>
void Shard::for_blocks(double nanoseconds, const Work& work) {
  executor_.all_or_one(nanoseconds).for_each_pinned(std::ssize(blocks_), [&](Index b, int thread) {
    work(blocks_[b], spaces_[thread]);
  });
}

Shard::Shard(const Features& features, const Dataset& data, Role role, const Executor& executor)
    : features_(&features),
      team_(&data.team()),
      loss_(data.loss),
      chooses_width_(loss_.traits().needs_width()),
      rows_(data.size()),
      total_(data.total()),
      words_(words_for(data)),
      executor_(executor),
      spaces_(executor.threads()) {
  const double values_per_row =
      data.rows.is_sparse() ? features.cells_per_row() : static_cast<double>(features.size());
  const Index size = block_rows(std::max<Index>(1, rows_), values_per_row, executor.threads());
  const Placement placement = data.rows.placement();
  for (const Placement::Run& run : placement.runs()) {
    for (Index b = 0; b < run.rows.blocks(size); ++b) {
      Block& block = blocks_.emplace_back();
      block.range = run.rows.block(b, size);
      block.first_number = run.first_number + b * size;
      block.first_tile = std::exchange(tiles_, tiles_ + block.range.blocks(kTile));
    }
  }
  executor_.for_each(std::ssize(blocks_), [&](Index b, int) {
    Block& block = blocks_[b];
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

Index Shard::words_for(const Dataset& data) {
  const LossTraits& loss = data.loss.traits();
  return (loss.quadratic || loss.robust) && data.weights.empty() ? 1 : 2;
}

void Shard::start(const Dataset& data, std::span<const double> intercept, const Model* earlier) {
  const auto engines =
      earlier != nullptr ? compile(*earlier) : std::span<const Engines::value_type>();
  const Index outputs = loss_.outputs();
  if (loss_.traits().robust) tie_widths_ = tie_widths(data, intercept);
  executor_.for_each(tiles_, [&](Index t, int) {
    Block& block = *std::prev(std::ranges::upper_bound(blocks_, t, {}, &Block::first_tile));
    const Range tile = block.range.block(t - block.first_tile, kTile);
    double* scores = &block.scores[(tile.begin - block.range.begin) * outputs];
    for (Index i = 0; i < tile.size(); ++i) {
      for (Index c = 0; c < outputs; ++c) scores[i * outputs + c] += intercept[c];
    }
    for (const auto& engine : engines) engine->add_block(data.rows, tile, scores);
  });
}

void Shard::copy_scores(std::vector<double>& out) const {
  for (const Block& block : blocks_)
    out.insert(out.end(), block.scores.begin(), block.scores.end());
}

double Shard::own_loss(const Objective& loss) const {
  std::vector<double> totals(tiles_);
  const auto cost = static_cast<double>(rows_ * loss_.outputs());
  executor_.all_or_one(cost).for_each_pinned(std::ssize(blocks_), [&](Index b, int) {
    const Block& block = blocks_[b];
    const Range all{0, block.range.size()};
    for (Index t = 0; t < all.blocks(kTile); ++t) {
      const Range tile = all.block(t, kTile);
      std::array<double, kTile> losses;
      loss.values(&block.targets[tile.begin * loss_.targets_per_row()],
                  &block.scores[tile.begin * loss_.outputs()], tile.size(), losses.data());
      for (Index i = 0; !block.weights.empty() && i < tile.size(); ++i) {
        losses[i] *= block.weights[tile.begin + i];
      }
      totals[block.first_tile + t] = std::reduce(losses.begin(), losses.begin() + tile.size());
    }
  });
  return std::accumulate(totals.begin(), totals.end(), 0.0);
}

void Shard::differentiate_tile(Block& block, Range tile, std::span<const simd::Rounding> roundings,
                               Workspace& space, simd::Magnitudes* out) const {
  const Index outputs = loss_.outputs();
  const Index rows = tile.size();
  const Index first = block.range.begin + tile.begin;
  space.numbers.resize(2 * kTile * (outputs + 1));
  double* g = space.numbers.data();
  double* h = g + kTile;
  // With one output, the derivatives are already in the order in which they are rounded.
  double* gradients = outputs == 1 ? g : h + kTile;
  double* curvatures = gradients + kTile * outputs;
  if (loss_.traits().blockwise) {
    loss_.derivatives(&block.targets[tile.begin * loss_.targets_per_row()],
                      &block.scores[tile.begin * outputs], rows, gradients, curvatures);
    // These losses have little or no curvature. Their trees are shaped by least squares.
    for (Index c = 0; c < std::ssize(tie_widths_); ++c) {
      const Index at = tile.begin * outputs;
      for (Index i = c; i < rows * outputs; i += outputs) {
        gradients[i] *= fade_at_tie(block.targets[at + i] - block.scores[at + i], tie_widths_[c]);
        curvatures[i] = 1;
      }
    }
  } else {
    std::copy_n(&gradients_[first * outputs], rows * outputs, gradients);
    std::copy_n(&curvatures_[first * outputs], rows * outputs, curvatures);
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
    rounding.dither += (block.first_number + tile.begin) * simd::Rounding::kDitherStep;
    CellWord* cells = &block.cells[(c * padded(block) + tile.begin) * words_];
    out[c] = simd::loops().tree.cells(words_).round(g, h, whole, rounding, cells);
  }
}

void Shard::differentiate_whole() {
  std::vector<double> targets;
  std::vector<double> scores;
  for (const Block& block : blocks_) {
    targets.insert(targets.end(), block.targets.begin(), block.targets.end());
  }
  copy_scores(scores);
  gradients_.resize(scores.size());
  curvatures_.resize(scores.size());
  loss_.derivatives(targets.data(), scores.data(), rows_, gradients_.data(), curvatures_.data());
}

// The robust_scale of a sample that has one row from each stretch of the team's.
double Shard::residual_scale() const {
  constexpr Index kSample = 1024;
  const Index outputs = loss_.outputs();
  const Index stretch = ceil_div(total_, kSample);
  std::vector<std::vector<WeightedValue>> sizes(1);
  for (const Block& block : blocks_) {
    const Index end = block.first_number + block.range.size();
    for (Index s = block.first_number / stretch; s * stretch < end; ++s) {
      const Index row =
          s * stretch + static_cast<Index>(random_bits(0, s) % stretch) - block.first_number;
      if (row < 0 || row >= block.range.size()) continue;
      for (Index at = row * outputs; at < (row + 1) * outputs; ++at) {
        const double size = std::abs(block.targets[at] - block.scores[at]);
        if (size > 0) sizes[0].push_back({size, block.weight(row)});
      }
    }
  }
  return team_quantiles(std::move(sizes), 0.5, *team_, executor_).front() / kNormalMedianDeviation;
}

// The last round's scales are nearly always right, so one pass over the rows is usually enough.
std::vector<simd::Magnitudes> Shard::differentiate(std::vector<Scales>& scales,
                                                   std::uint64_t seed) {
  if (chooses_width_) loss_ = loss_.with_width(loss_.width_for(residual_scale()));
  if (!loss_.traits().blockwise) differentiate_whole();
  std::vector<simd::Magnitudes> magnitudes = round_derivatives(scales, seed);
  const std::vector<Scales> tried = scales;
  for (Index c = 0; c < loss_.outputs(); ++c) {
    const simd::Magnitudes& found = magnitudes[c];
    if (!std::isfinite(found.squared_gradient + found.curvature)) {
      fail("boosting diverged: the loss's derivatives overflow; lower learning_rate");
    }
    scales[c] = {scale_for(found.gradient), words_ == 1 ? 1 : scale_for(found.curvature)};
  }
  if (scales != tried) round_derivatives(scales, seed);
  return magnitudes;
}

// If the magnitudes that come back call for other scales, the cells may have overflowed.
std::vector<simd::Magnitudes> Shard::round_derivatives(std::span<const Scales> scales,
                                                       std::uint64_t seed) {
  const Index outputs = loss_.outputs();
  std::vector<simd::Rounding> roundings(outputs);
  for (Index c = 0; c < outputs; ++c) {
    roundings[c] = {scales[c].gradient, scales[c].curvature, random_bits(seed, c)};
  }
  std::vector<simd::Magnitudes> tiles(tiles_ * outputs);
  for_blocks(2.0 * static_cast<double>(rows_ * outputs), [&](Block& block, Workspace& space) {
    const Range all{0, block.range.size()};
    for (Index t = 0; t < all.blocks(kTile); ++t) {
      differentiate_tile(block, all.block(t, kTile), roundings, space,
                         &tiles[(block.first_tile + t) * outputs]);
    }
  });
  std::vector<double> sums(3 * outputs);
  for (Index first = 0; first < std::ssize(tiles); first += outputs) {
    for (Index c = 0; c < outputs; ++c) {
      sums[3 * c] += tiles[first + c].gradient;
      sums[3 * c + 1] += tiles[first + c].squared_gradient;
      sums[3 * c + 2] += tiles[first + c].curvature;
    }
  }
  team_->sum(sums);
  std::vector<simd::Magnitudes> totals(outputs);
  for (Index c = 0; c < outputs; ++c) totals[c] = {sums[3 * c], sums[3 * c + 1], sums[3 * c + 2]};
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
      drawn[i] = random_bits(seed, block.first_number + i) >> 1U < limit ? 1 : 0;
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

Sums Shard::fill_panel(Index panel, std::span<const std::int32_t> listed, Index part, Range blocks,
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
    const std::span<const RowId> rows = block.sampled.rows(part);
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
  // This many groups balance the rows that each fills against the histograms to be added.
  const auto balanced = static_cast<Index>(std::sqrt(updates / (2 * cells + 1)));
  const Index groups =
      panels >= 4 * threads ? 1 : std::max<Index>(1, std::min({balanced, threads, blocks}));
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
  for (Index group = 1; group < groups; ++group) {
    for (const Index f : listed) {
      CellWord* sum = out.data() + features[f].first_cell * words_;
      const CellWord* more = partial_[group - 1].data() + features[f].first_cell * words_;
      simd::loops().tree.add(sum, more, features[f].cells() * words_, sum);
    }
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

std::vector<WeightedValue> Shard::residuals(Index part) const {
  Index count = 0;
  for (const Block& block : blocks_) count += std::ssize(block.sampled.rows(part));
  std::vector<WeightedValue> found(count);
  WeightedValue* out = found.data();
  for (const Block& block : blocks_) {
    for (const Index row : block.sampled.rows(part)) {
      const Index at = row * loss_.outputs() + output_;
      *out++ = {block.targets[at] - block.scores[at], block.weight(row)};
    }
  }
  return found;
}

std::vector<double> Shard::line_search(std::span<const Index> parts) const {
  const Executor sized = executor_.all_or_one(5.0 * static_cast<double>(rows_));
  std::vector<std::vector<WeightedValue>> groups(parts.size());
  sized.for_each(std::ssize(parts), [&](Index i, int) { groups[i] = residuals(parts[i]); });
  return loss_.line_search(std::move(groups), *team_, sized);
}

void Shard::add_tree(std::span<const Division> divisions, std::span<const Index> leaf_parts,
                     std::span<const double> values) {
  const Index outputs = loss_.outputs();
  const auto add = [&](Block& block, const Partition& partition) {
    double* scores = block.scores.data() + output_;
    for (Index leaf = 0; leaf < std::ssize(values); ++leaf) {
      const double value = values[leaf];
      for (const Index row : partition.rows(leaf_parts[leaf])) scores[row * outputs] += value;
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
