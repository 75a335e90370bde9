#include "tree/shard.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <numeric>
#include <utility>

#include "base/random.hpp"
#include "serving/predict.hpp"

namespace condex::tree {
namespace {

// Even blocks for the threads, each of which takes well under a second to bin.
Index block_rows(Index rows, double values_per_row, int threads) {
  constexpr double kMaxValues = 3e7;
  const auto max_rows = static_cast<Index>(
      std::clamp<double>(kMaxValues / (values_per_row + 1), kTile, BinnedRows::kMaxRows));
  return round_up(ceil_div(rows, round_up(ceil_div(rows, max_rows), threads)), kTile);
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

void Shard::for_blocks(double nanoseconds, FunctionRef<void(Block&, Workspace&)> work) {
  executor_.all_or_one(nanoseconds).for_each_pinned(std::ssize(blocks_), [&](Index b, int thread) {
    work(blocks_[b], spaces_[thread]);
  });
}

Shard::Shard(const Features& features, const Dataset& data, Role role, Index trees,
             const Executor& executor)
    : features_(&features),
      team_(&data.team()),
      loss_(data.loss),
      chooses_width_(loss_.traits().needs_width()),
      rows_(data.size()),
      total_(data.total()),
      words_(words_for(data)),
      trees_(trees),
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
    if (role == Role::training) block.cells.resize(padded(block) * trees_ * words_);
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
  const Index size = outputs / trees_;
  const auto add = [&](Block& block, const Partition& partition) {
    double* scores = block.scores.data() + output_;
    for (Index leaf = 0; leaf < std::ssize(leaf_parts); ++leaf) {
      const std::span<const RowId> rows = partition.rows(leaf_parts[leaf]);
      const double* value = &values[leaf * size];
      if (size == 1) {
        for (const double only = *value; const Index row : rows) scores[row * outputs] += only;
        continue;
      }
      for (const Index row : rows) {
        for (Index c = 0; c < size; ++c) scores[row * outputs + c] += value[c];
      }
    }
  };
  const double per_row = static_cast<double>(size) + 4 * (1 - share_);
  for_blocks(per_row * static_cast<double>(rows_), [&](Block& block, Workspace& space) {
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
