#include "base/executor.hpp"

#include <algorithm>
#include <atomic>
#include <exception>

#include "base/cpus.hpp"
#include "base/thread_pool.hpp"

namespace condex {
namespace {

int resolve_threads(int jobs) {
  constexpr int kMaxThreads = 1024;
  return std::clamp(jobs > 0 ? jobs : usable_cpus() + std::min(0, jobs + 1), 1, kMaxThreads);
}

// Runs `work(share, thread, stop)` for each share, and rethrows the first exception. That one also
// sets `stop`, which the shares read between tasks.
template <class Work>
void run_until_error(int shares, const Work& work) {
  std::atomic<bool> stop = false;
  std::atomic_flag failed;
  std::exception_ptr error;
  run_shares(shares, [&](int share, int thread) {
    try {
      work(share, thread, stop);
    } catch (...) {
      stop = true;
      if (!failed.test_and_set()) error = std::current_exception();
    }
  });
  if (error) std::rethrow_exception(error);
}

}  // namespace

Executor::Executor(int jobs, Monitor* monitor)
    : threads_(resolve_threads(jobs)), monitor_(monitor) {}

Executor Executor::sized_for(double nanoseconds) const {
  constexpr double kWorthAThread = 25e3;
  Executor sized = *this;
  sized.threads_ = static_cast<int>(std::clamp<double>(nanoseconds / kWorthAThread, 1, threads_));
  return sized;
}

Executor Executor::all_or_one(double nanoseconds) const {
  constexpr double kWorthAWaitingThread = 2e3;
  constexpr int kEnoughBusy = 4;
  return nanoseconds >= kWorthAWaitingThread * std::min(threads_, kEnoughBusy) ? *this
                                                                               : sized_for(0);
}

Executor Executor::quiet() const {
  Executor inner = *this;
  inner.quiet_ = true;
  return inner;
}

void Executor::for_each(Index count, Task work) const {
  const int shares = static_cast<int>(std::min<Index>(threads_, count));
  if (shares <= 1) {
    for (Index task = 0; task < count; ++task) {
      poll();
      work(task, 0);
    }
    return;
  }
  alignas(64) std::atomic<Index> next = 0;
  run_until_error(shares, [&](int, int thread, const std::atomic<bool>& stop) {
    for (Index task = next++; task < count && !stop; task = next++) {
      if (thread == 0) poll();
      work(task, thread);
    }
  });
}

void Executor::for_each_pinned(Index count, Task work) const {
  const int shares = static_cast<int>(std::min<Index>(threads_, count));
  if (shares <= 1) return for_each(count, work);
  run_until_error(shares, [&](int share, int thread, const std::atomic<bool>& stop) {
    const Index end = ceil_div(count * (share + 1), shares);
    for (Index task = ceil_div(count * share, shares); task < end && !stop; ++task) {
      if (thread == 0) poll();
      work(task, thread);
    }
  });
}

void Executor::for_blocks(Range range, Index block_size, BlockTask work) const {
  for_each(range.blocks(block_size),
           [&](Index task, int thread) { work(range.block(task, block_size), thread); });
}

// No thread waits for its turn: it leaves its partial result, and whoever finishes a task merges
// all that are due. One that runs out of partials ends the round, after which all can be merged.
void Executor::reduce(Index count, FunctionRef<void(Index, int)> work,
                      FunctionRef<void(int)> merge) const {
  const int shares = static_cast<int>(std::min<Index>(threads_, count));
  if (shares <= 1) {
    return for_each(count, [&](Index task, int) {
      work(task, 0);
      merge(0);
    });
  }
  const int partials = shares * kPartialsPerThread;
  std::vector<std::atomic<bool>> in_use(partials);
  // For each finished task, at its number modulo `partials`: its partial plus one. Otherwise zero.
  std::vector<std::atomic<int>> finished(partials);
  std::atomic<Index> next = 0;
  std::atomic_flag merging;
  Index merged = 0;
  const auto merge_due = [&] {
    if (merging.test_and_set()) return;
    for (int entry = 0; (entry = finished[merged % partials].exchange(0)) != 0; ++merged) {
      merge(entry - 1);
      in_use[entry - 1] = false;
    }
    merging.clear();
  };
  while (merged < count) {
    run_until_error(shares, [&](int, int thread, std::atomic<bool>& stop) {
      while (!stop) {
        if (thread == 0) poll();
        const int end = (thread + 1) * kPartialsPerThread;
        int partial = end - kPartialsPerThread;
        while (partial < end && in_use[partial]) ++partial;
        if (partial == end) break;
        const Index task = next++;
        if (task >= count) break;
        in_use[partial] = true;
        work(task, partial);
        finished[task % partials] = partial + 1;
        merge_due();
      }
      stop = true;
    });
    merge_due();
  }
}

void Executor::poll() const {
  if (monitor_ != nullptr) monitor_->poll();
}

bool Executor::progress(std::string_view stage, Index done, Index total,
                        const Snapshot& snapshot) const {
  return monitor_ != nullptr && !quiet_ && monitor_->progress(stage, done, total, snapshot);
}

}  // namespace condex
