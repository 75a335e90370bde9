#include "base/executor.hpp"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>

#include "base/resources.hpp"

namespace condex {
namespace {

// libgomp hangs in a child that was forked after it ran threads, for condex or for any other
// library that shares it.
bool forked = false;
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] { forked = true; });

int resolve_threads(int jobs) {
  constexpr int kMostThreads = 1024;
  if (forked) return 1;
  if (jobs > 0) return std::min(jobs, kMostThreads);
  static const int cpus = usable_cpus();
  // omp_get_max_threads follows OMP_NUM_THREADS and threadpoolctl.
  const int all = std::min(cpus, omp_get_max_threads());
  return std::max(1, all + std::min(0, jobs + 1));
}

// Carries the first exception out of a parallel region, which no exception may leave.
class FirstError {
 public:
  template <class Action>
  void unless_failed(const Action& action) noexcept {
    if (failed_.load(std::memory_order_relaxed)) return;
    try {
      action();
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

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
  const auto run = [&](Index task, int thread) {
    if (thread == 0) poll();
    work(task, thread);
  };
  if (threads_ == 1 || count <= 1) {
    for (Index task = 0; task < count; ++task) run(task, 0);
    return;
  }
  FirstError error;
#pragma omp parallel for schedule(dynamic) num_threads(threads_)
  for (Index task = 0; task < count; ++task) {
    error.unless_failed([&] { run(task, omp_get_thread_num()); });
  }
  error.rethrow();
}

void Executor::for_each_pinned(Index count, Task work) const {
  if (threads_ == 1 || count <= 1) return for_each(count, work);
  FirstError error;
#pragma omp parallel for schedule(static) num_threads(threads_)
  for (Index task = 0; task < count; ++task) {
    error.unless_failed([&] {
      const int thread = omp_get_thread_num();
      if (thread == 0) poll();
      work(task, thread);
    });
  }
  error.rethrow();
}

void Executor::for_blocks(Range range, Index block_size, BlockTask work) const {
  for_each(range.blocks(block_size),
           [&](Index task, int thread) { work(range.block(task, block_size), thread); });
}

void Executor::reduce_blocks(Range range, Index block_size, BlockTask work, BlockTask merge) const {
  const Index count = range.blocks(block_size);
  if (threads_ == 1 || count <= 1) {
    for_blocks(range, block_size, [&](Range block, int thread) {
      work(block, thread);
      merge(block, thread);
    });
    return;
  }
  FirstError error;
#pragma omp parallel for ordered schedule(dynamic) num_threads(threads_)
  for (Index task = 0; task < count; ++task) {
    const Range block = range.block(task, block_size);
    const int thread = omp_get_thread_num();
    error.unless_failed([&] {
      if (thread == 0) poll();
      work(block, thread);
    });
#pragma omp ordered
    error.unless_failed([&] { merge(block, thread); });
  }
  error.rethrow();
}

void Executor::poll() const {
  if (monitor_ != nullptr) monitor_->poll();
}

void Executor::progress(std::string_view stage, Index done, Index total) const {
  if (monitor_ != nullptr && !quiet_) monitor_->progress(stage, done, total);
}

}  // namespace condex
