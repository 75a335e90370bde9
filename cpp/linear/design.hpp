// The design matrix of a linear model. Only its first few tiles of rows are held, and the rest are
// made again at each pass.
//
// Its features come in groups. The first group is shared by all rows. Each other one has separate
// coefficients for each level of a category, and costs a row the same however many levels there
// are. Coefficients are a matrix of size() × outputs: group after group, and level after level in
// each. An effect has one value in a row however many levels it has, so products cost that much
// too.
#pragma once

#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "base/function_ref.hpp"
#include "data/rows.hpp"
#include "linalg/matrix.hpp"

namespace condex::linear {

// (x - centre) / scale, for a number x that is clamped to its bounds; and zero if it is missing.
struct Ramp {
  Index column;
  double lowest;
  double highest;
  double centre;
  double scale;
};

// A multiple of a ramp, or else of the constant one.
struct Summand {
  std::optional<Ramp> ramp;
  double weight;
};

// A sum that has one coefficient. With `by`, it is a feature for each level of that category.
struct Effect {
  std::vector<Summand> sum;
  std::optional<Index> by;
  // Effects with one number share a penalty.
  Index prior;
};

struct Group {
  std::optional<Index> within;
  std::vector<Effect> effects;
};

// A symmetric matrix for each level of each group, side by side: the blocks on the diagonal of a
// matrix of size() × size().
using Blocks = std::vector<Matrix>;

class Design {
 public:
  // Throws InputError if the groups do not suit the rows' schema.
  Design(Rows rows, std::vector<Group> groups, const Executor& executor);
  // It points into its own groups.
  Design(const Design&) = delete;
  Design& operator=(const Design&) = delete;

  Index size() const { return std::ssize(priors_); }
  // Each coefficient's prior.
  std::span<const Index> priors() const { return priors_; }
  // Each coefficient's diagonal block. They are numbered in order.
  std::span<const Index> blocks() const { return blocks_; }

  // X · coefficients, as outputs × the rows that are here.
  Matrix times(const Matrix& coefficients) const;
  // Xᵀ · valuesᵀ, over the whole team.
  Matrix transposed_times(const Matrix& values) const;
  // Xᵀ H X · coefficients in one pass, where `weigh(rows, scores)` multiplies some rows' scores by
  // their part of H, on any thread.
  Matrix normal_times(const Matrix& coefficients, FunctionRef<void(Range, Matrix&)> weigh) const;
  // The lower triangles of the diagonal blocks of Xᵀ · diag(weights) · X, over the whole team.
  Blocks gram(const Vector& weights) const;
  // For each block, the sum of the values of the team's rows that have its level.
  Vector block_sums(const Vector& values) const;

 private:
  struct Layout {
    Index first;  // Its first coefficient.
    Index width;  // The features of one level.
    Index levels;
    Range shifted;  // Its effects among `shifted_`.
  };
  // How far a row's levels move an effect's coefficient from that of the first levels.
  struct Shift {
    std::optional<Index> within;
    std::optional<Index> by;

    bool operator==(const Shift&) const = default;
  };
  // An effect, with its coefficient at the first levels and its place among the shifts.
  struct Placed {
    const Effect* effect;
    Index first;
    Index shift;
  };
  // Each matrix has a row for each of some rows.
  struct Tile {
    // The values of the plain effects and of the shifted ones.
    Matrix plain;
    Matrix shifted;
    // Each shift, or kNoLevel.
    Eigen::Matrix<Index, Eigen::Dynamic, Eigen::Dynamic> shifts;

    void for_rows(Index k, const Placed& effect, const auto& visit) const;
  };
  struct Partial;

  Index levels_of(std::optional<Index> category) const;
  void place(const Group& group);
  void make(Range rows, Tile& tile) const;
  // The tile that is held, or else one that is made in `buffer`.
  const Tile& read(Range rows, Tile& buffer) const;
  // X · coefficients on the tile's rows, as outputs × rows.
  Matrix scores(const Tile& tile, const Matrix& coefficients) const;
  // Adds Xᵀ · partial.weights for these effects among `shifted_`.
  void scatter(const Partial& partial, Range effects, Matrix& sums) const;
  // Xᵀ · valuesᵀ, where `values(rows, their tile)` gives outputs × those rows.
  Matrix transposed_times(Index outputs, FunctionRef<Matrix(Range, const Tile&)> values) const;
  // Adds the tile's rows, times their weights, to the blocks of a group that has levels.
  void add_level_grams(const Partial& partial, const Layout& layout, Matrix& blocks) const;

  Rows rows_;
  std::vector<Group> groups_;
  std::vector<Layout> layouts_;
  // The effects whose one coefficient all rows share, and the rest.
  std::vector<Placed> plain_;
  std::vector<Placed> shifted_;
  // Each with the coefficients that a level of its `within` has.
  std::vector<std::pair<Shift, Index>> shifts_;
  std::vector<Index> priors_;
  std::vector<Index> blocks_;
  std::set<Index> columns_;  // Those that are read.
  Executor executor_;
  std::vector<Tile> held_;
};

}  // namespace condex::linear
