// OrtApi: the table of functions that is all of ONNX Runtime's C API. An entry is written as a lambda that
// throws, and in which a reference or a string_view stands for a pointer that may not be null.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <type_traits>

#include "stand_in/status.h"

namespace weft::ort {

#define STATUS(name) #name,
#define VALUE(name) #name,
constexpr auto kEntryNames = std::to_array<std::string_view>({
#include "stand_in/entries.def"
});
#undef STATUS
#undef VALUE

/// A misspelt name does not compile.
struct EntryName {
  consteval EntryName(const char* name) {  // NOLINT(google-explicit-constructor)
    while (kEntryNames.at(index) != name) ++index;
  }

  size_t index = 0;
};

/// How a parameter of a lambda arrives from C.
template <class T>
struct Passed {
  using Type = T;
  static T taken(T value) { return value; }
};

template <class T>
struct Passed<T&> {
  using Type = T*;
  static T& taken(T* pointer) { return *non_null(pointer); }
};

template <>
struct Passed<std::string_view> {
  using Type = const char*;
  static std::string_view taken(const char* text) { return non_null(text); }
};

class Table {
 public:
  /// Every entry says that it is not implemented.
  Table();

  /// An entry that returns a status.
  template <class Work>
  void add(EntryName name, Work /*work*/) {
    entries_[name.index] = guarded<Work>(&Work::operator());
  }
  /// Any other, which must not throw.
  template <class Work>
  void add_plain(EntryName name, Work work) {
    entries_[name.index] = reinterpret_cast<Entry>(+work);
  }
  template <class Object>
  void add_release(EntryName name) {
    add_plain(name, [](Object* object) { delete object; });
  }
  /// Entries that succeed and do nothing.
  void add_hints(std::initializer_list<EntryName> names);

 private:
  using Entry = void (*)();
  /// With a margin for the entries of later versions.
  static constexpr size_t kCapacity = 480;

  template <class Work, class... Parameters>
  static Entry guarded(void (Work::*)(Parameters...) const) {
    return reinterpret_cast<Entry>(+[](typename Passed<Parameters>::Type... arguments) -> Status* {
      try {
        Work()(Passed<Parameters>::taken(arguments)...);
        return nullptr;
      } catch (...) {
        return status_of_current_exception();
      }
    });
  }

  std::array<Entry, kCapacity> entries_;
};

void add_status_entries(Table& table);
void add_memory_entries(Table& table);
void add_type_entries(Table& table);
void add_value_entries(Table& table);
void add_option_entries(Table& table);
void add_session_entries(Table& table);
void add_run_entries(Table& table);

}  // namespace weft::ort
