// The thread states and the stop strategies against a fake kernel, in which each race is made to happen.
#include <gmock/gmock.h>
#include <linux/futex.h>

#include <csignal>
#include <random>

#include "tests/sampler/fake_kernel.h"

namespace pausestack::test {
namespace {

using namespace std::chrono_literals;
using report::State;
using sampler::StopMode;
using sampler::ThreadSnapshot;
using Doing = FakeThread::Activity;
using Request = FakeKernel::Request;
namespace states = sampler::thread_state;

constexpr std::array<uint64_t, 6> kForEver = {3, 0, 1, UINT64_MAX};  // For epoll_wait.
constexpr std::array<uint64_t, 6> kLockWait = {FakeKernel::kMutex, FUTEX_WAIT_PRIVATE, 2};

ThreadSnapshot only_sample(FakeKernel& kernel) {
  sampler::Snapshot snapshot = kernel.take_pause();
  if (snapshot.threads.size() != 1)
    throw std::runtime_error(std::to_string(snapshot.threads.size()) + " threads were sampled");
  return std::move(snapshot.threads.front());
}

template <typename Wanted>
bool is_in(const FakeKernel& kernel, const FakeThread& thread) {
  return std::holds_alternative<Wanted>(kernel.state_of(thread));
}

struct OneThread : testing::Test {
  FakeKernel kernel{StopMode::kRunning};
  FakeThread& thread = kernel.add_thread();

