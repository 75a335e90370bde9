// Checks of Executor's scheduling. test_executor.py compiles this file and names the check to run.
// A check in which a thread is wrongly held up never ends.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <map>
#include <numeric>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "base/executor.hpp"

namespace condex {
namespace {

using namespace std::chrono_literals;

void require(bool condition) {
  if (!condition) throw std::logic_error("the check failed");
}

template <class Action>
void require_throws(const Action& action) {
  try {
    action();
  } catch (const std::runtime_error&) {
    return;
  }
  require(false);
}

// Runs every kind of loop. Tasks write to plain memory, so that ThreadSanitizer sees any overlap.
void check_loops(const Executor& executor, Index count) {
  std::vector<int> runs(count);
  std::vector<Index> by_thread(executor.threads());
  const auto work = [&](Index task, int thread) {
    if (task % 7 == 0) std::this_thread::yield();
    ++runs[task];
    ++by_thread.at(thread);
  };
  executor.for_each(count, work);
  executor.for_each_pinned(count, work);
  require(std::ranges::count(runs, 2) == count);
  require(std::reduce(by_thread.begin(), by_thread.end()) == 2 * count);

  Index merged = 0;
  executor.reduce_blocks<Index>(
      {0, count}, 1,
      [](Range block, Index& partial) {
        if (block.begin % 7 == 0) std::this_thread::yield();
        partial = block.begin;
      },
      [&](Index partial) { require(partial == merged++); });
  require(merged == count);
}

void tasks_run_once_and_merge_in_order() {
  for (const int threads : {1, 2, 7, 3}) {
    for (Index count = 0; count < 100; ++count) check_loops(Executor(threads), count);
  }
}

void later_blocks_run_while_the_first_is_stalled() {
  std::atomic<int> finished = 0;
  Executor(2).reduce_blocks<int>(
      {0, 100}, 1,
      [&](Range block, int&) {
        while (block.begin == 0 && finished < 4) std::this_thread::sleep_for(1ms);
        ++finished;
      },
      [](int) {});
  require(finished == 100);
}

void an_exception_arrives_after_running_tasks_end() {
  const Executor executor(4);
  for (Index bad = 0; bad < 40; ++bad) {
    std::atomic<int> running = 0;
    const auto work = [&](Index task, int) {
      if (task >= bad) throw std::runtime_error("bad task");
      ++running;
      std::this_thread::sleep_for(50us);
      --running;
    };
    const auto require_clean_failure = [&](const auto& loop) {
      require_throws(loop);
      require(running == 0);
      check_loops(executor, 10);
    };
    require_clean_failure([&] { executor.for_each(40, work); });
    require_clean_failure([&] { executor.for_each_pinned(40, work); });
    require_clean_failure([&] {
      executor.reduce_blocks<int>(
          {0, 40}, 1, [&](Range block, int&) { work(block.begin, 0); }, [](int) {});
    });
    require_clean_failure([&] {
      executor.reduce_blocks<Index>(
          {0, 40}, 1, [](Range block, Index& partial) { partial = block.begin; },
          [&](Index partial) { work(partial, 0); });
    });
  }
}

void the_caller_alone_polls_and_can_cancel() {
  struct Canceller final : Monitor {
    std::thread::id caller = std::this_thread::get_id();
    int polls = 0;
    bool progress(std::string_view, Index, Index, const Snapshot&) override { return false; }
    void poll() override {
      require(std::this_thread::get_id() == caller);
      if (++polls % 100 == 0) throw std::runtime_error("cancelled");
    }
  } monitor;
  const Executor executor(4, &monitor);
  constexpr Index kEndless = Index{1} << 50;
  require_throws([&] { executor.for_each(kEndless, [](Index, int) {}); });
  require_throws([&] { executor.for_each_pinned(kEndless, [](Index, int) {}); });
  require_throws(
      [&] { executor.reduce_blocks<int>({0, kEndless}, 1, [](Range, int&) {}, [](int) {}); });
}

void loops_nest() {
  Executor(3).for_each(20, [](Index, int) { check_loops(Executor(4), 50); });
}

void workers_help_callers_that_come_and_go() {
  std::vector<std::thread> callers;
  for (const auto pause : {0us, 100us, 200us, 400us, 5000us}) {
    callers.emplace_back([pause] {
      for (int call = 0; call < 40; ++call) {
        check_loops(Executor(3), 30);
        std::this_thread::sleep_for(pause);
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
}

}  // namespace
}  // namespace condex

int main(int /*count*/, char** arguments) {
  using namespace condex;
  const std::map<std::string, void (*)()> checks{
      {"order", tasks_run_once_and_merge_in_order},
      {"stall", later_blocks_run_while_the_first_is_stalled},
      {"exceptions", an_exception_arrives_after_running_tasks_end},
      {"cancellation", the_caller_alone_polls_and_can_cancel},
      {"nesting", loops_nest},
      {"callers", workers_help_callers_that_come_and_go}};
  checks.at(arguments[1])();
}
