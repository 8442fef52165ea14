// NVIDIA's libraries. They take long to load and much memory, so each is loaded by the first model that needs
// it.
#pragma once

#include <algorithm>
#include <deque>
#include <memory>

#include "ops/cuda/queue.h"
#include "os/fork.h"

#define WEFT_QUOTED(name) #name
/// A function of a library. Its name may be a macro, as cublasCreate is.
#define WEFT_LIBRARY_FUNCTION(library, function)                      \
  (::weft::made_once([] {                                             \
    return reinterpret_cast<decltype(&(function))>(                   \
        ::weft::cuda::find_function(library, WEFT_QUOTED(function))); \
  }))
/// Calls it, and has the `check` for its kind of status fail with its name unless it succeeds.
#define WEFT_LIBRARY_CALL(library, function, ...) \
  check(WEFT_LIBRARY_FUNCTION(library, function)(__VA_ARGS__), #function)

namespace weft::cuda {

struct Library {
  const char* file;
  const char* package;          ///< On PyPI.
  int oldest_for_bfloat16 = 0;  ///< As in sm_80.
};

extern const Library kCublas;
extern const Library kCudnn;
extern const Library kCufft;
extern const Library kCusparse;

/// Both fail with kDevice, saying what to install. A library is never unloaded.
void load(const Library& library);
void* find_function(const Library& library, const char* name);

/// Whether the process is ending, so that the libraries' own static objects may be gone.
bool is_exiting();

/// Shares one of a library's descriptors.
template <class Handle>
using Descriptor = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// A stream's handle of a library. Handles pass from stream to stream and are never destroyed: that would
/// wait for the whole device, and can crash during the exit of a process.
template <class Handle>
class HandleLease {
 public:
  HandleLease() = default;
  HandleLease(const HandleLease&) = delete;
  HandleLease& operator=(const HandleLease&) = delete;
  ~HandleLease() {
    const auto lock = exclude_captures();
    if (entry_ != nullptr) entry_->leased = false;
  }

  /// For a call that queues work. `create(&handle)` makes a handle, and `adopt(handle)` ties one to the
  /// stream.
  template <class Create, class Adopt>
  Handle get(const Queue& queue, const Create& create, const Adopt& adopt) {
    stream_for_foreign_work(queue);
    if (entry_ != nullptr) return entry_->handle;
    require_not_recording(queue, "setting up a library");
    const auto lock = exclude_captures();
    auto& pool = made_once([] { return std::deque<Entry>(); });
    const auto is_free = [&](const Entry& entry) { return entry.device == queue.device && !entry.leased; };
    auto entry = std::find_if(pool.begin(), pool.end(), is_free);
    if (entry == pool.end()) {
      Handle handle = nullptr;
      create(&handle);
      entry = pool.insert(pool.end(), {handle, queue.device, false});
    }
    adopt(entry->handle);
    entry->leased = true;
    entry_ = &*entry;
    return entry_->handle;
  }

 private:
  struct Entry {
    Handle handle;
    int device;
    bool leased;
  };

  Entry* entry_ = nullptr;
};

}  // namespace weft::cuda