  // As a thread that has been seen to run, and is now in a call that has a timeout.
  void start_timed_receive() {
    kernel.take_pause();
    thread.stops = 0;
    thread.sleep(5, SYS_recvfrom);
    ASSERT_EQ(only_sample(kernel).state, State::kSleeping);
  }
};

TEST_F(OneThread, ASleeperIsCopiedOnceAndThenCostsOneRead) {
  thread.sleep(5, kEpollWait, kForEver);
  EXPECT_TRUE(is_in<states::New>(kernel, thread));
  const ThreadSnapshot sample = only_sample(kernel);
  EXPECT_EQ(place_of(sample), 5U);
  EXPECT_EQ(sample.wait->call->name, "epoll_wait");
  EXPECT_FALSE(sample.ran);
  const int before = kernel.requests();
  for (int pause = 0; pause < 100; ++pause) ASSERT_TRUE(kernel.take_pause().threads.empty());
  EXPECT_EQ(kernel.requests() - before, 100);
  EXPECT_EQ(thread.stops, 0);
  EXPECT_TRUE(is_in<states::Asleep>(kernel, thread));
}

TEST_F(OneThread, ThatHasRunAndSleepsInTheSamePlaceIsSampledAgain) {
  thread.sleep(5, kPauseCall);
  kernel.take_pause();
  thread.sleep(5, kPauseCall);
  EXPECT_TRUE(only_sample(kernel).ran);
}

TEST_F(OneThread, ThatRunsIsStoppedAndKnownByWhereItWas) {
  EXPECT_EQ(place_of(only_sample(kernel)), 1U);
  EXPECT_TRUE(is_in<states::InUserCode>(kernel, thread));
  thread.call = SYS_getpid;
  thread.result = 7;
  EXPECT_EQ(only_sample(kernel).state, State::kRunning);
  EXPECT_TRUE(is_in<states::InKernel>(kernel, thread));
  EXPECT_EQ(thread.restarts, 0);
  thread.activity = Doing::kDead;
  EXPECT_TRUE(kernel.take_pause().threads.empty());
  EXPECT_TRUE(is_in<states::Gone>(kernel, thread));
}

TEST_F(OneThread, ThatWakesJustAfterItWasFoundAsleepIsSampledAsItRuns) {
  thread.sleep(5, kPauseCall);
  kernel.before(Request::kStack, thread, [&] { thread.run(6); });
  const ThreadSnapshot sample = only_sample(kernel);
  EXPECT_EQ(place_of(sample), 6U);
  EXPECT_EQ(sample.state, State::kRunning);
  EXPECT_FALSE(sample.wait);
}

TEST_F(OneThread, ThatWakesDuringTheCopyAndSleepsElsewhereIsCopiedThere) {
  thread.sleep(5, kPauseCall);
  kernel.before(Request::kStack, thread, [&] { thread.sleep(6, kEpollWait, kForEver); });
  const ThreadSnapshot sample = only_sample(kernel);
  EXPECT_EQ(place_of(sample), 6U);
  EXPECT_EQ(sample.wait->call->name, "epoll_wait");
  EXPECT_EQ(thread.stops, 0);
}

TEST_F(OneThread, ThatMovesOnBeforeItsDescriptorIsReadDoesNotGetThatDescriptor) {
  thread.sleep(5, SYS_recvfrom);
  EXPECT_FALSE(only_sample(kernel).wait->is_outdated);
  thread.sleep(6, SYS_recvfrom);
  kernel.before(Request::kStat, thread, [&] { thread.run(7); });
  const ThreadSnapshot sample = only_sample(kernel);
  EXPECT_EQ(place_of(sample), 6U);
  EXPECT_TRUE(sample.wait->is_outdated);
}

TEST_F(OneThread, ThatFallsAsleepJustBeforeTheStopHasItsCallRestarted) {
  kernel.before(Request::kSeize, thread, [&] { thread.sleep(5, kEpollWait); });
  EXPECT_EQ(place_of(only_sample(kernel)), 5U);
  EXPECT_EQ(thread.restarts, 1);
  EXPECT_EQ(thread.broken_calls, 0);
}

// However short its wait was.
TEST_F(OneThread, ThatIsWokenAndQueuesCountsAsRunningAndIsNeverStopped) {
  start_timed_receive();
  thread.wake();
  for (int pause = 0; pause < 100; ++pause) {
    const ThreadSnapshot sample = only_sample(kernel);
    ASSERT_EQ(sample.state, State::kRunning);
    ASSERT_TRUE(sample.has_same_stack);
    ASSERT_TRUE(is_in<states::Woken>(kernel, thread));
  }
  EXPECT_FALSE(thread.is_abandoned);
  thread.run(6);
  EXPECT_EQ(place_of(only_sample(kernel)), 6U);
  EXPECT_EQ(thread.stops, 1);
  EXPECT_EQ(thread.restarts, 0);
}

TEST_F(OneThread, ThatIsLeavingALongTimedCallIsGivenTimeTo) {
  start_timed_receive();
  kernel.pass_time(300ms);
  thread.get_processor();
  kernel.before(
      Request::kSyscallFile, thread, [&] { thread.run(6); }, [&] { return kernel.time_in_pause() >= 200us; });
  EXPECT_EQ(place_of(only_sample(kernel)), 6U);
  EXPECT_EQ(thread.restarts, 0);
}

TEST_F(OneThread, ThatLosesItsProcessorInALongTimedCallIsStoppedOnlyOnceItHasRun) {
  start_timed_receive();
  kernel.pass_time(300ms);
  thread.get_processor();
  thread.run_time += 10us;
  thread.wake();
  for (int pause = 0; pause < 10; ++pause) ASSERT_EQ(only_sample(kernel).failure, report::End::kInKernel);
  EXPECT_FALSE(thread.is_asked_to_stop);
  thread.run(6);
  thread.run_time += 200us;
  EXPECT_EQ(place_of(only_sample(kernel)), 6U);
  EXPECT_EQ(thread.stops, 1);
  EXPECT_EQ(thread.restarts, 0);
}

TEST_F(OneThread, ThatIsLeavingAShortCallIsSampledAtOnce) {
  start_timed_receive();
  thread.run(6);
  EXPECT_EQ(place_of(only_sample(kernel)), 6U);
  EXPECT_LT(kernel.time_in_pause(), 100us);
}

TEST_F(OneThread, ThatNeverStopsIsGivenUpOnAfterHalfASecondAndDelaysNoOther) {
  const FakeThread& other = kernel.add_thread();
  thread.activity = Doing::kQueued;
  const sampler::Snapshot snapshot = kernel.take_pause();
  EXPECT_EQ(snapshot.threads.at(0).failure, report::End::kNoAnswer);
  EXPECT_TRUE(thread.is_abandoned);
  EXPECT_NEAR(std::chrono::duration<double>(kernel.time_in_pause()).count(), 0.5, 0.025);
  EXPECT_EQ(place_of(snapshot.threads.at(1)), 1U);
  EXPECT_LT(other.longest_stop, 250us);
}

TEST_F(OneThread, ThatBecomesUninterruptibleInsteadOfStoppingIsReadWhereItLies) {
  kernel.before(Request::kSeize, thread, [&] { thread.sleep(5, SYS_fsync, {}, Doing::kUninterruptible); });
  const ThreadSnapshot sample = only_sample(kernel);
  EXPECT_EQ(place_of(sample), 5U);
  EXPECT_EQ(sample.state, State::kUninterruptible);
  EXPECT_EQ(sample.wait->channel, "fake_wait");
  EXPECT_TRUE(thread.is_abandoned);
  EXPECT_LT(kernel.time_in_pause(), 25ms);
}

// It stops before the check that would give it up, in the middle of it, or between that and the last poll.
TEST(GivingUp, AThreadThatStopsJustThenIsSampledAndHasItsCallRestarted) {
  for (const Doing doing : {Doing::kQueued, Doing::kUninterruptible}) {
    for (const Request moment : {Request::kRunCount, Request::kSyscallFile, Request::kPoll}) {
      FakeKernel kernel(StopMode::kRunning);
      FakeThread& thread = kernel.add_thread();
      const sampler::Duration limit = doing == Doing::kQueued ? 500ms : 20ms;
      bool is_being_checked = false;
      kernel.before(Request::kSeize, thread, [&] { thread.sleep(5, kEpollWait, {}, doing); });
      kernel.on_request = [&](Request request, FakeThread& /*thread*/) {
        is_being_checked |= request == Request::kRunCount && kernel.time_in_pause() > limit;
        if (is_being_checked && request == moment) thread.get_processor();
      };
      const ThreadSnapshot sample = only_sample(kernel);
      SCOPED_TRACE(testing::Message() << static_cast<int>(doing) << " " << static_cast<int>(moment));
      EXPECT_TRUE(is_being_checked);
      EXPECT_EQ(place_of(sample), 5U);
      EXPECT_EQ(sample.state, State::kRunning);
      EXPECT_FALSE(sample.failure);
      EXPECT_EQ(thread.restarts, 1);
      EXPECT_FALSE(thread.is_abandoned);
    }
  }
}

TEST_F(OneThread, IsGivenTheSignalThatItWasAboutToTake) {
  thread.pending_signal = SIGUSR1;
  kernel.take_pause();
  EXPECT_EQ(thread.signals_given, 1);
}

TEST_F(OneThread, ThatJobControlStopsKeepsWhatThatDidToItsCall) {
  kernel.before(Request::kSeize, thread, [&] {
    thread.sleep(5, kEpollWait);
    thread.is_job_stopped = true;
  });
  EXPECT_EQ(place_of(only_sample(kernel)), 5U);
  EXPECT_EQ(thread.restarts, 0);
}

TEST_F(OneThread, UnderAnotherTracerSaysSo) {
  thread.other_tracer = 9;
  EXPECT_EQ(only_sample(kernel).failure, report::End::kTraced);
}

TEST_F(OneThread, WhoseIdIsAStrangersByNowIsNotInterrupted) {
  kernel.before(Request::kSeize, thread, [&] { thread.has_lost_its_id = true; });
  EXPECT_TRUE(kernel.take_pause().threads.empty());
  EXPECT_EQ(thread.stops, 0);
  EXPECT_TRUE(is_in<states::Gone>(kernel, thread));
}

TEST_F(OneThread, ThatDiesInOurHandsLeavesNoSample) {
  thread.activity = Doing::kQueued;
  kernel.before(Request::kPoll, thread, [&] { thread.activity = Doing::kDead; });
  EXPECT_TRUE(kernel.take_pause().threads.empty());
  EXPECT_TRUE(thread.is_abandoned);
  EXPECT_TRUE(is_in<states::Gone>(kernel, thread));
}

TEST_F(OneThread, IsSampledAgainOnlyWhenItsLockChangesHands) {
  FakeThread& first = kernel.add_thread();
  FakeThread& second = kernel.add_thread();
  first.sleep(2, kPauseCall);
  second.sleep(3, kPauseCall);
  thread.sleep(5, kFutexCall, kLockWait);
  kernel.set_mutex_owner(first.tid);
  EXPECT_EQ(kernel.take_pause().threads.at(0).wait->owner.tid, first.tid);
  EXPECT_TRUE(kernel.take_pause().threads.empty());
  kernel.set_mutex_owner(second.tid);
  const ThreadSnapshot sample = only_sample(kernel);
  EXPECT_EQ(sample.wait->owner.tid, second.tid);
  EXPECT_TRUE(sample.has_same_stack);
  EXPECT_FALSE(sample.ran);
}

TEST_F(OneThread, ThatGetsItsLockJustAfterItWasFoundWaitingDoesNotWaitForItself) {
  const FakeThread& holder = kernel.add_thread();
  thread.sleep(5, kFutexCall, kLockWait);
  kernel.set_mutex_owner(holder.tid);
  kernel.before(Request::kSeize, holder, [&] {
    thread.run(6);
    kernel.set_mutex_owner(thread.tid);
  });
  EXPECT_EQ(kernel.take_pause().threads.at(0).wait->owner.id, 0);
}

TEST_F(OneThread, ThatTakesItsOwnLockAgainDoesWaitForItself) {
  thread.sleep(5, kFutexCall, kLockWait);
  kernel.set_mutex_owner(thread.tid);
  EXPECT_EQ(only_sample(kernel).wait->owner.tid, thread.tid);
}

struct StoppingAll : testing::Test {
  FakeKernel kernel{StopMode::kAll};
  FakeThread& thread = kernel.add_thread();

