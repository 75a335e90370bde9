// Stochastic descent of a kernel's parameters, by Adam (Kingma and Ba, 2015) on neighbourhoods.
#pragma once

#include <span>
#include <vector>

#include "kernel/tuning/neighbourhoods.hpp"

namespace condex {

class Adam {
 public:
  // The change that descends `gradient`: about `rate` in each entry whose sign is steady.
  Matrix step(const Matrix& gradient, double rate);

 private:
  Matrix mean_;
  Matrix squares_;
  int steps_ = 0;
};

// Parameters, with the momentum of the descent that led to them.
struct Candidate {
  KernelParameters parameters;
  Vector prior = parameters.log_scales;  // The log scales are drawn to these, up to a constant.
  Adam overall{};
  Adam by_column{};
  Adam by_feature{};
  Adam mixing{};
  Adam noise{};
};

struct Descent {
  using Measure = Evidence (*)(const Batch&, const KernelParameters&, const Executor&);

  Measure measure;
  std::span<const Neighbourhoods> sources;  // Drawn from in turn.
  const Encoder& encoder;
  bool learns_metric;  // Otherwise only the noise moves.
  Random& random;
  const Executor& executor;

  // The rate falls linearly from `first_rate` to a fifth of it. A very wide table gets fewer steps.
  void run(Candidate& candidate, Index steps, double first_rate) const;

  // `count` batches from each source.
  std::vector<Batch> draw(Index count, const KernelParameters& parameters) const;
  std::vector<Evidence> each(std::span<const Batch> batches,
                             const KernelParameters& parameters) const;
  Evidence mean(std::span<const Batch> batches, const KernelParameters& parameters) const;
};

}  // namespace condex
