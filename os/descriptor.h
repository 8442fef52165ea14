#pragma once

#include <string_view>

namespace weft {

/// An open POSIX file, or -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(); }

  int get() const { return number_; }
  bool valid() const { return number_ >= 0; }
  /// Closes the file, and returns whether that went well.
  bool reset(int number = -1);

 private:
  int number_;
};

/// Fails with "cannot <action> '<path>': <what errno says>".
[[noreturn]] void fail_with_errno(std::string_view action, std::string_view path);

}  // namespace weft
