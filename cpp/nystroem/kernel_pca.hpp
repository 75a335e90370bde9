// Principal components of Nyström features.
//
// The covariance costs 2·n·m² flops. A few components of many rows are cheaper by a Krylov method
// on fused passes, of about 4·n·m flops for each vector, started from the components of a sample.
#pragma once

#include "nystroem/nystroem.hpp"

namespace condex {

// Iterates while that is the cheaper way, until each ‖C v - λ v‖ is below 1e-4 · λ.
Components kernel_principal_components(const NystroemMap& map, Index count,
                                       const Executor& executor);

}  // namespace condex
