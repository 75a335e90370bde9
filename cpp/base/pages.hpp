// Large buffers that are written once or twice spend much of their time in page faults.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>

namespace condex {

// Asks for huge pages in a buffer that has not been touched yet. Linux may decline.
inline void prefer_huge_pages(void* buffer, std::size_t bytes) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20U;
  if (bytes < 2 * kHugePage || std::align(kHugePage, kHugePage, buffer, bytes) == nullptr) return;
  madvise(buffer, bytes - bytes % kHugePage, MADV_HUGEPAGE);
}

}  // namespace condex
