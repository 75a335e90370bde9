// A member's rows with all that boosting keeps for each: bins, scores, derivatives and part.
//
// This is the only part of the learner that touches rows. The rest tells it what to do and gets
// back sums over the whole team, unless a method says *here*. Sums that decide a split or a leaf's
// value are integers, so they do not depend on how the rows are divided among threads or members.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/statistics.hpp"
#include "model/term.hpp"
#include "tree/binned_rows.hpp"
#include "tree/partition.hpp"

namespace condex::tree {

// Features in increasing order.
using FeatureList = std::vector<std::int32_t>;

// A custom loss's derivatives, outputs() of each for every row that is here; or empty.
struct GivenDerivatives {
  std::span<const double> gradients;
  std::span<const double> curvatures;
};

// Asks for the listed features' cells over the rows of a part, and for those rows' sums.
struct HistogramOrder {
  Index part;
  const FeatureList* listed;
  Histogram* out;
  Sums sums{};
};

class Shard {
 public:
  // `words` is the width of a cell. `features` must outlive it, and `data` need not.
  Shard(const Features& features, const Dataset& data, Role role, Index words,
        const Executor& executor);

  const Team& team() const { return *team_; }
  // The rows of the whole team.
  Index total() const { return total_; }
  Index words() const { return words_; }

  // Sets each score to the intercept, plus the row's offset, plus an earlier forest if not null.
  void start(const Dataset& data, std::span<const double> intercept, const Term* earlier);
  // The scores of the rows that are here, and the sum of their weighted losses.
  std::vector<double> scores() const;
  double own_loss() const;

  // Computes and rounds every output's derivatives. If the magnitudes that come back call for other
  // scales, the cells may have overflowed, and the call must be repeated.
  std::vector<simd::Magnitudes> differentiate(std::span<const Scales> scales, std::uint64_t seed,
                                              GivenDerivatives given);

  // Starts a tree, with a random share of the rows in part 0. Held-out rows take a share of 0.
  void plant(Index output, double share, std::uint64_t seed);
  // `rows` is about how many the part has in the whole team.
  void divide(const Division& division, Index rows);
  // Answers all the orders in one exchange with the team.
  void fill(std::span<HistogramOrder> orders);
  // The residual and weight of each row of a part that is here, which line_search reduces to
  // integer sums. Any number of threads may call it at once.
  std::vector<WeightedValue> residuals(Index part) const;
  // Ends the tree. The rows that it was not grown on go through its divisions, and then the scores
  // in each of the leaves' parts gain that leaf's value.
  void add_tree(std::span<const Division> divisions, std::span<const Index> leaf_parts,
                std::span<const double> values);

 private:
  struct alignas(64) Block {
    Range range;
    Index first_number;  // Of its first row in the team, which keys rounding and subsampling.
    Index first_tile;
    BinnedRows bins;
    std::vector<double> targets;
    std::vector<double> weights;  // Empty for all ones.
    std::vector<double> scores;
    AlignedVector<CellWord> cells;  // Output after output.
    Partition sampled;
    Partition others;
  };

  // One thread's working memory.
  struct alignas(64) Workspace {
    std::vector<RowId> spare;
    std::vector<std::uint8_t> column;
    AlignedVector<CellWord> bins;
    std::vector<double> numbers;
  };

  template <class Work>
  void for_blocks(double nanoseconds, const Work& work);
  Index padded(const Block& block) const { return round_up(block.range.size(), 4); }
  void differentiate_tile(Block& block, Range tile, std::span<const simd::Rounding> roundings,
                          GivenDerivatives given, Workspace& space, simd::Magnitudes* out) const;
  Sums fill_panel(Index panel, std::span<const std::int32_t> listed, Index part, Range blocks,
                  Workspace& space, CellWord* out) const;

  Sums own_histogram(Index part, const FeatureList& listed, Histogram& out);
  void sum_over_team(std::span<HistogramOrder> orders);

  const Features* features_;
  const Team* team_;
  Loss loss_;
  Index rows_;
  Index total_;
  Index tiles_ = 0;
  Index words_;
  Executor executor_;
  std::vector<Block> blocks_;
  std::vector<Workspace> spaces_;
  // The histograms of all groups of blocks but the first, while threads fill them side by side.
  std::vector<Histogram> partial_;
  std::vector<CellWord> message_;
  Index output_ = 0;
  // The share of the rows on which the current tree is grown.
  double share_ = 1;
};

}  // namespace condex::tree
