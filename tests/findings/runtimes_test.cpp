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
