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
#include "model/model.hpp"
#include "tree/binned_rows.hpp"
#include "tree/partition.hpp"

namespace condex::tree {

// Features in increasing order.
using FeatureList = std::vector<std::int32_t>;

// Asks for the listed features' cells over the rows of a part, and for those rows' sums.
struct HistogramOrder {
  Index part;
  const FeatureList* listed;
  Histogram* out;
  Sums sums{};
};

class Shard {
 public:
  // `features` must outlive it, and `data` need not. A round has `trees`: one for each output, or
  // one that all the classes of a softmax share.
  Shard(const Features& features, const Dataset& data, Role role, Index trees,
        const Executor& executor);

  // The width of a cell: one word if every row's weighted curvature is one, and else two.
  static Index words_for(const Dataset& data);

  const Team& team() const { return *team_; }
  // The rows of the whole team.
  Index total() const { return total_; }
  Index words() const { return words_; }
  bool shares_trees() const { return trees_ < loss_.outputs(); }

  // Sets each score to the intercept, plus the row's offset, plus an earlier forest if not null.
  void start(const Dataset& data, std::span<const double> intercept, const Model* earlier);
  // Appends the scores of the rows that are here.
  void copy_scores(std::vector<double>& out) const;
  // The sum of the weighted losses of the rows that are here.
  double own_loss(const Objective& loss) const;

  // Computes every tree's derivatives and rounds them into cells, at `scales`, which it updates.
  // An objective that needs a width gets the automatic one for the present residuals.
  std::vector<simd::Magnitudes> differentiate(std::vector<Scales>& scales, std::uint64_t seed);

  // Starts a tree, with a random share of the rows in part 0. Held-out rows take a share of 0.
  void plant(Index output, double share, std::uint64_t seed);
  // `rows` is about how many the part has in the whole team.
  void divide(const Division& division, Index rows);
  // Answers all the orders in one exchange with the team.
  void fill(std::span<HistogramOrder> orders);
  // For a robust loss, the best value to add to the scores in each of these parts.
  std::vector<double> line_search(std::span<const Index> parts) const;
  // For a shared tree, and each of these parts: every class's gradient, then every class's
  // curvature.
  std::vector<double> class_sums(std::span<const Index> parts, double total_weight);
  // Ends the tree. The rows that it was not grown on go through its divisions, and then the scores
  // in each of the leaves' parts gain that leaf's values.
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
    AlignedVector<CellWord> cells;  // Tree after tree.
    Partition sampled;
    Partition others;

    double weight(Index row) const { return weights.empty() ? 1 : weights[row]; }
  };

  // One thread's working memory.
  struct alignas(64) Workspace {
    std::vector<RowId> spare;
    std::vector<std::uint8_t> column;
    AlignedVector<CellWord> bins;
    std::vector<double> numbers;
    std::vector<Index> leaf_of_row;
    std::vector<CellWord> class_sums;
  };

  void for_blocks(double nanoseconds, FunctionRef<void(Block&, Workspace&)> work);
  Index padded(const Block& block) const { return round_up(block.range.size(), 4); }
  void differentiate_tile(Block& block, Range tile, std::span<const simd::Rounding> roundings,
                          Workspace& space, simd::Magnitudes* out);
  std::vector<simd::Magnitudes> round_derivatives(std::span<const Scales> scales,
                                                  std::uint64_t seed);
  void differentiate_whole();
  double residual_scale() const;
  std::vector<WeightedValue> residuals(Index part) const;
  Sums fill_panel(Index panel, std::span<const std::int32_t> listed, Index part, Range blocks,
                  Workspace& space, CellWord* out) const;

  Sums own_histogram(Index part, const FeatureList& listed, Histogram& out);
  void sum_over_team(std::span<HistogramOrder> orders);

  const Features* features_;
  const Team* team_;
  Objective loss_;
  bool chooses_width_;
  // For a robust loss, each output's residual below which a row nearly ties with its score.
  std::vector<double> tie_widths_;
  // Of all the rows that are here, if the objective is not blockwise or its classes share trees.
  std::vector<double> gradients_;
  std::vector<double> curvatures_;
  // The projection on which this round's shared tree is grown.
  std::vector<double> signs_;
  Index rows_;
  Index total_;
  Index tiles_ = 0;
  Index words_;
  Index trees_;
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
