#pragma once

#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>
#include <fstream>
#include <iostream>
#include <string>

namespace primjit::test {

// From now on this process may not add execute permission to its memory.
inline bool forbid_executable_memory() {
  sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog program{std::size(filter), filter};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

struct Mappings {
  int count = 0;
  int writable_and_executable = 0;
  std::size_t executable_bytes = 0;
};

inline Mappings read_mappings() {
  Mappings mappings;
  std::ifstream file("/proc/self/maps");
  std::size_t start = 0;
  std::size_t end = 0;
  char dash = 0;
  for (std::string rights, rest; file >> std::hex >> start >> dash >> end >> rights && getline(file, rest);) {
    ++mappings.count;
    if (rights[2] != 'x') continue;
    mappings.writable_and_executable += rights[1] == 'w';
    mappings.executable_bytes += end - start;
  }
  return mappings;
}

// make(m, k, n) makes a product of that size. The last nine tenths of the shapes may add little to the first.
template <class Make> void expect_memory_to_level_off(int shapes, std::size_t capacity, const Make& make) {
  const auto use_after = [&](int first, int end) {
    for (int i = first; i < end; ++i) make(1 + i % 5, 1 + i / 5 % 100, 1 + i / 500);
    return std::pair(read_mappings(), mallinfo2().uordblks);
  };
  const auto [early, early_heap] = use_after(0, shapes / 10);
  const auto [late, late_heap] = use_after(shapes / 10, shapes);
  std::cout << "heap " << early_heap << " to " << late_heap << " bytes, code " << early.executable_bytes
            << " to " << late.executable_bytes << " bytes, " << early.count << " to " << late.count
            << " mappings\n";
  EXPECT_LE(late_heap, early_heap + capacity);
  EXPECT_LE(late.executable_bytes, early.executable_bytes + 2 * capacity);
  // At worst each page of code that the cache holds lies between two free ones.
  EXPECT_LE(late.count, early.count + static_cast<int>(2 * capacity / 4096));
}

}  // namespace primjit::test