  StoppingAll() { thread.sleep(5, kEpollWait, kForEver); }
};

TEST_F(StoppingAll, OurOwnStopsDoNotCountAsRunning) {
  for (int pause = 0; pause < 5; ++pause) {
    const ThreadSnapshot sample = only_sample(kernel);
    EXPECT_EQ(sample.state, State::kSleeping);
    EXPECT_FALSE(sample.ran);
    // In every other pause it has not got back to sleep yet.
    if (pause % 2 == 0) thread.activity = Doing::kRunning;
  }
  EXPECT_EQ(thread.stops, 5);
  EXPECT_EQ(thread.broken_calls, 0);
  thread.sleep(5, kEpollWait, kForEver);
  EXPECT_TRUE(only_sample(kernel).ran);
}

TEST_F(StoppingAll, AThreadThatWakesJustAfterItWasFoundAsleepIsRunning) {
  kernel.before(Request::kSeize, thread, [&] { thread.run(6); });
  const ThreadSnapshot sample = only_sample(kernel);
  EXPECT_EQ(place_of(sample), 6U);
  EXPECT_EQ(sample.state, State::kRunning);
  EXPECT_TRUE(sample.ran);
  EXPECT_FALSE(sample.wait);
}

TEST_F(StoppingAll, AThreadThatOurRequestWakesAndThatThenQueuesIsStillASleeper) {
  kernel.before(Request::kSeize, thread, [&] { thread.wake(); });
  kernel.before(
      Request::kPoll, thread, [&] { thread.get_processor(); }, [&] { return kernel.time_in_pause() > 100ms; });
  const ThreadSnapshot sample = only_sample(kernel);
  EXPECT_EQ(place_of(sample), 5U);
  EXPECT_EQ(sample.state, State::kSleeping);
  EXPECT_FALSE(sample.ran);
  EXPECT_EQ(thread.broken_calls, 0);
}

TEST_F(StoppingAll, NoThreadIsLetGoBeforeAllAreCopied) {
  const FakeThread& other = kernel.add_thread();
  kernel.before(Request::kStack, other, [&] { EXPECT_TRUE(thread.is_stopped); });
  EXPECT_EQ(kernel.take_pause().threads.size(), 2U);
}

// The fake kernel itself checks that no thread is left seized, and place_of that no copy is torn.
TEST(AnyRace, LeavesNoThreadStoppedNoCallBrokenAndNoSampleTorn) {
  for (const StopMode mode : {StopMode::kRunning, StopMode::kAll}) {
    FakeKernel kernel(mode);
    std::mt19937 random(1);
    const std::array threads = {&kernel.add_thread(), &kernel.add_thread(), &kernel.add_thread()};
    kernel.on_request = [&](Request /*request*/, FakeThread& thread) {
      const uint64_t place = 1 + random() % 50;
      const uint64_t move = random() % 24;
      if (move == 0) thread.run(place);
      if (move == 1) thread.sleep(place, kEpollWait, kForEver);
      if (move == 2) thread.sleep(place, kEpollWait, kForEver, Doing::kUninterruptible);
      if (move == 3 && !thread.is_stopped) thread.wake();
    };
    std::map<State, int> seen;
    for (int pause = 0; pause < 3000; ++pause) {
      for (const ThreadSnapshot& sample : kernel.take_pause().threads) {
        ++seen[sample.state];
        ASSERT_EQ(place_of(sample).has_value(), !sample.has_same_stack);
        ASSERT_EQ(sample.wait.has_value(), sample.state != State::kRunning);
      }
    }
    for (const FakeThread* thread : threads) {
      EXPECT_GT(thread->restarts, 20);
      EXPECT_EQ(thread->broken_calls, 0);
    }
    for (const State state : {State::kRunning, State::kSleeping, State::kUninterruptible}) EXPECT_GT(seen[state], 50);
  }
}

TEST(StopStates, EveryWayOutOfBeingSeizedDetachesOrAbandons) {
  using sampler::StopAction;
  using sampler::StopEvent;
  using sampler::StopState;
  const auto is_seized = [](StopState state) { return is_awaited(state) || is_held(state); };
  for (int from = 0; from <= static_cast<int>(StopState::kGone); ++from) {
    for (int event = 0; event <= static_cast<int>(StopEvent::kFinished); ++event) {
      const auto state = static_cast<StopState>(from);
      const sampler::StopStep next = step(state, static_cast<StopEvent>(event));
      SCOPED_TRACE(testing::Message() << from << " " << event);
      if (is_seized(state) && !is_seized(next.state)) {
        EXPECT_EQ(next.action, is_held(state) ? StopAction::kDetach : StopAction::kAbandon);
      }
      if (state >= StopState::kReleased) {
        EXPECT_EQ(next, sampler::StopStep{state});
      }
      EXPECT_EQ(next.action == StopAction::kInterrupt, state == StopState::kUntouched && is_seized(next.state));
    }
  }
}

}  // namespace
}  // namespace pausestack::test
