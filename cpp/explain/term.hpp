// Shares one term's scores among the columns of the coded row.
#pragma once

#include <memory>

#include "data/rows.hpp"
#include "model/forest.hpp"
#include "model/kernel_expansion.hpp"
#include "model/linear.hpp"

namespace condex {

// A view of a block's contributions, indexed by row, column and output. Column `width` is the
// baseline.
struct Contributions {
  double* values;
  Index width;
  Index outputs;

  Index per_row() const { return (width + 1) * outputs; }
  double& operator()(Index row, Index column, Index output) const {
    return values[row * per_row() + column * outputs + output];
  }
  double& baseline(Index row, Index output) const { return (*this)(row, width, output); }
};

// Immutable. The term must outlive it.
class TermExplainer {
 public:
  virtual ~TermExplainer() = default;

  virtual double nanoseconds_per_row() const = 0;
  // Adds contributions that sum to the term's scores. A row's do not depend on its block.
  virtual void add_block(const Rows& rows, Range block, Contributions out) const = 0;
};

// By TreeSHAP.
std::unique_ptr<const TermExplainer> explainer_of(const Forest& forest);
// By integrated gradients. Throws InputError for a kernel that is no function of distance.
std::unique_ptr<const TermExplainer> explainer_of(const KernelExpansion& expansion);
std::unique_ptr<const TermExplainer> explainer_of(const Linear& linear);

}  // namespace condex
