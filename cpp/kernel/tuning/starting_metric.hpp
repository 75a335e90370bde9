// What a look at the columns settles before the descent of a metric begins.
#pragma once

#include "data/splits.hpp"
#include "kernel/tuning/neighbourhoods.hpp"

namespace condex {

// An outlier inflates a standard deviation until the feature's other values are all alike, which is
// too flat a start for the descent. Such features are centred and scaled by their bulk instead.
Mahalanobis focus_on_bulk(Mahalanobis metric, const FeatureSpace& features, const Rows& rows,
                          Random& random, const Executor& executor);

// Ignores the features that run on into the rows that come next: those that the user's split holds
// out, or without one, those of the latest dates.
Mahalanobis without_drift(const Mahalanobis& metric, const FeatureSpace& features, const Rows& rows,
                          const Split* split, const Executor& executor);

// Among thousands of columns, a descent from equal scales cannot feel the few that matter. So a
// column starts with the share that it explains, alone or times another, beyond what the luckiest
// of them would by chance.
Vector screened_log_scales(const Observations& data, const Encoder& encoder,
                           const Executor& executor);

}  // namespace condex
