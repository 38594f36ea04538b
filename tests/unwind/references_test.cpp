// Symbols against llvm-symbolizer, and walks against the calls that single-stepping sees.
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <random>

#include "sampler/os/process_memory.h"
#include "tests/unwind/live_program.h"
#include "tests/unwind/variants.h"
#include "unwind/symbols/demangle.h"
#include "unwind/symbols/symbolizer.h"
#include "unwind/walk/stack_walker.h"

namespace pausestack::test {
namespace {

struct ReferenceBuild {
  const char *name, *command;  // The command makes ./program.
};

// llvm-symbolizer gives a function's name in the DWARF without its scopes.
bool has_short_name(const std::string& ours, const std::string& name) {
  return ours == name || ours.ends_with("::" + name);
}

std::vector<Json> ask_llvm(const std::string& path, const std::set<uint64_t>& addresses, const std::string& names) {
  std::istringstream answers(
      run({"llvm-symbolizer", "--output-style=JSON", "--no-demangle", "--functions=" + names, "--obj=" + path},
          {.environment = {"DEBUGINFOD_URLS="}, .input = fmt::format("{:#x}\n", fmt::join(addresses, "\n"))})
          .out);
  std::vector<Json> chains;
  for (std::string line; std::getline(answers, line);) chains.push_back(std::move(Json::parse(line)["Symbol"]));
  return chains;
}

std::string place_text(const std::string& file, uint32_t line) {
  return line == 0 ? "?" : fmt::format("{}:{}", std::filesystem::path(file).filename().string(), line);
}

class LlvmSymbolizer : public testing::TestWithParam<ReferenceBuild> {};

TEST_P(LlvmSymbolizer, GivesTheSameFunctionsLinesAndInlinedCalls) {
  constexpr size_t kAddresses = 2000;
  const std::string path = std::filesystem::canonical(build_variant(GetParam().command) + "/program");
  unwind::Module module(unwind::ElfFile::open(unwind::open_regular_file(path)), {path}, {});
  const unwind::Section& text = *module.file().section(".text");
  std::mt19937_64 random(1);
  std::set<uint64_t> addresses;
  for (size_t tries = 0; tries < 20 * kAddresses && addresses.size() < kAddresses; ++tries) {
    const uint64_t address = text.address + random() % text.size;
    if (module.symbols().find(address) != nullptr) addresses.insert(address);
  }
  ASSERT_EQ(addresses.size(), kAddresses);
  const std::vector<Json> chains = ask_llvm(path, addresses, "linkage");
  ASSERT_EQ(chains.size(), kAddresses);

  // It prefers the linker's names. Those spell templates in another way than gcc's DWARF does, call open "open64", and
  // are shared by functions that were merged. There it is asked again, for the names in the source.
  unwind::Symbolizer symbolizer(false);
  size_t with_inlined_calls = 0;
  size_t unnamed = 0;
  std::set<uint64_t> named_otherwise;
  for (auto theirs = chains.begin(); const uint64_t address : addresses) {
    const std::vector<unwind::SourceFrame> ours = symbolizer.symbolize(module, address);
    const Json& chain = *theirs++;
    with_inlined_calls += ours.size() > 1 ? 1 : 0;
    ASSERT_EQ(ours.size(), chain.size()) << chain;
    for (size_t i = 0; i < ours.size(); ++i) {
      ASSERT_EQ(place_text(ours[i].file, ours[i].line), place_text(chain[i]["FileName"], chain[i]["Line"])) << chain;
      const std::string name = chain[i]["FunctionName"];
      // Where the DWARF has lines but no function, it does not look at the symbols in a separate debug file.
      if (name.empty() && ours.size() == 1) {
        ASSERT_EQ(ours[0].function, unwind::demangle(module.symbols().find(address)->name));
        ++unnamed;
        continue;
      }
      if (ours[i].function == unwind::demangle(name) || has_short_name(ours[i].function, name)) continue;
      named_otherwise.insert(address);
    }
  }
  const std::vector<Json> second =
      named_otherwise.empty() ? std::vector<Json>() : ask_llvm(path, named_otherwise, "short");
  ASSERT_EQ(second.size(), named_otherwise.size());
  for (auto theirs = second.begin(); const uint64_t address : named_otherwise) {
    const Json& first = chains[std::distance(addresses.begin(), addresses.find(address))];
    for (size_t i = 0; const unwind::SourceFrame& ours : symbolizer.symbolize(module, address)) {
      if (ours.function != unwind::demangle(first[i]["FunctionName"].get<std::string>())) {
        ASSERT_PRED2(has_short_name, ours.function, theirs->at(i)["FunctionName"]) << first;
      }
      ++i;
    }
    ++theirs;
  }
  fmt::print("{} addresses, {} in inlined calls, {} with the source's name and not the linker's, {} unnamed by LLVM\n",
             addresses.size(), with_inlined_calls, named_otherwise.size(), unnamed);
  EXPECT_LT(unnamed, kAddresses / 100);
  EXPECT_GT(with_inlined_calls, kAddresses / 10);
}

INSTANTIATE_TEST_SUITE_P(
    References, LlvmSymbolizer,
    testing::Values(ReferenceBuild{"gcc", "g++ -g -O2 $V/templates.cpp -o program"},
                    ReferenceBuild{"gcc_lto", "g++ -g -O2 -flto $V/templates.cpp -o program"},
                    ReferenceBuild{"clang", "clang++ -std=c++17 -g -O2 $V/templates.cpp -o program"},
                    ReferenceBuild{"clang_lto",
                                   "clang++ -std=c++17 -g -O2 -flto -fuse-ld=lld $V/templates.cpp -o program"},
                    ReferenceBuild{"python3", "ln -s /usr/bin/python3 program"}),
    kRowName);

// Runs a traced child, and knows its calls from what each instruction does to sp and pc.
class Stepper {
 public:
  explicit Stepper(const std::string& program)
      : child_({program}, {.before_exec = [] { ptrace(PTRACE_TRACEME, 0, nullptr, nullptr); }}) {
    waitpid(pid(), nullptr, 0);
    resume(PTRACE_CONT);
  }

