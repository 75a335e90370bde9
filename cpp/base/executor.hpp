// Runs tasks on threads, and keeps in touch with the caller while they run.
//
// Results never depend on the number of threads, because callers divide work into tasks by its size
// alone and combine floating-point sums in task order. Keep a task well under a second: the caller
// is polled between tasks.
#pragma once

#include <any>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "base/function_ref.hpp"
#include "base/index.hpp"

namespace condex {

// Makes the model as it stands, if it is not empty.
using Snapshot = std::function<std::any()>;

// The caller's side of a long job. Both methods are called only on the thread that started the job,
// and may throw to stop it.
class Monitor {
 public:
  virtual ~Monitor() = default;
  virtual void poll() = 0;
  // Called before each iteration of a stage, and with `done` equal to `total` after the last. True
  // asks the stage to end with the model that it has.
  virtual bool progress(std::string_view stage, Index done, Index total,
                        const Snapshot& snapshot) = 0;
};

class Executor {
 public:
  // `thread` is below threads(), and no two running tasks share it.
  using Task = FunctionRef<void(Index task, int thread)>;
  using BlockTask = FunctionRef<void(Range block, int thread)>;

  // A positive `jobs` is a number of threads. 0 and -1 mean all that the process may use, -2 all
  // but one, and so on.
  explicit Executor(int jobs = 1, Monitor* monitor = nullptr);

  int threads() const { return threads_; }

  // An executor with no more threads than about `nanoseconds` of serial work can keep busy.
  Executor sized_for(double nanoseconds) const;
  // This executor if about `nanoseconds` of work repay waking threads that have just worked, and a
  // serial one otherwise. It is for a rapid series of steps, where a changing number would
  // move rows from one core's cache to another's.
  Executor all_or_one(double nanoseconds) const;
  // An executor that polls but reports no progress, for the inner steps of a stage.
  Executor quiet() const;

  // Runs tasks 0, ..., count - 1. The first exception skips the remaining tasks and is rethrown.
  void for_each(Index count, Task work) const;
  // Like for_each, but each thread is offered one run of consecutive tasks, the same at every call
  // with that count. It suits short, even tasks whose data should stay in one core's cache.
  void for_each_pinned(Index count, Task work) const;
  void for_blocks(Range range, Index block_size, BlockTask work) const;

  // Runs `work(block, partial)` for each block, and `merge(partial)` for one block at a time, in
  // block order, on any thread. A `Partial` is new, or holds what an earlier block left in it.
  template <class Partial, class Work, class Merge>
  void reduce_blocks(Range range, Index block_size, const Work& work, const Merge& merge) const {
    std::vector<Partial> partials(threads_ == 1 ? 1 : threads_ * kPartialsPerThread);
    reduce(
        range.blocks(block_size),
        [&](Index task, int partial) { work(range.block(task, block_size), partials[partial]); },
        [&](int partial) { merge(partials[partial]); });
  }

  void poll() const;
  bool progress(std::string_view stage, Index done, Index total,
                const Snapshot& snapshot = {}) const;

 private:
  // How far a thread may run ahead of a block that another has not finished.
  static constexpr int kPartialsPerThread = 4;

  void reduce(Index count, FunctionRef<void(Index task, int partial)> work,
              FunctionRef<void(int partial)> merge) const;

  int threads_;
  Monitor* monitor_;
  bool quiet_ = false;
};

}  // namespace condex
