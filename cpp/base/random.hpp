// Random numbers that are the same on every platform, which those of <random>'s distributions are
// not. The generator is SplitMix64 (Steele, Lea and Flood, 2014).
#pragma once

#include <cstdint>
#include <vector>

#include "base/index.hpp"

namespace condex {

// The `counter`th number of the stream `seed`. Keyed on a row's index, it gives that row the same
// draw however the rows are divided among threads.
constexpr std::uint64_t random_bits(std::uint64_t seed, std::uint64_t counter) {
  std::uint64_t z = seed + (counter + 1) * 0x9e3779b97f4a7c15U;
  z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
  z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
  return z ^ (z >> 31U);
}

class Random {
 public:
  explicit Random(std::uint64_t seed) : seed_(random_bits(seed, 0)) {}

  std::uint64_t bits() { return random_bits(seed_, counter_++); }
  // Uniform on [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }
  // Uniform on 0, ..., bound - 1.
  Index below(Index bound) { return static_cast<Index>(bits() % bound); }

  // min(count, population) distinct indices below `population` in increasing order, in O(count)
  // memory.
  std::vector<Index> sample(Index population, Index count);

 private:
  std::uint64_t seed_;
  std::uint64_t counter_ = 0;
};

}  // namespace condex
