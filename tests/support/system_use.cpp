#ifndef WEFT_SANITIZED

#include "tests/support/system_use.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

namespace {

std::atomic<int64_t> allocations = 0;
std::atomic<int64_t> frees = 0;
std::atomic<int64_t> locks = 0;
std::atomic<int> system_calls = 0;

}  // namespace

#define WEFT_STANDS_IN __attribute__((visibility("default")))
#define WEFT_COUNTED_LOCK(name, Lock)                                    \
  WEFT_STANDS_IN int name(Lock* lock) noexcept {                         \
    static constinit std::atomic<void*> next = nullptr;                  \
    if (next == nullptr) next = dlsym(RTLD_NEXT, #name);                 \
    return ++locks, reinterpret_cast<int (*)(Lock*)>(next.load())(lock); \
  }

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses, readability-*, cert-*)
extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);
void __libc_free(void*);

WEFT_STANDS_IN void* malloc(size_t size) noexcept { return ++allocations, __libc_malloc(size); }
WEFT_STANDS_IN void* calloc(size_t count, size_t size) noexcept {
  return ++allocations, __libc_calloc(count, size);
}
WEFT_STANDS_IN void* realloc(void* old, size_t size) noexcept {
  return ++allocations, __libc_realloc(old, size);
}
WEFT_STANDS_IN void* memalign(size_t alignment, size_t size) noexcept {
  return ++allocations, __libc_memalign(alignment, size);
}
WEFT_STANDS_IN void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return memalign(alignment, size);
}
WEFT_STANDS_IN int posix_memalign(void** result, size_t alignment, size_t size) noexcept {
  return (*result = memalign(alignment, size)) != nullptr ? 0 : ENOMEM;
}
WEFT_STANDS_IN void free(void* memory) noexcept {
  if (memory != nullptr) ++frees;
  __libc_free(memory);
}
WEFT_STANDS_IN void* mmap(void* at, size_t size, int protection, int flags, int file, off_t offset) noexcept {
  return ++allocations, reinterpret_cast<void*>(syscall(SYS_mmap, at, size, protection, flags, file, offset));
}

WEFT_COUNTED_LOCK(pthread_mutex_lock, pthread_mutex_t)
WEFT_COUNTED_LOCK(pthread_mutex_trylock, pthread_mutex_t)
WEFT_COUNTED_LOCK(pthread_rwlock_rdlock, pthread_rwlock_t)
WEFT_COUNTED_LOCK(pthread_rwlock_wrlock, pthread_rwlock_t)
}
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses, readability-*, cert-*)

namespace weft::testing {
namespace {

constexpr int kChildFailed = 255;

bool trap_system_calls() {
  std::array<sock_filter, 5> rules{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 2, 0),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 1, 0),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{rules.size(), rules.data()};
  return std::signal(SIGSYS, [](int) { ++system_calls; }) != SIG_ERR &&
         prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

[[noreturn]] void count_and_exit(const std::function<void()>& setup,
                                 const std::function<void()>& work) noexcept {
  setup();
  if (!trap_system_calls()) _exit(kChildFailed);
  work();
  _exit(std::min(system_calls.load(), kChildFailed - 1));
}

}  // namespace

SystemUse system_use_in(const std::function<void()>& work) {
  const SystemUse before{allocations, frees, locks};
  work();
  return {allocations - before.allocations, frees - before.frees, locks - before.locks};
}

int system_calls_in(const std::function<void()>& setup, const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) count_and_exit(setup, work);
  int status = 0;
  const bool exited = child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status);
  return exited && WEXITSTATUS(status) != kChildFailed ? WEXITSTATUS(status) : -1;
}

bool can_count_system_calls() {
  return system_calls_in([] {}, [] { getppid(); }) == 1;
}

}  // namespace weft::testing

#endif