  [[nodiscard]] pid_t pid() const { return child_.pid(); }

  [[nodiscard]] unwind::Registers registers(const unwind::Architecture& architecture) const {
    const user_regs_struct& r = now_;
    const std::vector<uint64_t> values =
        architecture.has_64_bit_words()
            ? std::vector<uint64_t>{r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
                                    r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip}
            : std::vector<uint64_t>{r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.rip};
    unwind::Registers registers;
    for (unsigned reg = 0; reg < values.size(); ++reg) registers.set(reg, values[reg]);
    return registers;
  }

  /// False at the second breakpoint.
  bool step(unsigned word) {
    const sampler::ThreadMemory memory(pid());
    const user_regs_struct before = now_;
    if (memory.read_integer(before.rip, 2) == 0x03cd) return false;
    resume(PTRACE_SINGLESTEP);
    while (!calls_.empty() && now_.rsp > calls_.back().slot) calls_.pop_back();
    const uint64_t top = memory.read_integer(now_.rsp, word).value_or(0);
    if (now_.rsp == before.rsp - word && top - before.rip - 2 < 8 && top != now_.rip) calls_.push_back({now_.rsp, top});
    return true;
  }

  /// Innermost first, up to the one in main.
  [[nodiscard]] std::vector<uint64_t> return_addresses() const {
    std::vector<uint64_t> addresses;
    for (const Call& call : calls_) addresses.insert(addresses.begin(), call.address);
    return addresses;
  }

 private:
  struct Call {
    uint64_t slot, address;
  };

