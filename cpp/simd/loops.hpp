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

struct Loops {
  KernelLoops<float> f32;
  KernelLoops<double> f64;
  // Replaces each x by exp(x), with x clamped to ±707 so that the result is a normal number. The
  // result depends on the value alone, not on its place in the array.
  void (*exp)(double* values, Index count);
  // Replaces each x by log(1 + exp(x)).
  void (*softplus)(double* values, Index count);
  bool (*all_finite)(const double* values, Index count);
  MatrixLoops matrix;
  ForestLoops forest;
  TreeLoops tree;
};

// The loops of the best instruction set that the CPU has, or of the one that CONDEX_ISA names.
const Loops& loops();

template <class T>
const KernelLoops<T>& kernels() {
  if constexpr (std::is_same_v<T, float>) {
    return loops().f32;
  } else {
    return loops().f64;
  }
}

std::string_view instruction_set();
std::vector<std::string_view> supported_instruction_sets();

}  // namespace condex::simd
