#include "daemon/loop/timeline.h"

#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <random>

#include "daemon/loop/signal.h"

namespace ibfab {
namespace {

TEST(TimelineTest, RunsTimersInOrderOfTimeAndThenOfSetting) {
  std::mt19937 random(1);
  Timeline timeline{Instant()};
  std::vector<int> fired;
  std::vector<std::unique_ptr<Timer>> timers(300);
  for (int i = 0; i < 300; ++i) {
    timers[i] = std::make_unique<Timer>(timeline, [&fired, i] { fired.push_back(i); });
  }
  std::map<std::pair<Instant, int>, int> model;
  for (int step = 0; step < 3000; ++step) {
    const int which = random() % timers.size();
    std::erase_if(model, [which](const auto& entry) { return entry.second == which; });
    const Instant when = random() % 5 == 0 ? kNever : Instant(1ms * (random() % 40));
    timers[which]->At(when);
    if (when != kNever) model[{when, step}] = which;
  }
  timeline.SetNow(Instant(1s));
  timeline.RunDue();

  ASSERT_EQ(fired.size(), model.size());
  auto next = fired.begin();
  for (const auto& [key, which] : model) EXPECT_EQ(*next++, which);
}

TEST(SignalTest, AListenerMayDisconnectALaterOne) {
  Signal<> signal;
  int heard = 0;
  Connection second;
  const Connection first = signal.Connect([&] { second.reset(); });
  second = signal.Connect([&] { heard += 10; });
  const Connection third = signal.Connect([&] { ++heard; });
  signal.Emit();
  EXPECT_EQ(heard, 1);
}

}  // namespace
}  // namespace ibfab
