#include "linear/design.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "base/errors.hpp"
#include "base/resources.hpp"
#include "data/encoder.hpp"

namespace condex::linear {
namespace {

constexpr Index kTileRows = 256;
constexpr Index kMaxHeldValues = 1 << 21;
constexpr double kNanosecondsPerValue = 3;
constexpr Index kNoLevel = -1;

bool is_sound(const Ramp& ramp, Index columns) {
  return ramp.column >= 0 && ramp.column < columns && ramp.lowest <= ramp.highest && ramp.scale > 0;
}

// Writes the effect's value in each row, from a column for each coded column.
void write_values(const Effect& effect, const Matrix& coded, double* values) {
  const Index rows = coded.rows();
  std::fill_n(values, rows, 0.0);
  std::array<double, kTileRows> clamped;
  for (const auto& [ramp, weight] : effect.sum) {
    if (!ramp) {
      Vector::Map(values, rows).array() += weight;
      continue;
    }
    const auto [column, lowest, highest, centre, scale] = *ramp;
    const double* x = coded.col(column).data();
    const double factor = weight / scale;
    // As one loop, these would not vectorize.
    for (Index i = 0; i < rows; ++i) clamped[i] = Bounds{lowest, highest}(x[i]);
    for (Index i = 0; i < rows; ++i) {
      const double value = (clamped[i] - centre) * factor;
      clamped[i] = std::abs(value) <= std::numeric_limits<double>::max() ? value : 0;
    }
    for (Index i = 0; i < rows; ++i) values[i] += clamped[i];
  }
}

}  // namespace

// Calls `visit(row, value, coefficient)` for each row that has the kth shifted effect's levels.
void Design::Tile::for_rows(Index k, const Placed& effect, const auto& visit) const {
  const double* values = shifted.col(k).data();
  const Index* own = shifts.col(effect.shift).data();
  for (Index i = 0, rows = shifts.rows(); i < rows; ++i) {
    if (own[i] != kNoLevel) visit(i, values[i], effect.first + own[i]);
  }
}

// One tile's part of a sum over the rows.
struct Design::Partial {
  Tile buffer;
  const Tile* tile = nullptr;
  Matrix weights;  // What multiplies each row, for each output.
  Matrix shared;   // The first group's part of the sum.
};

Design::Design(Rows rows, std::vector<Group> groups, const Executor& executor)
    : rows_(std::move(rows)), groups_(std::move(groups)) {
  if (groups_.empty()) fail("a linear model needs a group of effects");
  double gram_values = 0;
  for (const Group& group : groups_) {
    if (group.effects.empty() || group.within.has_value() == layouts_.empty()) {
      fail("each group needs effects, and each but the first a category");
    }
    place(group);
    const Layout& layout = layouts_.back();
    gram_values += static_cast<double>(layout.levels * layout.width * layout.width);
  }
  // A solver keeps the blocks and their inverses.
  require_memory(2 * sizeof(double) * gram_values, "a linear model", "use fewer columns or levels");
  const Index values = std::ssize(plain_) + std::ssize(shifted_);
  executor_ = executor.sized_for(kNanosecondsPerValue * static_cast<double>(values * rows_.size()));
  held_.resize(std::min(rows_.all().blocks(kTileRows), kMaxHeldValues / (values * kTileRows)));
  executor_.for_each(std::ssize(held_),
                     [&](Index t, int) { make(rows_.all().block(t, kTileRows), held_[t]); });
}

void Design::place(const Group& group) {
  Layout layout{size(), 0, levels_of(group.within), {std::ssize(shifted_), 0}};
  for (const Effect& effect : group.effects) layout.width += levels_of(effect.by);
  if (const auto within = group.within) columns_.insert(*within);
  std::vector<Index> priors;
  for (const Effect& effect : group.effects) {
    for (const auto& [ramp, weight] : effect.sum) {
      if (!ramp) continue;
      if (!is_sound(*ramp, rows_.width())) {
        fail("a ramp needs a column, bounds in order and a positive scale");
      }
      columns_.insert(ramp->column);
    }
    if (const auto by = effect.by) columns_.insert(*by);
    const std::pair shift(Shift{group.within, effect.by}, layout.width);
    const Index place = std::ranges::find(shifts_, shift) - shifts_.begin();
    if (place == std::ssize(shifts_)) shifts_.push_back(shift);
    (group.within || effect.by ? shifted_ : plain_)
        .push_back({&effect, layout.first + std::ssize(priors), place});
    priors.insert(priors.end(), levels_of(effect.by), effect.prior);
  }
  for (Index level = 0; level < layout.levels; ++level) {
    priors_.insert(priors_.end(), priors.begin(), priors.end());
    blocks_.resize(priors_.size(), blocks_.empty() ? 0 : blocks_.back() + 1);
  }
  layout.shifted.end = std::ssize(shifted_);
  layouts_.push_back(layout);
}

Index Design::levels_of(std::optional<Index> category) const {
  if (!category) return 1;
  if (*category < 0 || *category >= rows_.width() || rows_.schema()[*category].levels.size() == 0) {
    fail("column ", *category, " has no levels");
  }
  return rows_.schema()[*category].levels.size();
}

const Design::Tile& Design::read(Range rows, Tile& buffer) const {
  if (const Index t = rows.begin / kTileRows; t < std::ssize(held_)) return held_[t];
  make(rows, buffer);
  return buffer;
}

void Design::make(Range rows, Tile& tile) const {
  Matrix coded(rows.size(), rows_.width());  // Only the columns in use are set.
  for (const Index j : columns_) rows_.read_column(j, rows, coded.col(j).data());
  const auto write = [&](const std::vector<Placed>& effects, Matrix& values) {
    values.resize(rows.size(), std::ssize(effects));
    for (Index k = 0; k < values.cols(); ++k) {
      write_values(*effects[k].effect, coded, values.col(k).data());
    }
  };
  write(plain_, tile.plain);
  write(shifted_, tile.shifted);
  tile.shifts.resize(rows.size(), std::ssize(shifts_));
  for (Index k = 0; k < tile.shifts.cols(); ++k) {
    const auto [within, by] = shifts_[k].first;
    const auto width = static_cast<double>(shifts_[k].second);
    for (Index i = 0; i < rows.size(); ++i) {
      const double shift = (within ? coded(i, *within) * width : 0) + (by ? coded(i, *by) : 0);
      tile.shifts(i, k) = std::isnan(shift) ? kNoLevel : static_cast<Index>(shift);
    }
  }
}

Matrix Design::scores(const Tile& tile, const Matrix& coefficients) const {
  Matrix shared(tile.plain.cols(), coefficients.cols());
  for (Index k = 0; k < shared.rows(); ++k) shared.row(k) = coefficients.row(plain_[k].first);
  Matrix sums = multiply(tile.plain, shared, Executor());
  for (Index c = 0; c < sums.cols(); ++c) {
    double* out = sums.col(c).data();
    const double* own = coefficients.col(c).data();
    for (Index k = 0; k < std::ssize(shifted_); ++k) {
      tile.for_rows(k, shifted_[k],
                    [&](Index i, double value, Index j) { out[i] += value * own[j]; });
    }
  }
  return sums.transpose();
}

void Design::scatter(const Partial& partial, Range effects, Matrix& sums) const {
  for (Index c = 0; c < sums.cols(); ++c) {
    double* out = sums.col(c).data();
    const double* weights = partial.weights.col(c).data();
    for (Index k = effects.begin; k < effects.end; ++k) {
      partial.tile->for_rows(k, shifted_[k],
                             [&](Index i, double value, Index j) { out[j] += value * weights[i]; });
    }
  }
}

Matrix Design::times(const Matrix& coefficients) const {
  Matrix result(coefficients.cols(), rows_.size());
  std::vector<Tile> tiles(executor_.threads());
  executor_.for_blocks(rows_.all(), kTileRows, [&](Range rows, int thread) {
    result.middleCols(rows.begin, rows.size()) = scores(read(rows, tiles[thread]), coefficients);
  });
  return result;
}

Matrix Design::transposed_times(const Matrix& values) const {
  return transposed_times(values.rows(), [&](Range rows, const Tile&) -> Matrix {
    return values.middleCols(rows.begin, rows.size());
  });
}

Matrix Design::normal_times(const Matrix& coefficients,
                            FunctionRef<void(Range, Matrix&)> weigh) const {
  return transposed_times(coefficients.cols(), [&](Range rows, const Tile& tile) {
    Matrix values = scores(tile, coefficients);
    weigh(rows, values);
    return values;
  });
}

Matrix Design::transposed_times(Index outputs,
                                FunctionRef<Matrix(Range, const Tile&)> values) const {
  const Layout& first = layouts_[0];
  Matrix sums = Matrix::Zero(size(), outputs);
  executor_.reduce_blocks<Partial>(
      rows_.all(), kTileRows,
      [&](Range rows, Partial& partial) {
        const Tile& tile = read(rows, partial.buffer);
        partial.tile = &tile;
        partial.weights = values(rows, tile).transpose();
        const Matrix plain = multiply(tile.plain, partial.weights, Executor(), Transposed::left);
        partial.shared.setZero(first.width, outputs);
        for (Index k = 0; k < plain.rows(); ++k) partial.shared.row(plain_[k].first) = plain.row(k);
        scatter(partial, first.shifted, partial.shared);
      },
      [&](const Partial& partial) {
        sums.topRows(first.width) += partial.shared;
        scatter(partial, {first.shifted.end, std::ssize(shifted_)}, sums);
      });
  sum_over(rows_.team(), sums);
  return sums;
}

void Design::add_level_grams(const Partial& partial, const Layout& layout, Matrix& blocks) const {
  const Tile& tile = *partial.tile;
  std::vector<std::pair<Index, double>> entries;
  for (Index i = 0; i < tile.shifts.rows(); ++i) {
    entries.clear();
    for (Index k = layout.shifted.begin; k < layout.shifted.end; ++k) {
      const Index shift = tile.shifts(i, shifted_[k].shift);
      if (shift == kNoLevel || tile.shifted(i, k) == 0) continue;
      entries.emplace_back(shifted_[k].first - layout.first + shift, tile.shifted(i, k));
    }
    if (entries.empty()) continue;
    const Index start = entries[0].first / layout.width * layout.width;
    for (auto one = entries.begin(); one != entries.end(); ++one) {
      double* column = blocks.col(one->first).data();
      const double weighted = one->second * partial.weights(i, 0);
      for (const auto& [j, value] : std::span(one, entries.end())) {
        column[j - start] += weighted * value;
      }
    }
  }
}

Blocks Design::gram(const Vector& weights) const {
  Blocks blocks;
  for (const Layout& layout : layouts_) {
    blocks.emplace_back(Matrix::Zero(layout.width, layout.levels * layout.width));
  }
  const Layout& first = layouts_[0];
  executor_.reduce_blocks<Partial>(
      rows_.all(), kTileRows,
      [&](Range rows, Partial& partial) {
        const Tile& tile = read(rows, partial.buffer);
        partial.tile = &tile;
        partial.weights = weights.segment(rows.begin, rows.size());
        const Vector roots = partial.weights.cwiseSqrt();
        Matrix features = Matrix::Zero(first.width, rows.size());
        for (Index k = 0; k < tile.plain.cols(); ++k) {
          features.row(plain_[k].first) = tile.plain.col(k).cwiseProduct(roots);
        }
        for (Index k = 0; k < first.shifted.end; ++k) {
          tile.for_rows(k, shifted_[k],
                        [&](Index i, double value, Index j) { features(j, i) = value * roots[i]; });
        }
        partial.shared.setZero(first.width, first.width);
        add_gram(partial.shared, 1, features, Executor());
      },
      [&](const Partial& partial) {
        blocks[0] += partial.shared;
        for (std::size_t g = 1; g < groups_.size(); ++g) {
          add_level_grams(partial, layouts_[g], blocks[g]);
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
