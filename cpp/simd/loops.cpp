#include "simd/loops.hpp"

#include <cstdlib>
#include <string>

#include "base/errors.hpp"
#include "base/platform/x86.hpp"

extern "C" {
const condex::simd::Loops* condex_loops_baseline();
const condex::simd::Loops* condex_loops_avx2();
const condex::simd::Loops* condex_loops_avx512();
}

namespace condex::simd {
namespace {

struct InstructionSet {
  std::string_view name;
  const Loops* (*load)();
};

// From slowest to fastest. The baseline is SSE2 on x86-64 and NEON on aarch64.
std::vector<InstructionSet> supported() {
  std::vector<InstructionSet> sets{{"baseline", condex_loops_baseline}};
#ifdef __x86_64__
  const platform::X86Features cpu = platform::x86_features();
  if (cpu.avx2) sets.push_back({"avx2", condex_loops_avx2});
  if (cpu.avx2 && cpu.avx512) sets.push_back({"avx512", condex_loops_avx512});
#endif
  return sets;
}

InstructionSet choose() {
  const std::vector<InstructionSet> sets = supported();
  const char* requested = std::getenv("CONDEX_ISA");
  if (requested == nullptr || *requested == '\0') return sets.back();
  std::string names;
  for (const InstructionSet& set : sets) {
    if (set.name == requested) return set;
    names += concat(names.empty() ? "" : ", ", set.name);
  }
  fail("CONDEX_ISA is '", requested, "', but this CPU runs only: ", names);
}

const InstructionSet& chosen() {
  static const InstructionSet set = choose();
  return set;
}

}  // namespace

const Loops& loops() {
  static const Loops& table = *chosen().load();
  return table;
}

std::string_view instruction_set() { return chosen().name; }

std::vector<std::string_view> supported_instruction_sets() {
  std::vector<std::string_view> names;
  for (const InstructionSet& set : supported()) names.push_back(set.name);
  return names;
}

}  // namespace condex::simd
