// This asks the CPU itself, since zig's runtime denies whatever __builtin_cpu_supports asks.
#ifdef __x86_64__

#include "base/platform/x86.hpp"

#include <cpuid.h>

namespace condex::platform {
namespace {

struct Leaf {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

// All zeros if the CPU has no such leaf.
Leaf cpuid(unsigned number) {
  Leaf leaf;
  __get_cpuid_count(number, 0, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
  return leaf;
}

// XCR0, which has a bit for each group of registers that the system saves for a thread.
unsigned saved_registers() {
  unsigned low = 0;
  asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

}  // namespace

X86Features x86_features() {
  constexpr unsigned kYmmRegisters = 0x06;
  constexpr unsigned kZmmRegisters = 0xE6;
  if (!has_all(cpuid(1).ecx, bit_OSXSAVE | bit_AVX | bit_FMA)) return {};
  const unsigned saved = saved_registers();
  const Leaf extended = cpuid(7);
  return {
      .avx2 = has_all(saved, kYmmRegisters) && has_all(extended.ebx, bit_AVX2),
      .avx512 = has_all(saved, kZmmRegisters) &&
                has_all(extended.ebx, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL) &&
                has_all(extended.ecx, bit_AVX512VBMI | bit_AVX512VBMI2),
  };
}

}  // namespace condex::platform

#endif
