// A shard's derivatives: computing them, and rounding them into the cells that trees are grown on.

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "base/errors.hpp"
#include "base/quantiles.hpp"
#include "base/random.hpp"
#include "tree/shard.hpp"

namespace condex::tree {
namespace {

// A robust loss's gradient is little more than a sign. So a tree could not tell the rows that are
// fitted, or that shrunken steps approach without ever crossing, from those far beyond them. This
// factor is zero at a tie, and rises strictly towards one.
double fade_at_tie(double residual, double width) {
  return std::abs(residual) / (std::abs(residual) + width);
}

// A sign for each of the classes, with as many of one kind as of the other, or one more.
std::vector<double> random_halves(Index classes, std::uint64_t seed) {
  std::vector<double> signs(classes, 1);
  for (const Index c : Random(seed).sample(classes, classes / 2)) signs[c] = -1;
  return signs;
}

void add_rounded(const double* values, Index count, double factor, CellWord* sums) {
  using simd::kRounder;
  for (Index i = 0; i < count; ++i) {
    sums[i] +=
        std::bit_cast<CellWord>(factor * values[i] + kRounder) - std::bit_cast<CellWord>(kRounder);
  }
}

}  // namespace

void Shard::differentiate_tile(Block& block, Range tile, std::span<const simd::Rounding> roundings,
                               Workspace& space, simd::Magnitudes* out) {
  const Index outputs = loss_.outputs();
  const Index rows = tile.size();
  const Index first = block.range.begin + tile.begin;
  space.numbers.resize(2 * kTile * (outputs + 1));
  double* g = space.numbers.data();
  double* h = g + kTile;
  // With one output, the derivatives are already in the order in which they are rounded.
  double* gradients = outputs == 1 ? g : h + kTile;
  double* curvatures = gradients + kTile * outputs;
  if (shares_trees()) gradients = &gradients_[first * outputs];
  if (shares_trees()) curvatures = &curvatures_[first * outputs];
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
  for (Index c = 0; c < trees_; ++c) {
    for (Index i = 0; trees_ > 1 && i < rows; ++i) {
      g[i] = gradients[i * outputs + c];
      h[i] = curvatures[i * outputs + c];
    }
    for (Index i = 0; shares_trees() && i < rows; ++i) {
      g[i] = std::transform_reduce(signs_.begin(), signs_.end(), gradients + i * outputs, 0.0);
      h[i] = std::reduce(curvatures + i * outputs, curvatures + (i + 1) * outputs);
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
  if (shares_trees() || !loss_.traits().blockwise) {
    gradients_.resize(rows_ * loss_.outputs());
    curvatures_.resize(rows_ * loss_.outputs());
  }
  if (shares_trees()) signs_ = random_halves(loss_.outputs(), ~seed);
  if (!loss_.traits().blockwise) differentiate_whole();
  std::vector<simd::Magnitudes> magnitudes = round_derivatives(scales, seed);
  const std::vector<Scales> tried = scales;
  for (Index c = 0; c < trees_; ++c) {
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
  std::vector<simd::Rounding> roundings(trees_);
  for (Index c = 0; c < trees_; ++c) {
    roundings[c] = {scales[c].gradient, scales[c].curvature, random_bits(seed, c)};
  }
  std::vector<simd::Magnitudes> tiles(tiles_ * trees_);
  for_blocks(2.0 * static_cast<double>(rows_ * loss_.outputs()),
             [&](Block& block, Workspace& space) {
               const Range all{0, block.range.size()};
               for (Index t = 0; t < all.blocks(kTile); ++t) {
                 differentiate_tile(block, all.block(t, kTile), roundings, space,
                                    &tiles[(block.first_tile + t) * trees_]);
               }
             });
  std::vector<double> sums(3 * trees_);
  for (Index first = 0; first < std::ssize(tiles); first += trees_) {
    for (Index c = 0; c < trees_; ++c) {
      sums[3 * c] += tiles[first + c].gradient;
      sums[3 * c + 1] += tiles[first + c].squared_gradient;
      sums[3 * c + 2] += tiles[first + c].curvature;
    }
  }
  team_->sum(sums);
  std::vector<simd::Magnitudes> totals(trees_);
  for (Index c = 0; c < trees_; ++c) totals[c] = {sums[3 * c], sums[3 * c + 1], sums[3 * c + 2]};
  return totals;
}

// A softmax's derivatives are at most one in size, so the total weight bounds every sum.
std::vector<double> Shard::class_sums(std::span<const Index> parts, double total_weight) {
  const double scale = 0x1p20 * scale_for(total_weight);
  const Index classes = loss_.outputs();
  std::vector<CellWord> sums(2 * classes * parts.size());
  for (Workspace& space : spaces_) space.class_sums.assign(sums.size(), 0);
  for_blocks(static_cast<double>(rows_ * classes), [&](Block& block, Workspace& space) {
    // In the rows' own order, since the derivatives may not fit in the cache.
    space.leaf_of_row.assign(block.range.size(), -1);
    for (Index leaf = 0; leaf < std::ssize(parts); ++leaf) {
      for (const Index row : block.sampled.rows(parts[leaf])) space.leaf_of_row[row] = leaf;
    }
    for (Index row = 0; row < block.range.size(); ++row) {
      if (space.leaf_of_row[row] < 0) continue;
      CellWord* out = &space.class_sums[2 * classes * space.leaf_of_row[row]];
      const Index first = (block.range.begin + row) * classes;
      add_rounded(&gradients_[first], classes, scale * block.weight(row), out);
      add_rounded(&curvatures_[first], classes, scale * block.weight(row), out + classes);
    }
  });
  for (const Workspace& space : spaces_) {
    std::ranges::transform(sums, space.class_sums, sums.begin(), std::plus());
  }
  team_->sum(sums);
  std::vector<double> unscaled(sums.size());
  std::ranges::transform(sums, unscaled.begin(), [&](CellWord sum) {
    return static_cast<double>(static_cast<std::int64_t>(sum)) / scale;
  });
  return unscaled;
}

}  // namespace condex::tree
