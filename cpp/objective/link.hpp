// Links, and their inverses, which lead from a row's raw scores to what the model predicts.
#pragma once

#include <cstdint>

#include "base/index.hpp"

namespace condex {

enum class Link : std::uint8_t { identity, log, logit, softmax, last = softmax };

// The score whose inverse link is `mean`; for softmax, up to a constant that all outputs share.
double apply_link(Link link, double mean);

// Applies the inverse link in place to `rows` rows of `outputs` scores. Results are finite at any
// finite score, and a row's result does not depend on the rows around it.
void apply_inverse_link(Link link, double* scores, Index rows, Index outputs);

}  // namespace condex
