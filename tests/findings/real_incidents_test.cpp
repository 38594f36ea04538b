// Real programs with one planted cause each. The first finding must name it, and its healthy twin must not raise it.
#include <fmt/format.h>

#include <csignal>
#include <list>

#include "sampler/os/stat.h"
#include "tests/support/cgroup.h"
#include "tests/support/incident.h"
#include "tests/support/other_load.h"
#include "tests/targets/loopback.h"

namespace pausestack::test {
namespace {

using testing::ContainsRegex;

void wait_for_success(const std::string& line) {
  if (!eventually([&] { return run({"sh", "-c", line}).status == 0; })) throw std::runtime_error("never true: " + line);
}

void wait_until_named(const Child& child, const std::string& name) {
  wait_for_success(fmt::format("grep -qx {} /proc/{}/comm", name, child.pid()));
}

// With a small dictionary it has all its memory at once, and no page faults later.
const Arguments kCompress = {"taskset", "-c", "0", "xz", "-T1", "--lzma2=preset=6,dict=1M", "-c", "text"};
void write_long_text() { shell("seq 1 4000000 > text"); }

double sum_of(const Json& time) {
  double sum = 0;
  for (const Json& share : time) sum += share.get<double>();
  return sum;
}

TEST(RealIncidentsAlone, ThrottledXzNamesItsCgroup) {
  const OtherLoad other_load;
  const Cgroup cgroup(Cgroup::Job::kLimit);
  if (!cgroup) GTEST_SKIP() << "cannot make a cgroup";
  write_long_text();
  const Child xz(kCompress);
  wait_until_named(xz, "xz");
  cgroup.add(xz.pid());
  cgroup.limit(400'000, 100'000);
  Screen({xz.id()}).expect_only("hot");

  cgroup.limit(5000, 50'000);
  const Screen screen({"-d", "1500ms", xz.id()});
  screen.expect_cause("throttled", {cgroup.name(), "0.10 of a core"});
  EXPECT_EQ(screen.json()["verdict"], "working");
  const Json time = group_named(screen.json(), "main")["time"];
  if (other_load.is_slight()) {
    EXPECT_NEAR(time["throttled"], 0.9, 0.05);
  }
  // On a busy machine each period may begin with another program's slice, of at most 4 ms.
  EXPECT_LE(time["queued"], 0.08);
  EXPECT_NEAR(time["throttled"].get<double>() + time["queued"].get<double>(), 0.9, 0.05);
  EXPECT_NEAR(time["user"], 0.1, 0.05);
  EXPECT_NEAR(sum_of(time), 1, 1e-6);
  EXPECT_EQ(dump_kind(xz.pid()), "throttled");
}

TEST(RealIncidentsAlone, CrowdedXzNamesItsAffinityAndTheLoad) {
  write_long_text();
  const Child xz(kCompress);
  wait_until_named(xz, "xz");
  const Screen alone({xz.id()});
  alone.expect_only("hot");
  EXPECT_THAT(alone.text(), Not(HasSubstr("SPINNING")));

  std::list<Child> rivals;
  for (int i = 0; i < 3; ++i)
    wait_until_named(rivals.emplace_back(Arguments{"taskset", "-c", "0", "sha1sum", "/dev/zero"}), "sha1sum");
  const Screen screen({xz.id()});
  screen.expect_cause("queued", {"affinity allows only CPU 0", "sha1sum"});
  const Json time = group_named(screen.json(), "main")["time"];
  EXPECT_NEAR(time["queued"], 0.75, 0.05);
  EXPECT_NEAR(sum_of(time), 1, 1e-6);
  EXPECT_THAT(Screen({"--stop", "running", xz.id()}).text(), Not(HasSubstr("SPINNING")));
}

TEST(RealIncidentsAlone, APipelineNamesItsSlowStage) {
  write_long_text();
  {
    const Child pipeline({"sh", "-c", "cat text | xz -T1 | wc -c"});
    wait_for_success("pgrep -P " + pipeline.id() + " wc");
    Screen({pipeline.id()}).expect_cause("outlier", {"xz (", "stage of the pipeline that 2 others wait on"});
  }
  const Child quiet({"sh", "-c", "sleep 100 | xz -T1 | wc -c"});
  wait_for_success("pgrep -P " + quiet.id() + " wc");
  EXPECT_THAT(Screen({quiet.id()}).kinds(), Not(testing::Contains("outlier")));
}

TEST(RealIncidentsAlone, ABuildNamesItsLongestInputAndItsCores) {
  write_text("heavy.cpp", "#include <regex>\nbool is_word(const char* text) { return std::string(text).empty(); }\n");
  for (const std::string name : {"a", "b", "c"}) write_text(name + ".cpp", "#include <cstdio>\nint " + name + ";\n");
  write_text("Makefile", "all: a.o b.o heavy.o c.o\n");
  const Screen screen({"--", "make", "-s", "-j1"});
  screen.expect_cause("hot", {"cc1plus took", "The longest were cc1plus heavy.cpp"});
  EXPECT_THAT(screen.first()["text"], ContainsRegex("kept (0.[89]|1.0)( of [0-9]+)? cores in use"));
  EXPECT_THAT(Screen({"--", "sh", "-c", "seq 300000 | xz >/dev/null"}).first()["text"], Not(HasSubstr("cores in use")));
}

TEST(RealIncidentsAlone, RedisWithASlowCommand) {
  const OtherLoad other_load;
  const Child redis({"redis-server", "--port", "0", "--unixsocket", "r", "--save", ""});
  wait_for_success("redis-cli -s r eval \"for i = 1, 100000 do redis.call('set', i, i) end\" 0");
  const Child subscriber({"redis-cli", "-s", "r", "blpop", "jobs", "0"});
  Screen({redis.id()}).expect_idle();
  EXPECT_EQ(dump_kind(redis.pid()), "idle");

  const Child client({"redis-cli", "-s", "r", "-r", "-1", "keys", "*none*"});
  wait_for_success("redis-cli -s r info commandstats | grep -q keys");
  Screen({redis.id()}).expect_cause("hot", {"keysCommand"});
  // On a crowded machine a glimpse may rightly begin with that.
  const Json findings = pausestack_json({"dump", redis.id()})["findings"];
  const bool is_crowded = !other_load.is_slight() &&
                          findings.at(0)["text"].get<std::string>().find("the load there was") != std::string::npos;
  EXPECT_EQ(findings.at(is_crowded ? 1 : 0)["kind"], "hot") << findings;
}

TEST(RealIncidents, SqliteNamesWhoHasTheDatabase) {
  shell("sqlite3 shop.db 'create table orders(id)'");
  const Child holder({"sqlite3", "shop.db", "begin exclusive", ".shell echo locked; sleep 100"});
  holder.wait_for_output("locked");
  const Child writer({"sqlite3", "shop.db", ".timeout 100000", ".shell echo trying", "insert into orders values(1)"});
  writer.wait_for_output("trying");
  Screen({writer.id()}).expect_cause("polling", {"shop.db", "locked by process " + holder.id()});
  EXPECT_THAT(Screen({"-d", "400ms", holder.id()}).kinds(), Not(testing::Contains("polling")));
}

TEST(RealIncidents, NginxWithASlowUpstream) {
  const Target upstream({"incidents", "upstream", "300"});
  // The socket keeps the port from anyone else, and nginx may share it.
  const unwind::FileDescriptor reserved(bound_socket());
  const std::string port = std::to_string(::port_of(reserved.get()));
  write_text("nginx.conf", fmt::format(R"(daemon off; worker_processes 2; pid nginx.pid; events {{}}
    http {{
      access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
      upstream shop {{ server 127.0.0.1:{}; keepalive 8; }}
      server {{
        listen 127.0.0.1:{}; listen unix:front;
        location / {{ proxy_pass http://shop; proxy_http_version 1.1; proxy_set_header Connection ""; }}
      }}
    }})",
                                       port_of(upstream), port));
  const Child nginx({"/usr/sbin/nginx", "-e", "stderr", "-p", scratch(), "-c", "nginx.conf"});
  wait_for_success("test $(pgrep -cP " + nginx.id() + ") = 2");

  const Target idle_clients({"incidents", "clients", port, "4", "0"});
  wait_for_connections(port_of(upstream), 4);
  ASSERT_TRUE(eventually([&] { return dump_kind(nginx.pid()) == "idle"; }));
  Screen({nginx.id()}).expect_idle();

  {
    const Target unix_client({"/usr/bin/python3", "-c", R"(import socket
print("ready", flush=True)
with socket.socket(socket.AF_UNIX) as front:
    front.connect("front")
    while front.send(b"GET / HTTP/1.1\r\nHost: shop\r\n\r\n"): front.recv(4096))"});
    Screen({nginx.id()}).expect_cause("waiting", {"127.0.0.1:" + port_of(upstream)});
  }
  const Target busy_clients({"incidents", "clients", port, "3", "3"});
  // The upstream's kernel delays its first acknowledgements, and not the later ones.
  for (int i = 0; i < 2; ++i)
    Screen({nginx.id()})
        .expect_cause("waiting", {"127.0.0.1:" + port_of(upstream), "process " + upstream.id(), "had no answer"});
}

// Its backends leave the server's process group, so they are ended through it.
class Postgres {
 public:
  Postgres() {
    const Result made = run({programs_ + "initdb", "--no-sync", "-A", "trust", "-U", "shop", "data"}, kAsPlainUser);
    if (made.status != 0) throw std::runtime_error(made.err);
    server_.emplace(Arguments{programs_ + "postgres", "-D", "data", "-k", scratch(), "-h", "", "--jit=off",
                              "--autovacuum=off", "--deadlock_timeout=1ms"},
                    kAsPlainUser);
    wait_for("true");
  }
  Postgres(const Postgres&) = delete;
  Postgres& operator=(const Postgres&) = delete;
  ~Postgres() {
    server_->signal(SIGQUIT);
    eventually([this] { return sampler::read_stat(pid()).value_or(sampler::Stat{.state = 'X'}).has_exited(); });
  }

  [[nodiscard]] pid_t pid() const { return server_->pid(); }
  [[nodiscard]] std::string id() const { return server_->id(); }

  /// Leaves the session open.
  void start(const Arguments& statements) {
    Arguments command = psql(statements);
    command.insert(command.end(), {"-c", "\\! sleep 100"});
    sessions_.emplace_back(command);
  }
  [[nodiscard]] std::string ask(const std::string& query) const { return run(psql({query})).out; }
  void wait_for(const std::string& condition) const {
    if (!eventually([&] { return ask("select " + condition) == "t\n"; }))
      throw std::runtime_error("never " + condition);
  }
  void wait_for_sessions(int count, const std::string& condition) const {
    wait_for(fmt::format("count(*) = {} from pg_stat_activity where {}", count, condition));
  }

 private:
  inline static const Setup kAsPlainUser = {.unprivileged = true};

  [[nodiscard]] Arguments psql(const Arguments& statements) const {
    Arguments command = {programs_ + "psql", "-XqAt", "-h", scratch(), "-U", "shop", "postgres"};
    for (const std::string& statement : statements) command.insert(command.end(), {"-c", statement});
    return command;
  }

  std::string programs_ = shell("ls -d /usr/lib/postgresql/*/bin/ | tail -1 | tr -d '\n'");
  std::optional<Child> server_;
  std::list<Child> sessions_;
};

TEST(RealIncidentsAlone, PostgresWithAHotBackendAndWithARowLock) {
  Postgres postgres;
  postgres.start({"create table orders as select 1 as id"});
  for (int i = 0; i < 4; ++i) postgres.start({"select 1"});
  postgres.wait_for_sessions(5, "state = 'idle' and query != ''");
  Screen({postgres.id()}).expect_idle();
  EXPECT_EQ(dump_kind(postgres.pid()), "idle");

  postgres.start({"select count(md5(i::text)) from (select generate_series(1, 1000000000) as i) as numbers"});
  postgres.wait_for_sessions(1, "query like 'select count(md5%'");
  const std::string hot =
      std::to_string(std::stoi(postgres.ask("select pid from pg_stat_activity where query like 'select count(md5%'")));
  write_text("/proc/" + hot + "/autogroup", "-20");  // A backend has a session of its own, without our precedence.
  Screen({"--children", postgres.id()}).expect_cause("outlier", {"(" + hot + ")", "SELECT"});
  const Json busiest = pausestack_json({"report", "--by", "process"})["processes"][0];
  EXPECT_EQ(busiest["pid"], std::stoi(hot));
  EXPECT_THAT(busiest["command"], HasSubstr("SELECT"));
  postgres.wait_for("pg_cancel_backend(" + hot + ")");

  postgres.start({"begin", "update orders set id = 2"});
  postgres.wait_for_sessions(1, "state = 'idle in transaction' and query like 'update%'");
  for (int i = 0; i < 3; ++i) postgres.start({"update orders set id = 3"});
  postgres.wait_for_sessions(3, "wait_event_type = 'Lock'");
  const Screen locked({postgres.id()});
  const auto pid_where = [&](const std::string& condition) {
    return std::to_string(std::stoi(postgres.ask("select pid from pg_stat_activity where " + condition)));
  };
  const std::string holder = pid_where("state = 'idle in transaction'") + ", idle in transaction";
  locked.expect_cause("blocked",
                      {"mid-request", "ProcSleep", "UPDATE waiting", "a row that another transaction", holder});
  EXPECT_THAT(pausestack_json({"dump", pid_where("wait_event_type = 'Lock'")})["findings"][0]["text"],
              HasSubstr(holder));
  EXPECT_EQ(dump_kind(postgres.pid()), "blocked");
}

}  // namespace
}  // namespace pausestack::test
