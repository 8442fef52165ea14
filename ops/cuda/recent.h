#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

namespace weft::cuda {

/// What a library worked out for the shapes that a stream has met lately, so that a new plan need not ask
/// again.
template <class Key, class Value>
class Recent {
 public:
  template <class Make>
  std::shared_ptr<Value> find_or_make(const Key& key, const Make& make) {
    auto found =
        std::find_if(entries_.begin(), entries_.end(), [&](const auto& entry) { return entry.first == key; });
    if (found == entries_.end()) {
      std::shared_ptr<Value> made = make();
      if (entries_.size() == kMostEntries) entries_.pop_back();
      found = entries_.emplace(entries_.end(), key, std::move(made));
    }
    std::rotate(entries_.begin(), found, found + 1);
    return entries_.front().second;
  }

 private:
  static constexpr size_t kMostEntries = 256;

  std::vector<std::pair<Key, std::shared_ptr<Value>>> entries_;  // The most recently used first.
};

}  // namespace weft::cuda
