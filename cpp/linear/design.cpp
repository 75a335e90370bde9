#include "linear/design.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/errors.hpp"
#include "base/resources.hpp"

namespace condex::linear {
namespace {

constexpr Index kTileRows = 256;
constexpr double kNanosecondsPerFeature = 2;

bool is_sound(const Ramp& ramp, Index columns) {
  return ramp.column >= 0 && ramp.column < columns && ramp.lowest <= ramp.highest && ramp.scale > 0;
}

// Writes the effect's features, which are zero so far, from a column for each coded column.
void write_features(const Effect& effect, const Matrix& coded, MatrixRef features) {
  auto values = features.col(0).array();
  for (const auto& [ramp, weight] : effect.sum) {
    if (!ramp) {
      values += weight;
      continue;
    }
    const Ramp own = *ramp;
    const double* x = coded.col(own.column).data();
    const double factor = weight / own.scale;
    for (Index i = 0; i < values.size(); ++i) {
      const double value = (std::clamp(x[i], own.lowest, own.highest) - own.centre) * factor;
      values[i] += std::isfinite(value) ? value : 0;
    }
  }
  if (!effect.by) return;
  for (Index i = 0; i < values.size(); ++i) {
    const double value = std::exchange(values[i], 0);
    const double level = coded(i, *effect.by);
    if (!std::isnan(level)) features(i, static_cast<Index>(level)) = value;
  }
}

}  // namespace

struct Design::Tile {
  Range rows;
  Matrix coded;                  // rows × coded columns, of which only those in use are set.
  std::vector<Matrix> features;  // For each group, rows × its width.
  Matrix shared;                 // The first group's part of a sum.

