// Weighted sums of models, which is all that a blend is.
#pragma once

#include <span>

#include "model/model.hpp"

namespace condex {

// The model whose scores are the weighted sum of these models', under `head`. `weights` has one
// for each output, model after model. All the forests become one, and so do kernel expansions that
// differ only in their coefficients. Models and trees of weight zero are left out. It derives each
// feature that a term uses, once. Throws InputError unless the models have the same input columns
// and outputs.
Model combine(std::span<const Model> models, std::span<const double> weights, Head head);

}  // namespace condex
