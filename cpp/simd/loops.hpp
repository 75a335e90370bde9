// The hot loops, behind a table of function pointers that is chosen at load time.
//
// The files in loops/ are compiled once for each instruction set, into separate shared objects.
// Only plain pointers and numbers cross that boundary.
#pragma once

#include <string_view>
#include <type_traits>
#include <vector>

#include "simd/forest_loops.hpp"
#include "simd/kernel_loops.hpp"
#include "simd/matrix_loops.hpp"
#include "simd/tree_loops.hpp"

namespace condex::simd {

// The loops that exist in both precisions.
template <class T>
struct RealLoops {
  KernelLoops<T> kernel;
  // Replaces each value by its exponential, saturating at the largest and smallest normal powers of
  // two. The result depends on the value alone, not on its place in the array.
  void (*exp)(T* values, Index count);
};

struct Loops {
  RealLoops<float> f32;
  RealLoops<double> f64;
  // Replaces each x by log(1 + exp(x)).
  void (*softplus)(double* values, Index count);
  MatrixLoops matrix;
  ForestLoops forest;
  TreeLoops tree;
};

// The loops of the best instruction set that the CPU has, or of the one that CONDEX_ISA names.
const Loops& loops();

template <class T>
const RealLoops<T>& real_loops() {
  if constexpr (std::is_same_v<T, float>) {
    return loops().f32;
  } else {
    return loops().f64;
  }
}

std::string_view instruction_set();
std::vector<std::string_view> supported_instruction_sets();

}  // namespace condex::simd
