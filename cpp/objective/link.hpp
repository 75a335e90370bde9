// Inverse links: from a row's raw scores to what the model predicts.
#pragma once

#include <cstdint>

#include "base/index.hpp"

namespace condex {

enum class Link : std::uint8_t { identity, log, logit, softmax, last = softmax };

// Applies the inverse link in place to `rows` rows of `outputs` scores. Results are finite at any
// finite score, and a row's result does not depend on the rows around it.
void apply_inverse_link(Link link, double* scores, Index rows, Index outputs);

}  // namespace condex