  // Calls `visit(i, level)` for each row that has a level of the group's category.
  template <class Visitor>
  void for_levels(const Group& group, const Visitor& visit) const {
    if (!group.within) return;
    for (Index i = 0; i < rows.size(); ++i) {
      const double level = coded(i, *group.within);
      if (!std::isnan(level)) visit(i, static_cast<Index>(level));
    }
  }
};

Design::Design(Rows rows, std::vector<Group> groups, const Executor& executor)
    : rows_(std::move(rows)), groups_(std::move(groups)) {
  if (groups_.empty()) fail("a linear model needs a group of effects");
  double features = 0;
  double gram_values = 0;
  for (const Group& group : groups_) {
    if (group.effects.empty() || group.within.has_value() == layouts_.empty()) {
      fail("each group needs effects, and each but the first a category");
    }
    std::vector<Index> priors;
    for (const Effect& effect : group.effects) {
      for (const auto& [ramp, weight] : effect.sum) {
        if (!ramp) continue;
        if (!is_sound(*ramp, rows_.width())) {
          fail("a ramp needs a column, bounds in order and a positive scale");
        }
        columns_.insert(ramp->column);
      }
      priors.insert(priors.end(), levels_of(effect.by), effect.prior);
      if (const auto by = effect.by) columns_.insert(*by);
    }
    if (const auto within = group.within) columns_.insert(*within);
    const Layout layout{size(), std::ssize(priors), levels_of(group.within)};
    for (Index level = 0; level < layout.levels; ++level) {
      priors_.insert(priors_.end(), priors.begin(), priors.end());
      blocks_.resize(priors_.size(), blocks_.empty() ? 0 : blocks_.back() + 1);
    }
    layouts_.push_back(layout);
    features += static_cast<double>(layout.width);
    gram_values += static_cast<double>(layout.levels * layout.width * layout.width);
  }
  // A solver keeps the blocks and their inverses.
  require_memory(2 * sizeof(double) * gram_values, "a linear model", "use fewer columns or levels");
  executor_ =
      executor.sized_for(kNanosecondsPerFeature * features * static_cast<double>(rows_.size()));
}

Index Design::levels_of(std::optional<Index> category) const {
  if (!category) return 1;
  if (*category < 0 || *category >= rows_.width() || rows_.schema()[*category].levels.size() == 0) {
    fail("column ", *category, " has no levels");
  }
  return rows_.schema()[*category].levels.size();
}

void Design::read(Range rows, Tile& tile) const {
  tile.rows = rows;
  tile.coded.resize(rows.size(), rows_.width());
  for (const Index j : columns_) rows_.read_column(j, rows, tile.coded.col(j).data());
  tile.features.resize(groups_.size());
  for (std::size_t g = 0; g < groups_.size(); ++g) {
    tile.features[g].setZero(rows.size(), layouts_[g].width);
    Index first = 0;
    for (const Effect& effect : groups_[g].effects) {
      const Index count = levels_of(effect.by);
      write_features(effect, tile.coded, tile.features[g].middleCols(first, count));
      first += count;
    }
  }
}

Matrix Design::times(const Matrix& coefficients) const {
  Matrix scores(coefficients.cols(), rows_.size());
  std::vector<Tile> tiles(executor_.threads());
  executor_.for_blocks(rows_.all(), kTileRows, [&](Range rows, int thread) {
    Tile& tile = tiles[thread];
    read(rows, tile);
    auto out = scores.middleCols(rows.begin, rows.size());
    const auto shared = coefficients.topRows(layouts_[0].width);
    out = multiply(tile.features[0], shared, Executor()).transpose();
    for (std::size_t g = 1; g < groups_.size(); ++g) {
      const Layout& layout = layouts_[g];
      tile.for_levels(groups_[g], [&](Index i, Index level) {
        for (Index c = 0; c < out.rows(); ++c) {
          const auto own = coefficients.col(c).segment(layout.start(level), layout.width);
          out(c, i) += tile.features[g].row(i).dot(own);
        }
      });
    }
  });
  return scores;
}

Matrix Design::transposed_times(const Matrix& values) const {
  Matrix sums = Matrix::Zero(size(), values.rows());
  executor_.reduce_blocks<Tile>(
      rows_.all(), kTileRows,
      [&](Range rows, Tile& tile) {
        read(rows, tile);
        tile.shared =
            multiply(values.middleCols(rows.begin, rows.size()), tile.features[0], Executor());
      },
      [&](const Tile& tile) {
        sums.topRows(layouts_[0].width) += tile.shared.transpose();
        for (std::size_t g = 1; g < groups_.size(); ++g) {
          const Layout& layout = layouts_[g];
          tile.for_levels(groups_[g], [&](Index i, Index level) {
            for (Index c = 0; c < sums.cols(); ++c) {
              sums.col(c).segment(layout.start(level), layout.width) +=
                  values(c, tile.rows.begin + i) * tile.features[g].row(i).transpose();
            }
          });
        }
      });
  sum_over(rows_.team(), sums);
  return sums;
}

Blocks Design::gram(const Vector& weights) const {
  Blocks blocks;
  for (const Layout& layout : layouts_) {
    blocks.emplace_back(Matrix::Zero(layout.width, layout.levels * layout.width));
  }
  executor_.reduce_blocks<Tile>(
      rows_.all(), kTileRows,
      [&](Range rows, Tile& tile) {
        read(rows, tile);
        const Vector roots = weights.segment(rows.begin, rows.size()).cwiseSqrt();
        // From here on, each row is a column.
        for (Matrix& features : tile.features) {
          features = (roots.asDiagonal() * features).transpose().eval();
        }
        tile.shared.setZero(layouts_[0].width, layouts_[0].width);
        add_gram(tile.shared, 1, tile.features[0], Executor());
      },
      [&](const Tile& tile) {
        blocks[0] += tile.shared;
        for (std::size_t g = 1; g < groups_.size(); ++g) {
          const Index width = layouts_[g].width;
          tile.for_levels(groups_[g], [&](Index i, Index level) {
            const auto row = tile.features[g].col(i);
            for (Index j = 0; j < width; ++j) {
              if (row[j] == 0) continue;
              blocks[g].col(level * width + j).tail(width - j) += row[j] * row.tail(width - j);
            }
          });
        }
      });
  for (Matrix& block : blocks) sum_over(rows_.team(), block);
  return blocks;
}

Vector Design::block_sums(const Vector& values) const {
  Matrix sums = Matrix::Zero(blocks_.back() + 1, 1);
  sums(0) = values.sum();
  Vector levels(rows_.size());
  for (std::size_t g = 0; g < groups_.size(); ++g) {
    const std::optional<Index> within = groups_[g].within;
    if (!within) continue;
    rows_.read_column(*within, rows_.all(), levels.data());
    const Index first = blocks_[layouts_[g].first];
    for (Index i = 0; i < levels.size(); ++i) {
      if (!std::isnan(levels[i])) sums(first + static_cast<Index>(levels[i])) += values[i];
    }
  }
  sum_over(rows_.team(), sums);
  return sums;
}

}  // namespace condex::linear
