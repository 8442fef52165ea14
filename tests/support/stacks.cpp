#include "tests/support/stacks.h"

#include <pthread.h>

#include <exception>

#include "base/error.h"

namespace weft::testing {

void on_stack_of(int64_t bytes, FunctionRef<void()> work) {
#ifdef WEFT_SANITIZED
  bytes *= 32;
#endif
  struct Job {
    FunctionRef<void()> work;
    std::exception_ptr failure;
  } job{work, nullptr};
  const auto run = [](void* argument) -> void* {
    Job& own = *static_cast<Job*>(argument);
    try {
      own.work();
    } catch (...) {
      own.failure = std::current_exception();
    }
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setguardsize(&attributes, 1 << 20);  // No frame can step over it.
  pthread_t thread{};
  require(pthread_attr_setstacksize(&attributes, bytes) == 0 &&
              pthread_create(&thread, &attributes, run, &job) == 0,
          "cannot start a thread with a stack of ", bytes, " bytes");
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace weft::testing
