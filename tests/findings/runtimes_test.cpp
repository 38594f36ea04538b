// A runtime's own threads always wait. They are no sign of idleness, nor of a deadlock.
#include <fmt/format.h>

#include <csignal>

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
  // Debian's node has OpenSSL as a library of its own, whose functions then lead.
  const bool has_library = shell("node -p process.config.variables.node_shared_openssl") == "true\n";
  const char* named = has_library ? "is in [^\"]*(SHA256|HMAC|EVP)_" : "is under [^\"]*node::crypto::";
  EXPECT_THAT(Screen({script.id()}).json()["findings"].dump(), testing::ContainsRegex(named));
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

TEST(Runtimes, TheFirstScreenSaysHowToNameNodesFramesAndThenTheUsersLead) {
  write_text("hot.js", R"(function mine() { return require('path').normalize('/a/../b/./c/'.repeat(50)); }
    for (let i = 0; ; ++i) { mine(); if (i == 5000) console.log('ready'); })");
  const Target bare({"/usr/bin/env", "node", "hot.js"});
  EXPECT_THAT(first_screen(Screen({bare.id()}).text()), HasSubstr("needs a restart, as `node --perf-basic-prof`"));
  bare.signal(SIGKILL);
  const Target mapped(node_without_inlining("hot.js"));
  const Screen screen({mapped.id()});
  std::filesystem::remove(fmt::format("/tmp/perf-{}.map", mapped.pid()));
  EXPECT_THAT(screen.text(), Not(HasSubstr("needs a restart")));
  EXPECT_THAT(screen.json()["findings"].dump(), testing::ContainsRegex("is in [A-Za-z]*:[*^+~']*mine hot.js"));
}

TEST(Runtimes, CollectingGarbageIsAFinding) {
  write_text("Garbage.java", R"(class Garbage {
    public static void main(String[] arguments) {
      Object[] kept = new Object[Integer.parseInt(arguments[0])];
      System.out.println("ready");
      for (int i = 0; ; ++i) kept[(int) (i * 7919L % kept.length)] = kept.length > 1 ? new int[8] : arguments;
    }
  })");
  shell("javac -J-XX:TieredStopAtLevel=1 Garbage.java");
  const Target wasteful(
      {"/usr/bin/env", "java", "-Xmx64m", "-XX:+UseParallelGC", "-XX:-UsePerfData", "Garbage", "700000"});
  Screen({wasteful.id()}).expect_cause("hot", {"of its running time on garbage collection"});
  wasteful.signal(SIGKILL);
  const Target thrifty({"/usr/bin/env", "java", "-XX:-UsePerfData", "Garbage", "1"});
  const std::string text = Screen({thrifty.id()}).text();
  EXPECT_THAT(text, Not(HasSubstr("garbage collection")));
  EXPECT_THAT(first_screen(text),
              HasSubstr(fmt::format("`jcmd {} Compiler.perfmap`, which needs no restart", thrifty.id())));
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
