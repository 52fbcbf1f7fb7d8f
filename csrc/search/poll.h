// Lets long work be interrupted.
#pragma once

#include <chrono>
#include <functional>

namespace fastfeat {

// Work calls this often. It calls `check`, which may throw, ten times a second.
class Poll {
 public:
  explicit Poll(std::function<void()> check) : check_(std::move(check)) {}

  void operator()() {
    if (Clock::now() < due_) return;
    check_();
    due_ = Clock::now() + kInterval;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kInterval{100};

  std::function<void()> check_;
  Clock::time_point due_ = Clock::now() + kInterval;
};

}  // namespace fastfeat
