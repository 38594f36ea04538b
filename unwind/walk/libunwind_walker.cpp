#include "unwind/walk/libunwind_walker.h"

#include <libunwind-ptrace.h>

#include <memory>

#include "unwind/arch/architectures.h"
#include "unwind/cfi/cfi_table.h"

namespace pausestack::unwind {
namespace {

// libunwind knows only the host's instruction set. It aborts on an .eh_frame_hdr without a table, and guesses where it
// finds no header at all.
bool can_step_from(const ElfFile* file) {
  return file != nullptr && &file->architecture() == &host_architecture() && !frame_search_table(*file).empty();
}

uint64_t read_register(unw_cursor_t& cursor, unw_regnum_t reg) {
  unw_word_t value = 0;
  return unw_get_reg(&cursor, reg, &value) == 0 ? value : 0;
}

}  // namespace

RawStack walk_with_libunwind(pid_t tid, const FileAtAddress& file_at) {
  RawStack stack{.end = WalkEnd::kNoUnwindInfo};
  // Both are made anew for each walk, since their caches outlive a dlclose.
  const std::unique_ptr<unw_addr_space, decltype(&unw_destroy_addr_space)> remote(
      unw_create_addr_space(&_UPT_accessors, 0), unw_destroy_addr_space);
  const std::unique_ptr<void, decltype(&_UPT_destroy)> thread(_UPT_create(tid), _UPT_destroy);
  unw_cursor_t cursor;
  if (!remote || !thread || unw_init_remote(&cursor, remote.get(), thread.get()) != 0) return stack;

  for (bool exact = true;;) {
    RawFrame frame{.point = {read_register(cursor, UNW_REG_IP), exact}};
    frame.registers.set(host_architecture().stack_pointer, read_register(cursor, UNW_REG_SP));
    const std::optional<const ElfFile*> file = file_at(frame.point.lookup_address());
    if (!exact && !file) return stack;
    stack.frames.push_back(frame);
    unw_proc_info_t procedure;
    // unw_step returns 0 for most failures as it does at the root, so missing CFI is ruled out first.
    if (!can_step_from(file.value_or(nullptr)) || unw_get_proc_info(&cursor, &procedure) != 0 ||
        procedure.end_ip <= procedure.start_ip + 1) {
      return stack;
    }
    const int result = unw_step(&cursor);
    // libunwind gives this mark to the frame that a signal interrupted.
    exact = result > 0 && unw_is_signal_frame(&cursor) > 0;
    stack.frames.back().is_signal_frame = exact;
    if (result > 0 && stack.frames.size() < kMaxFrames) continue;
    stack.end = result == 0 ? WalkEnd::kComplete : result > 0 ? WalkEnd::kTooDeep : WalkEnd::kBadReturnAddress;
    return stack;
  }
}

}  // namespace pausestack::unwind
