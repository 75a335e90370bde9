#include "base/thread_pool.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <system_error>
#include <thread>
#include <tuple>
#include <vector>

#include "base/cpus.hpp"

namespace condex {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Long enough to bridge the serial work between two steps of a fit.
constexpr auto kSpinTime = 200us;
// A spinning thread yields this often, since a thread with work to do may need its CPU.
constexpr auto kYieldInterval = 4us;

// Returns whether `ready()` became true within kSpinTime.
template <class Condition>
bool spin_until(const Condition& ready) {
  if (ready()) return true;
  const Clock::time_point deadline = Clock::now() + kSpinTime;
  for (Clock::time_point now = Clock::now(); now < deadline; now = Clock::now()) {
    while (Clock::now() < now + kYieldInterval) {
      if (ready()) return true;
    }
    std::this_thread::yield();
  }
  return false;
}

// Lets one thread sleep while a condition is false. Others call `wake` after they make it true.
class alignas(64) Sleeper {
 public:
  // May also return early.
  template <class Condition>
  void sleep_unless(const Condition& ready) {
    asleep_ = 1;
    if (ready()) asleep_ = 0;
    asleep_.wait(1);
  }

  void wake() {
    if (asleep_ == 1 && asleep_.exchange(0) == 1) asleep_.notify_one();
  }

 private:
  std::atomic<int> asleep_ = 0;
};

thread_local bool inside_share = false;

// One thread, and the share that it is offered. The public methods are for the caller.
class alignas(64) Worker {
 public:
  Worker(int number, Sleeper& caller) {
    try {
      thread_ = std::jthread(&Worker::serve, this, number, std::ref(caller), pthread_self());
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
      // The system allows no more threads, so the caller will take every offer back.
    }
  }

  ~Worker() {
    closed_ = true;
    sleeper_.wake();
  }

  void offer(const Share& work) {
    work_ = &work;
    state_ = State::offered;
    sleeper_.wake();
  }

  bool take_back() { return take(State::idle); }
  bool idle() const { return state_ == State::idle; }

 private:
  enum class State : std::uint8_t { idle, offered, running };

  // Of the worker and the caller, only one gets an offered share.
  bool take(State next) {
    State expected = State::offered;
    return state_ == expected && state_.compare_exchange_strong(expected, next);
  }

  void serve(int number, Sleeper& caller, pthread_t calling_thread) {
    inside_share = true;
    use_cpus_of(calling_thread);
    const auto wanted = [&] { return state_ == State::offered || closed_; };
    while (!closed_) {
      if (!spin_until(wanted)) {
        sleeper_.sleep_unless(wanted);
        use_cpus_of(calling_thread);
      }
      if (!take(State::running)) continue;
      (*work_)(number, number);
      state_ = State::idle;
      caller.wake();
    }
  }

  std::atomic<State> state_ = State::idle;
  std::atomic<bool> closed_ = false;
  const Share* work_ = nullptr;
  Sleeper sleeper_;
  std::jthread thread_;
};

class ThreadPool {
 public:
  void grow(int shares) {
    for (int i = static_cast<int>(workers_.size()) + 1; i < shares; ++i) {
      workers_.push_back(std::make_unique<Worker>(i, caller_));
    }
  }

  void run(int shares, const Share& work) {
    for (int i = 1; i < shares; ++i) worker(i).offer(work);
    work(0, 0);
    for (int i = 1; i < shares; ++i) {
      if (worker(i).take_back()) work(i, 0);
    }
    for (int i = 1; i < shares; ++i) {
      const auto done = [&] { return worker(i).idle(); };
      while (!spin_until(done)) caller_.sleep_unless(done);
    }
  }

 private:
  Worker& worker(int number) { return *workers_[number - 1]; }

  Sleeper caller_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

thread_local std::unique_ptr<ThreadPool> own_pool;
// A forked child has none of its parent's workers, so it can neither use nor join them.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
[[maybe_unused]] const int kForkHandler =
    pthread_atfork(nullptr, nullptr, [] { std::ignore = own_pool.release(); });

}  // namespace

void run_shares(int shares, Share work) {
  if (inside_share) {
    for (int share = 0; share < shares; ++share) work(share, 0);
    return;
  }
  if (!own_pool) own_pool = std::make_unique<ThreadPool>();
  own_pool->grow(shares);
  inside_share = true;
  own_pool->run(shares, work);
  inside_share = false;
}

}  // namespace condex