  void resume(__ptrace_request how) {
    int status = 0;
    if (ptrace(how, pid(), nullptr, nullptr) != 0 || waitpid(pid(), &status, 0) != pid() || WSTOPSIG(status) != SIGTRAP)
      throw std::runtime_error("the program did not stop at a trap");
    ptrace(PTRACE_GETREGS, pid(), nullptr, &now_);
  }

  Child child_;
  user_regs_struct now_{};
  std::vector<Call> calls_;
};

class SingleStepping : public testing::TestWithParam<ReferenceBuild> {};

TEST_P(SingleStepping, EveryInstructionIsWalkedToMainThroughItsTrueCallers) {
  Stepper stepper(build_variant(fmt::format("{} -O2 $V/steps.c -o program", GetParam().command)) + "/program");
  const LiveProgram image(stepper.pid());
  unwind::StackWalker walker = image.walker();
  const auto name_of = [&](const unwind::RawFrame& frame) {
    const unwind::CodeRegion& region = *image.space()->find(frame.point.lookup_address());
    const unwind::Symbol* symbol = region.module->symbols().find(frame.point.lookup_address() - region.bias);
    return symbol != nullptr ? std::string(symbol->name) : "?";
  };
  int steps = 0;
  int guesses = 0;
  std::map<std::string, std::string> wrong;
  std::set<std::pair<uint64_t, std::vector<uint64_t>>> seen_in_vdso;
  for (bool goes_on = true; goes_on; goes_on = stepper.step(image.architecture().word_size), ++steps) {
    const unwind::Registers registers = stepper.registers(image.architecture());
    // The vdso reads the clock again whenever a tick came between, so for ever if each round is slowed by walks.
    const uint64_t pc = *registers.get(image.architecture().program_counter);
    const unwind::CodeRegion& region = *image.space()->find(pc);
    if (region.path == "[vdso]" && !seen_in_vdso.emplace(pc, stepper.return_addresses()).second) continue;
    const unwind::CopiedMemory stack = image.copy_stack(registers);
    const unwind::RawStack walked = walker.walk(registers, stack);
    const std::vector<uint64_t> calls = stepper.return_addresses();
    const auto pc_of = [](const unwind::RawFrame& frame) { return frame.point.pc; };
    guesses += std::ranges::any_of(walked.frames, &unwind::RawFrame::guessed) ? 1 : 0;
    if (walked.end == unwind::WalkEnd::kComplete && walked.frames.size() > calls.size() &&
        std::ranges::equal(std::span(walked.frames).subspan(1, calls.size()), calls, {}, pc_of) &&
        name_of(walked.frames[calls.size()]) == "main") {
      continue;
    }
    std::string& text = wrong[fmt::format("{}+{:#x}", region.path, pc - region.bias)];
    text = fmt::format("end {}, {} calls:", static_cast<int>(walked.end), calls.size());
    for (const unwind::RawFrame& frame : walked.frames) text += (frame.guessed ? " ~" : " ") + name_of(frame);
  }
  fmt::print("{} instructions, {} with a guessed frame, {} wrong\n", steps, guesses, wrong.size());
  EXPECT_GT(steps, 2000);
  EXPECT_THAT(wrong, testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(
    References, SingleStepping,
    testing::Values(ReferenceBuild{"gcc", "gcc -Wl,-z,lazy"},
                    ReferenceBuild{"clang_lld", "clang -fuse-ld=lld -Wl,-z,lazy"},
                    ReferenceBuild{"mold", "gcc -fuse-ld=mold -Wl,-z,lazy"}, ReferenceBuild{"static", "gcc -static"},
                    ReferenceBuild{"no_tables", "gcc -fno-asynchronous-unwind-tables"},
                    ReferenceBuild{"frame_pointers", "gcc -fno-asynchronous-unwind-tables -fno-omit-frame-pointer"},
                    ReferenceBuild{"musl", "musl-gcc"}, ReferenceBuild{"musl_static", "musl-gcc -static"},
                    ReferenceBuild{"i386", "gcc -m32"}),
    kRowName);

}  // namespace
}  // namespace pausestack::test
