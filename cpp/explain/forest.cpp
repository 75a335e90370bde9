// Exact path-dependent TreeSHAP (Lundberg et al., 2020), in time proportional to a tree's nodes
// times the distinct columns on its longest path.
//
// For one leaf with value v, let pⱼ be the share of training rows that pass the splits on column j
// along its path, and oⱼ be 1 if the explained row passes them all and 0 if not. Shapley's weights
// are beta integrals, so the leaf gives column i
//
//   v ∫₀¹ (oᵢ - pᵢ) / fᵢ(t) · Πⱼ fⱼ(t) dt,   where fⱼ(t) = pⱼ + (oⱼ - pⱼ) t.
//
// The integrand is a polynomial, which Gauss–Legendre quadrature integrates exactly. One pass down
// the tree forms the products, and one pass up sums them over each subtree. Where a path splits on
// a column again, the lower edge replaces the upper one's factor and takes back its credit, as in
// Linear TreeSHAP (Yu et al., 2022). A row meets an edge in one of only three ways, so everything
// that needs a division is tabulated for each edge, and the passes only multiply and add.
//
// Where leaves hold vectors, the pass down is shared by all outputs. Each leaf then gives each
// column on its path a multiple of its vector, so that no sum over a subtree is needed.
#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "explain/quadrature.hpp"
#include "explain/term.hpp"

namespace condex {
namespace {

// A function's values at the quadrature points that one pair of passes takes.
constexpr Index kLanes = 4;
using Lanes = Eigen::Array<double, kLanes, 1>;

// How a row meets an edge, counting only the splits on that edge's column.
enum Meeting : std::uint8_t { kLeftEarlier, kLeavesHere, kFollows };

// The edge into a node. That of the root stands for "no split yet", and every row follows it.
struct Edge {
  std::int32_t parent = 0;
  std::int32_t column = TreeNode::kNone;
  // The nearest edge above with the same column, or the root's.
  std::int32_t earlier = 0;
  // The share of the parent's rows that take it.
  double share = 1;
  // The product of `share` over this edge and all earlier ones: p.
  double passing = 1;
};

struct TreePaths {
  const Tree* tree;
  std::vector<Edge> edges;
  std::vector<std::int32_t> splits;  // Parents come before their children.
  Index points = 0;                  // Enough for exact quadrature, in whole Lanes.
};

// A leaf, and the lowest edge above it that has some column.
struct LastEdge {
  std::int32_t leaf;
  std::int32_t edge;
};

// Adds the tree's mean to `means`.
TreePaths trace_paths(const Tree& tree, const Forest& forest, std::vector<double>& means) {
  const std::vector<TreeNode>& nodes = tree.nodes;
  TreePaths paths{.tree = &tree, .edges = std::vector<Edge>(nodes.size()), .splits = {}};
  std::vector<Edge>& edges = paths.edges;
  std::vector<double> reach(nodes.size(), 1);
  std::vector<Index> columns_above(nodes.size());
  for (std::int32_t at = 0; at < std::ssize(nodes); ++at) {
    const TreeNode& node = nodes[at];
    if (node.is_leaf()) {
      for (Index c = tree.output; const double value : tree.value(node))
        means[c++] += reach[at] * value;
      continue;
    }
    paths.splits.push_back(at);
    const auto column = static_cast<std::int32_t>(forest.column_of(node.feature));
    std::int32_t earlier = at;
    while (earlier != 0 && edges[earlier].column != column) earlier = edges[earlier].parent;
    const double cover = nodes[node.left].cover + nodes[node.left + 1].cover;
    for (const std::int32_t child : {node.left, node.left + 1}) {
      const double share = nodes[child].cover / cover;
      edges[child] = {at, column, earlier, share, share * edges[earlier].passing};
      reach[child] = share * reach[at];
      columns_above[child] = columns_above[at] + Index{earlier == 0};
    }
  }
  paths.points = round_up(ceil_div(std::ranges::max(columns_above), 2), kLanes);
  return paths;
}

std::vector<LastEdge> last_edges(const TreePaths& paths) {
  std::vector<LastEdge> found;
  std::vector<std::int32_t> superseded_for(paths.edges.size());
  for (std::int32_t leaf = 1; leaf < std::ssize(paths.edges); ++leaf) {
    if (!paths.tree->nodes[leaf].is_leaf()) continue;
    for (std::int32_t edge = leaf; edge != 0; edge = paths.edges[edge].parent) {
      if (superseded_for[edge] != leaf) found.push_back({leaf, edge});
      superseded_for[paths.edges[edge].earlier] = leaf;
    }
  }
  return found;
}

// The two passes over one tree, at one set of quadrature points.
class Passes {
 public:
  void tabulate(const TreePaths& paths, const Lanes& t, const Lanes& weights) {
    const std::size_t size = paths.edges.size();
    tables_.resize(size);
    products_.resize(size);
    meetings_.assign(size, kFollows);
    const Lanes credit_for_leaving = -weights / (1 - t);
    const bool has_vectors = paths.tree->outputs > 1;
    if (has_vectors) last_edges_ = last_edges(paths);
    for (std::size_t at = 1; at < size; ++at) {
      const Edge& edge = paths.edges[at];
      const TreeNode& node = paths.tree->nodes[at];
      const double now = edge.passing;
      const double before = paths.edges[edge.earlier].passing;
      const Lanes factor = now + (1 - now) * t;
      const Lanes undo = (before + (1 - before) * t).inverse();
      // Only a last edge gets credit for vectors, so it has nothing to take back.
      const Lanes credit_before =
          has_vectors ? Lanes::Zero() : Lanes(weights * (1 - before) * undo);
      const double value = node.is_leaf() && !has_vectors ? paths.tree->value(node)[0] : 1;
      tables_[at] = {{
          {Lanes::Constant(value * edge.share), has_vectors ? credit_for_leaving : Lanes::Zero()},
          {value * now * (1 - t) * undo, credit_for_leaving - credit_before},
          {value * factor * undo, weights * (1 - now) / factor - credit_before},
      }};
    }
  }

