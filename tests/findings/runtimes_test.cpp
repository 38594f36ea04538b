// A runtime's own threads always wait. They are no sign of idleness, nor of a deadlock.
#include "tests/support/incident.h"

namespace pausestack::test {
namespace {

Arguments node_running(const std::string& script) { return {"/usr/bin/env", "node", "-e", script}; }

TEST(Runtimes, AServerInNodeIsIdleAndAScriptThatHangsIsNot) {
  const Target server(node_running("require('net').createServer().listen(0, '127.0.0.1', () => console.log('ready'))"));
  const Screen idle({server.id()});
  idle.expect_idle();
  idle.expect_cause("idle", {"It waited for clients on 127.0.0.1"});
  const Target script(
      node_running("console.log('ready'); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)"));
  Screen({script.id()}).expect_cause("unknown", {"Its main thread"});
}

TEST(Runtimes, NativeWorkIsNamedUnderCodeThatHasNoName) {
  const Target script(node_running(R"(function hash() { require('crypto').pbkdf2Sync('a', 'b', 300, 32, 'sha256'); }
                                      for (let i = 0; ; ++i) { hash(); if (i == 200) console.log('ready'); })"));
  EXPECT_THAT(Screen({script.id()}).json()["findings"].dump(), testing::ContainsRegex("is under [^\"]*node::crypto::"));
}

TEST(Runtimes, ThreadsThatQueueForAJavaMonitorAreSaidTo) {
  write_text("Queue.java", R"(class Queue {
    static synchronized void refresh() { java.util.concurrent.locks.LockSupport.parkNanos(100_000_000); }
    public static void main(String[] arguments) {
      for (int i = 0; i < Integer.parseInt(arguments[0]); ++i) new Thread(() -> { for (;;) refresh(); }).start();
      System.out.println("ready");
    }
  })");
  shell("javac -J-XX:TieredStopAtLevel=1 Queue.java");
  const auto findings_with = [](const std::string& threads) {
    const Target target({"/usr/bin/env", "java", "-Xint", "-XX:-UsePerfData", "Queue", threads});
    return Screen({target.id()}).first()["text"].get<std::string>();
  };
  EXPECT_THAT(findings_with("5"), HasSubstr("for a Java monitor"));
  EXPECT_THAT(findings_with("1"), Not(HasSubstr("monitor")));
}

TEST(Runtimes, AnIdleServerInJavaIsSuspectedOfNothing) {
  write_text("Server.java", R"(class Server {
    public static void main(String[] arguments) throws Exception {
      var socket = new java.net.ServerSocket(0, 1, java.net.InetAddress.getLoopbackAddress());
      System.out.println("ready");
      socket.accept();
    }
  })");
  shell("javac -J-XX:TieredStopAtLevel=1 Server.java");
  const Target server({"/usr/bin/env", "java", "-Xint", "-XX:-UsePerfData", "Server"});
  Screen({server.id()}).expect_idle();
  EXPECT_THAT(pausestack_text({"dump", server.id()}), Not(HasSubstr("deadlocked")));
}

}  // namespace
}  // namespace pausestack::test
