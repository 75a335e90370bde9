// A table under a built-in kernel, as the transformers see it: nothing is standardized or learnt.
//
// Landmarks go in and out as encoded features in the table's own units, so that they can be used
// again under other kernel parameters.
#pragma once

#include <vector>

#include "kernel/landmarks/landmarks.hpp"

namespace condex {

class KernelSpace {
 public:
  // `length_scales` has one for each column, or is empty for the median distance between rows.
  KernelSpace(const Rows& rows, KernelFunction function, const std::vector<double>& length_scales,
              const Executor& executor);
  KernelSpace(const KernelSpace&) = delete;
  KernelSpace& operator=(const KernelSpace&) = delete;

  const RowKernelMatrix& kernel() const { return kernel_; }
  Index features() const { return features_.size(); }

  // With encoded features in place of points.
  Landmarks choose(LandmarkMethod method, Index count, std::uint64_t seed,
                   const Executor& executor) const;
  Matrix encode(const Rows& rows) const;
  Matrix points(const Matrix& encoded) const;

 private:
  FeatureSpace features_;
  RowKernelMatrix kernel_;
};

// Throws MemoryLimitError if a feature map with so many landmarks and dimensions cannot fit.
void require_map_memory(Index landmarks, Index dims, std::string_view remedy);

}  // namespace condex
