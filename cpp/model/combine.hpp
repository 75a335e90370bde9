// Weighted sums of models, which is all that a blend is.
#pragma once

#include <span>

#include "model/model.hpp"

namespace condex {

// The model whose intercept and terms are the weighted sums of these models', under `head`. The
// terms of a model of weight zero are left out. Throws InputError unless the models have the same
// schema and outputs.
Model combine(std::span<const Model> models, std::span<const double> weights, Head head);

}  // namespace condex
