// Libraries that are loaded while the program runs.
#pragma once

#include <string>

namespace weft {

/// Unloaded with its last handle, unless one was kept.
class SharedLibrary {
 public:
  enum class Linking : bool {
    kShared,
    kPrivate,  ///< A copy of its own, whose settings the host program's copy does not share.
  };

  /// A name without a slash is searched for as the system does. If that fails, the object is false.
  explicit SharedLibrary(const char* file, Linking linking = Linking::kShared);
  SharedLibrary(const SharedLibrary&) = delete;
  SharedLibrary& operator=(const SharedLibrary&) = delete;
  ~SharedLibrary();

  explicit operator bool() const { return handle_ != nullptr; }
  /// The same for every handle of one library.
  const void* identity() const { return handle_; }
  /// Leaves it loaded for the life of the process.
  void keep() { kept_ = true; }

  /// Null if it has no such symbol.
  template <class Pointer = void*>
  Pointer find(const char* name) const {
    return reinterpret_cast<Pointer>(address_of(name));
  }

  /// Why this thread's last attempt to load or to find failed, fit to print.
  static std::string last_failure();

 private:
  void* address_of(const char* name) const;

  void* handle_;
  bool kept_ = false;
};

/// The real path of the library or executable that this code was linked into, or "".
std::string own_binary();

}  // namespace weft
