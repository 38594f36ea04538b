// Symbols against llvm-symbolizer, and walks against the calls that single-stepping sees.
#include <elf.h>
#include <fmt/ranges.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <random>

#include "sampler/live/pause/host_registers.h"
#include "sampler/os/process_memory.h"
#include "tests/unwind/live_program.h"
#include "tests/unwind/variants.h"
#include "unwind/arch/architectures.h"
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
    if (!unwind::host_architecture().link_register) return;
    // There a breakpoint leaves pc on itself.
    std::array<uint64_t, 34> set{};
    iovec range{&set, sizeof set};
    ptrace(PTRACE_GETREGSET, pid(), NT_PRSTATUS, &range);
    set[32] += 4;
    ptrace(PTRACE_SETREGSET, pid(), NT_PRSTATUS, &range);
    now_.set(32, set[32]);
  }

  [[nodiscard]] pid_t pid() const { return child_.pid(); }
  [[nodiscard]] const unwind::Registers& registers() const { return now_; }

  /// False at the second breakpoint.
  bool step(const unwind::Architecture& architecture) {
    const sampler::ThreadMemory memory(pid());
    const uint64_t old_pc = *now_.get(architecture.program_counter);
    const uint64_t old_sp = *now_.get(architecture.stack_pointer);
    if (architecture.link_register ? memory.read_integer(old_pc, 4) == 0xd4200060
                                   : memory.read_integer(old_pc, 2) == 0x03cd)
      return false;
    resume(PTRACE_SINGLESTEP);
    const uint64_t pc = *now_.get(architecture.program_counter);
    const uint64_t sp = *now_.get(architecture.stack_pointer);
    if (architecture.link_register) {
      if (!calls_.empty() && pc == calls_.back().address && sp == calls_.back().slot) calls_.pop_back();
      if (now_.get(*architecture.link_register) == old_pc + 4 && pc != old_pc + 4) calls_.push_back({sp, old_pc + 4});
      return true;
    }
    while (!calls_.empty() && sp > calls_.back().slot) calls_.pop_back();
    const uint64_t top = memory.read_integer(sp, architecture.word_size).value_or(0);
    if (sp == old_sp - architecture.word_size && top - old_pc - 2 < 8 && top != pc) calls_.push_back({sp, top});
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
    now_ = sampler::host_registers().read(pid())->registers.general;
  }

  Child child_;
  unwind::Registers now_;
  std::vector<Call> calls_;
};

#ifdef __aarch64__
const ReferenceBuild kBuildOfThisHost{
    "signed_and_far", "gcc -mbranch-protection=standard -no-pie -Wl,-z,lazy,--section-start=.far=0x20000000"};
#else
const ReferenceBuild kBuildOfThisHost{"i386", "gcc -m32"};
#endif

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
  for (bool goes_on = true; goes_on; goes_on = stepper.step(image.architecture()), ++steps) {
    const unwind::Registers registers = stepper.registers();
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
                    kBuildOfThisHost),
    kRowName);

}  // namespace
}  // namespace pausestack::test
