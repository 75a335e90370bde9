// The vector instructions of an x86-64 CPU that the operating system also supports.
#pragma once

namespace condex::platform {

struct X86Features {
  // With FMA.
  bool avx2 = false;
  // F, DQ, BW, VL, VBMI and VBMI2: Ice Lake, Zen 4 and later. Earlier CPUs cannot permute bytes.
  bool avx512 = false;
};

// Exists only in a build for x86-64.
X86Features x86_features();

}  // namespace condex::platform
