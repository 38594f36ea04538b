// Threads that are passed over while the process's own clock shows that none of them has run.
#include <csignal>

#include "sampler/live/target/dormant_threads.h"
#include "sampler/live/thread/proc_thread.h"
#include "tests/support/product.h"

namespace pausestack::test {
namespace {

class Dormant : public testing::Test {
 protected:
  Dormant() {
    wait_until_asleep(target_.pid());
    for (const pid_t tid : sampler::list_numbers(tasks_)) {
      sampler::LiveThread& thread =
          threads_.try_emplace(tid, tid, std::make_unique<sampler::ProcThread>(tasks_, tid), true).first->second;
      const std::optional<uint64_t> runs = thread.probe().run_count();
      thread.observe(sampler::observed::Copied{*runs, runs});
    }
  }

  /// How many threads it passes over.
  size_t take_pause() {
    dormant_.plan_pause(threads_);
    size_t count = 0;
    for (auto& [tid, thread] : threads_) {
      count += thread.is_passed_over() ? 1 : 0;
      const std::optional<uint64_t> runs = thread.probe().run_count();
      const bool has_moved = !thread.is_passed_over() &&
                             thread.observe(sampler::observed::RunCount{runs}) == sampler::ThreadAction::kInspect;
      if (has_moved) thread.observe(sampler::observed::Copied{*runs, runs});
    }
    return count;
  }

  Target target_{{"/usr/bin/python3", "-uc", R"(
import signal, threading
signal.signal(signal.SIGUSR1, lambda *_: print('woken'))
for _ in range(199): threading.Thread(target=threading.Event().wait).start()
print('ready')
while True: signal.pause())"}};
  unwind::FileDescriptor tasks_ = sampler::open_directory(sampler::proc_path(target_.pid(), "task"));
  std::map<pid_t, sampler::LiveThread> threads_;
  sampler::DormantThreads dormant_{target_.pid()};
};

TEST_F(Dormant, ThreadsArePassedOverUntilOneRunsAndThenForLongAreNot) {
  EXPECT_EQ(take_pause(), 0U);
  for (int pause = 0; pause < 20; ++pause) take_pause();
  EXPECT_GT(take_pause(), 190U);

  target_.signal(SIGUSR1);
  target_.wait_for_output("woken");
  wait_until_asleep(target_.pid());
  for (int pause = 0; pause < 400; ++pause) ASSERT_EQ(take_pause(), 0U) << pause;
  for (int pause = 0; pause < 110; ++pause) take_pause();
  EXPECT_GT(take_pause(), 190U);
}

}  // namespace
}  // namespace pausestack::test
