// The parts of one instruction set's table, each defined in the file of its name.
#pragma once

#include "simd/loops.hpp"

namespace condex::simd {

template <class T>
KernelLoops<T> kernel_loops();
MatrixLoops matrix_loops();
ForestLoops forest_loops();
TreeLoops tree_loops();

}  // namespace condex::simd
