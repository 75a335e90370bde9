// Takes the place of Executor's loops. It runs every task on the calling thread, times it, and
// books it to the thread that would have taken it. bench/serial.py links it into the extension.
#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <map>
#include <utility>
#include <vector>

#include "base/executor.hpp"

namespace {

using condex::Index;

double seconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

// The time since the last call. The thread's own clock is slow to read, so it only corrects long
// gaps, in which another process may have run.
double lap() {
  constexpr double kLongGap = 2e-4;
  static double last = 0;
  static double away = 0;
  double now = seconds_on(CLOCK_MONOTONIC) - away;
  if (now - last > kLongGap) {
    const double own = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    away += now - own;
    now = own;
  }
  return now - std::exchange(last, now);
}

// Seconds at one loop in the source: before it, in its tasks, and until its last thread ends.
struct Site {
  double serial = 0;
  double work = 0;
  double span = 0;
};

std::map<const void*, Site> sites;
bool in_task = false;

// `run(task, free_at, site)` runs a task, and adds its time to one of the threads.
template <class Run>
void simulate(const void* caller, Index count, int threads, const Run& run) {
  Site& site = sites[caller];
  site.serial += lap();
  std::vector<double> free_at(threads);
  in_task = true;
  for (Index task = 0; task < count; ++task) run(task, free_at, site);
  in_task = false;
  site.span += std::ranges::max(free_at);
}

void share_out(const void* caller, Index count, int threads, bool pinned,
               condex::Executor::Task work) {
  const Index shares = std::min<Index>(threads, count);
  if (shares <= 1 || in_task) {
    for (Index task = 0; task < count; ++task) work(task, 0);
    return;
  }
  simulate(caller, count, threads, [&](Index task, std::vector<double>& free_at, Site& site) {
    work(task, 0);
    const double time = lap();
    site.work += time;
    (pinned ? free_at[task * shares / count] : *std::ranges::min_element(free_at)) += time;
  });
}

}  // namespace

namespace condex {

void Executor::for_each(Index count, Task work) const {
  share_out(__builtin_return_address(0), count, threads_, false, work);
}

void Executor::for_each_pinned(Index count, Task work) const {
  share_out(__builtin_return_address(0), count, threads_, true, work);
}

void Executor::for_blocks(Range range, Index block_size, BlockTask work) const {
  share_out(__builtin_return_address(0), range.blocks(block_size), threads_, false,
            [&](Index task, int thread) { work(range.block(task, block_size), thread); });
}

// A merge follows its own task and the merge before it.
void Executor::reduce(Index count, FunctionRef<void(Index, int)> work,
                      FunctionRef<void(int)> merge) const {
  if (std::min<Index>(threads_, count) <= 1 || in_task) {
    for (Index task = 0; task < count; ++task) {
      work(task, 0);
      merge(0);
    }
    return;
  }
  double merged_at = 0;
  const auto run = [&](Index task, std::vector<double>& free_at, Site& site) {
    work(task, 0);
    const double working = lap();
    merge(0);
    const double merging = lap();
    site.work += working + merging;
    double& thread = *std::ranges::min_element(free_at);
    merged_at = std::max(merged_at, thread + working) + merging;
    thread += working + merging;
    if (task == count - 1) thread = std::max(thread, merged_at);
  };
  simulate(__builtin_return_address(0), count, threads_, run);
}

}  // namespace condex

// Reports and forgets each site, by its address in the library. Address 0 is the end of the fit.
extern "C" [[gnu::visibility("default")]] void drain_sites(
    void (*report)(std::intptr_t address, double serial, double work, double span)) {
  report(0, lap(), 0, 0);
  for (const auto& [caller, site] : std::exchange(sites, {})) {
    Dl_info library;
    dladdr(caller, &library);
    report(static_cast<const char*>(caller) - static_cast<const char*>(library.dli_fbase),
           site.serial, site.work, site.span);
  }
  lap();
}
