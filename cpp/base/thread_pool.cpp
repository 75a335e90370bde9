#include "base/thread_pool.hpp"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <system_error>
#include <thread>
#include <tuple>
#include <vector>

#include "base/cpus.hpp"
#include "base/platform.hpp"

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

// The share that one thread is offered. `serve` is for that thread, and the rest for the caller.
class alignas(64) Worker {
 public:
  void serve(int number, const std::shared_ptr<Sleeper>& caller, platform::ThreadId caller_id) {
    inside_share = true;
    use_cpus_of(caller_id);
    const auto wanted = [&] { return state_ == State::offered || closed_; };
    while (!closed_) {
      if (!spin_until(wanted)) {
        sleeper_.sleep_unless(wanted);
        use_cpus_of(caller_id);
      }
      if (!take(State::running)) continue;
      (*work_)(number, number);
      state_ = State::idle;
      caller->wake();
    }
  }

  void close() {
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

  std::atomic<State> state_ = State::idle;
  std::atomic<bool> closed_ = false;
  const Share* work_ = nullptr;
  Sleeper sleeper_;
};

class ThreadPool {
 public:
  ThreadPool() = default;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() {
    for (const auto& worker : workers_) worker->close();
    for (std::thread& thread : threads_) platform::release(thread);
  }

  void grow(int shares) {
    for (int i = static_cast<int>(workers_.size()) + 1; i < shares; ++i) {
      workers_.push_back(std::make_shared<Worker>());
      try {
        threads_.emplace_back(&Worker::serve, workers_.back(), i, caller_, platform::this_thread());
      } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
        // The system allows no more threads, so the caller will take every offer back.
      }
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
      while (!spin_until(done)) caller_->sleep_unless(done);
    }
  }

 private:
  Worker& worker(int number) { return *workers_[number - 1]; }

  std::shared_ptr<Sleeper> caller_ = std::make_shared<Sleeper>();
  std::vector<std::shared_ptr<Worker>> workers_;
  std::vector<std::thread> threads_;
};

thread_local std::unique_ptr<ThreadPool> own_pool;
// A forked child has none of its parent's workers, so it can neither use nor join them.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
[[maybe_unused]] const bool kHandlesFork =
    platform::after_fork([] { std::ignore = own_pool.release(); });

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
