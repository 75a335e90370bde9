#include "base/scratch.hpp"

namespace condex {

Scratch::Blocks& Scratch::spare_blocks() {
  thread_local Blocks blocks;
  return blocks;
}

// The spare blocks are a stack, so a call that repeats the last one's requests meets the same
// blocks in the same order.
Scratch::Line* Scratch::borrow(Index lines) {
  Blocks& spare = spare_blocks();
  if (spare.empty()) spare.emplace_front();
  borrowed_.splice_after(borrowed_.before_begin(), spare, spare.before_begin());
  Block& block = borrowed_.front();
  if (block.size < lines) {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays)
    block = {lines, std::make_unique_for_overwrite<Line[]>(lines)};
  }
  return block.lines.get();
}

void Scratch::return_blocks() noexcept {
  constexpr Index kMaxKeptLines = Index{2} * 1024 * 1024 / sizeof(Line);
  for (Block& block : borrowed_) {
    if (block.size > kMaxKeptLines) block = {};
  }
  borrowed_.reverse();
  Blocks& spare = spare_blocks();
  spare.splice_after(spare.before_begin(), borrowed_);
}

}  // namespace condex