  void add_row(const TreePaths& paths, const double* features, Contributions out, Index row) {
    const Tree& tree = *paths.tree;
    products_[0] = Lanes::Ones();
    for (const std::int32_t at : paths.splits) {
      const TreeNode& node = tree.nodes[at];
      const Index left = node.left;
      // Arithmetic in place of branches, which no processor could predict.
      const int present = int{meetings_[paths.edges[left].earlier] == kFollows};
      const int follows_left = present * int{tree.goes_left(node, features[node.feature])};
      meetings_[left] = present + follows_left;
      meetings_[left + 1] = 2 * present - follows_left;
      const Lanes above = products_[at];
      products_[left] = above * entry(left).ratio;
      products_[left + 1] = above * entry(left + 1).ratio;
    }
    if (tree.outputs > 1) return credit_vectors(paths, out, row);
    for (auto at = paths.splits.rbegin(); at != paths.splits.rend(); ++at) {
      const Index left = tree.nodes[*at].left;
      const Lanes left_sum = products_[left];
      const Lanes right_sum = products_[left + 1];
      products_[*at] = left_sum + right_sum;
      out(row, paths.edges[left].column, tree.output) +=
          (left_sum * entry(left).credit + right_sum * entry(left + 1).credit).sum();
    }
  }

 private:
  struct Entry {
    Lanes ratio;   // What the edge multiplies the product by, with a leaf's one value.
    Lanes credit;  // What its column gets for each unit of the sum below, with the rule's weights.
  };

  const Entry& entry(Index edge) const { return tables_[edge][meetings_[edge]]; }

  void credit_vectors(const TreePaths& paths, Contributions out, Index row) const {
    const Tree& tree = *paths.tree;
    for (const auto [leaf, edge] : last_edges_) {
      const double share = (products_[leaf] * entry(edge).credit).sum();
      double* sum = &out(row, paths.edges[edge].column, tree.output);
      for (const double value : tree.value(tree.nodes[leaf])) *sum++ += share * value;
    }
  }

  std::vector<LastEdge> last_edges_;
  std::vector<std::array<Entry, 3>> tables_;  // By Meeting.
  std::vector<Lanes> products_;
  std::vector<int> meetings_;
};

class TreeShap final : public TermExplainer {
 public:
  explicit TreeShap(const Forest& forest) : forest_(forest), means_(forest.outputs) {
    trees_.reserve(forest.trees.size());
    for (const Tree& tree : forest.trees) {
      const TreePaths& paths = trees_.emplace_back(trace_paths(tree, forest, means_));
      if (!rules_.contains(paths.points)) rules_[paths.points] = gauss_legendre(paths.points);
      steps_ += std::ssize(paths.splits) * paths.points / kLanes * ceil_div(tree.outputs, 3);
    }
  }

  double nanoseconds_per_row() const override { return 7.0 * static_cast<double>(steps_); }

  void add_block(const Rows& rows, Range block, Contributions out) const override {
    const Index stride = forest_.width + std::ssize(forest_.tables);
    std::vector<double> features(block.size() * stride);
    for (Index i = 0; i < block.size(); ++i) {
      double* row = &features[i * stride];
      rows.read({block.begin + i, block.begin + i + 1}, row);
      double* looked_up = row + forest_.width;
      for (const LevelTable& table : forest_.tables) *looked_up++ = table(row[table.column]);
      for (Index c = 0; c < out.outputs; ++c) out.baseline(i, c) += means_[c];
    }
    Passes passes;
    for (const TreePaths& paths : trees_) {
      const Quadrature& rule = rules_.at(paths.points);
      for (Index first = 0; first < paths.points; first += kLanes) {
        passes.tabulate(paths, Lanes(&rule.points[first]), Lanes(&rule.weights[first]));
        for (Index i = 0; i < block.size(); ++i) {
          passes.add_row(paths, &features[i * stride], out, i);
        }
      }
    }
  }

 private:
  const Forest& forest_;
  std::vector<TreePaths> trees_;
  std::map<Index, Quadrature> rules_;
  std::vector<double> means_;
  Index steps_ = 0;
};

}  // namespace

std::unique_ptr<const TermExplainer> explainer_of(const Forest& forest) {
  return std::make_unique<TreeShap>(forest);
}

}  // namespace condex
