// Empty tables in place of the loops that only training calls.

#include "simd/loops/table.hpp"

namespace condex::simd {

MatrixLoops matrix_loops() { return {}; }
TreeLoops tree_loops() { return {}; }

}  // namespace condex::simd
