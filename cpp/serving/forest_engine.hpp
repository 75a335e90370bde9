// Serves a forest by ForestWalk or ForestSweep, whichever is faster for the number of rows. Both
// add each output's trees to the score one by one in their order, so they give the same bits.
#pragma once

#include "model/forest.hpp"
#include "serving/engine.hpp"

namespace condex {

void add_engines(const Forest& forest, Engines& engines);

}  // namespace condex
