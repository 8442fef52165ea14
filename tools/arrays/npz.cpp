#include "tools/arrays/npz.h"

#include <zip.h>

#include <array>
#include <cstdio>
#include <deque>
#include <exception>
#include <memory>

#include "base/error.h"
#include "graph/io/lookalikes.h"
#include "graph/io/npy.h"
#include "os/atomic_file.h"

namespace weft {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kSuffix = ".npy";
// What a zip file with no members consists of. libzip would remove the file instead.
constexpr std::string_view kEmptyArchive = "PK\5\6\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"sv;
// 2 January 2000, in MS-DOS's form, which knows no time zone: equal arrays make equal files.
constexpr uint16_t kFixedDate = 20U << 9U | 1U << 5U | 2U;

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

class ZipError {
 public:
  ZipError() { zip_error_init(&error_); }
  ZipError(const ZipError&) = delete;
  ZipError& operator=(const ZipError&) = delete;
  ~ZipError() { zip_error_fini(&error_); }

  zip_error_t* get() { return &error_; }
  std::string_view text() { return zip_error_strerror(&error_); }

 private:
  zip_error_t error_{};
};

// Lets libzip write into an AtomicFile. Its own files are not synced, and would replace a symbolic link.
class Sink {
 public:
  explicit Sink(AtomicFile& file) : file_(file) {}

  // No exception may pass through libzip.
  static zip_int64_t callback(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto& sink = *static_cast<Sink*>(self);
    try {
      return sink.obey(command, data, length);
    } catch (...) {
      sink.failure_ = std::current_exception();
      zip_error_set(sink.error_.get(), ZIP_ER_INTERNAL, 0);
      return -1;
    }
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  zip_int64_t obey(zip_source_cmd_t command, void* data, zip_uint64_t length) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_ERROR: return zip_error_to_data(error_.get(), data, length);
      case ZIP_SOURCE_WRITE:
        file_.write(data, static_cast<int64_t>(length));
        return static_cast<zip_int64_t>(length);
      case ZIP_SOURCE_TELL_WRITE: return file_.seek(0, SEEK_CUR);
      case ZIP_SOURCE_SEEK_WRITE: {
        const auto* seek = static_cast<const zip_source_args_seek_t*>(data);
        file_.seek(seek->offset, seek->whence);
        return 0;
      }
      default: return 0;  // There is nothing to read, and the AtomicFile commits or rolls back.
    }
  }

  AtomicFile& file_;
  ZipError error_;
  std::exception_ptr failure_;
};

// Null on failure.
Archive open_archive(zip_source_t* source, int flags, ZipError& error) {
  Archive archive(source != nullptr ? zip_open_from_source(source, flags, error.get()) : nullptr,
                  zip_discard);
  if (!archive) zip_source_free(source);
  return archive;
}

Bytes extract(zip_t* archive, const zip_stat_t& member) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, member.index, 0),
                                                                zip_fclose);
  if (!file) fail(zip_strerror(archive));
  // Asking for a byte too many reaches the end, where the checksum is compared.
  const auto size = static_cast<int64_t>(member.size);
  const Tensor buffer = Tensor::allocate(DType::kUInt8, {size + 1});
  int64_t done = 0;
  while (done <= size) {
    const int64_t count = zip_fread(file.get(), buffer.bytes() + done, buffer.size() - done);
    if (count < 0) fail("the archive is damaged: ", zip_file_strerror(file.get()));
    if (count == 0) break;
    done += count;
  }
  require(done == size, "the archive is damaged: the member does not have its stated size, ", size);
  return {buffer.bytes(), size, buffer.owner()};
}

std::vector<zip_stat_t> list_members(zip_t* archive, const Limits& limits) {
  std::vector<zip_stat_t> members(zip_get_num_entries(archive, 0));
  auto budget = static_cast<uint64_t>(limits.decompressed_bytes);
  for (size_t index = 0; index < members.size(); ++index) {
    if (zip_stat_index(archive, index, 0, &members[index]) != 0) fail(zip_strerror(archive));
    require(members[index].size <= budget, ErrorCode::kLimit, "the archive unpacks to more than ",
            limits.decompressed_bytes, " bytes, which is the limit (--max-decompressed)");
    budget -= members[index].size;
  }
  // Folders, and what macOS adds to any archive.
  std::erase_if(members, [](const zip_stat_t& member) {
    const std::string_view name = member.name;
    return name.ends_with('/') || name.starts_with("__MACOSX/");
  });
  return members;
}

std::string percent_encoded(std::string_view text) {
  constexpr std::string_view kHex = "0123456789ABCDEF";
  std::string encoded;
  for (const unsigned char byte : text) encoded += str('%', kHex[byte / 16], kHex[byte % 16]);
  return encoded;
}

bool add_member(zip_t* archive, const std::string& name, const NpyParts& parts) {
  const auto fragment = [](std::string_view text) {
    return zip_buffer_fragment_t{reinterpret_cast<uint8_t*>(const_cast<char*>(text.data())), text.size()};
  };
  const std::array fragments = {fragment(parts.header), fragment(parts.elements.text())};
  zip_source_t* source = zip_source_buffer_fragment(archive, fragments.data(), fragments.size(), 0);
  const int64_t index =
      source != nullptr ? zip_file_add(archive, name.c_str(), source, ZIP_FL_ENC_UTF_8) : -1;
  if (index < 0) zip_source_free(source);
  return index >= 0 && zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_dostime(archive, index, 0, kFixedDate, 0) == 0;
}

std::vector<NamedTensor> plain_tensors(const std::vector<NamedTensor>& arrays) {
  std::vector<NamedTensor> tensors;
  for (const auto& [name, tensor] : arrays) {
    if (tensor.kind() == ValueKind::kTensor) tensors.push_back({name, tensor});
    if (tensor.kind() != ValueKind::kSequence) continue;
    for (size_t i = 0; i < tensor.items().size(); ++i)
      tensors.push_back({str(name, '/', i), tensor.items()[i]});
  }
  return tensors;
}

}  // namespace

bool is_npz(const Bytes& bytes) {
  return bytes.text().starts_with("PK\3\4") || bytes.text().starts_with("PK\5\6");
}

std::vector<NamedTensor> read_npz(const Bytes& bytes, const Limits& limits) {
  if (!is_npz(bytes)) fail_for_content(bytes.text(), "a .npz archive");
  ZipError error;
  const Archive archive =
      open_archive(zip_source_buffer_create(bytes.data(), bytes.size(), 0, error.get()), ZIP_RDONLY, error);
  if (!archive) fail("the archive is truncated or damaged: ", error.text());
  std::vector<NamedTensor> arrays;
  for (const zip_stat_t& member : list_members(archive.get(), limits)) {
    std::string_view name = member.name;
    if (name.ends_with(kSuffix)) name.remove_suffix(kSuffix.size());
    arrays.push_back(
        {std::string(name), with_context([&] { return str("member ", quote(member.name)); },
                                         [&] { return read_npy(extract(archive.get(), member)); })});
  }
  return arrays;
}

std::string npz_key(std::string_view name) {
  const bool readable = printable(name) == name;
  const bool climbs = str('/', name, '/').find("/../") != std::string::npos;
  std::string key;
  for (size_t i = 0; i < name.size(); ++i) {
    const auto byte = static_cast<unsigned char>(name[i]);
    const bool misleads =
        byte == '\\' || (climbs && byte == '.') || (!readable && (byte < 0x20 || byte >= 0x7f));
    key += misleads ? percent_encoded(name.substr(i, 1)) : name.substr(i, 1);
  }
  return key;
}

void write_npz(const std::string& path, const std::vector<NamedTensor>& arrays) {
  const std::vector<NamedTensor> tensors = plain_tensors(arrays);
  if (tensors.empty()) {
    write_file(path, kEmptyArchive);
    return;
  }
  std::deque<NpyParts> contents;  // Read when the archive is closed.
  AtomicFile file(path);
  Sink sink(file);
  ZipError error;
  Archive archive = open_archive(zip_source_function_create(Sink::callback, &sink, error.get()),
                                 ZIP_CREATE | ZIP_TRUNCATE, error);
  const auto check = [&](bool succeeded) {
    sink.rethrow_failure();
    if (succeeded) return;
    fail(ErrorCode::kIo, "cannot write ", quote(path), ": ",
         archive ? zip_strerror(archive.get()) : error.text());
  };
  check(archive != nullptr);
  for (const auto& [name, tensor] : tensors) {
    const std::string member = str(npz_key(name), kSuffix);
    require(zip_name_locate(archive.get(), member.c_str(), 0) < 0, "two arrays have the name ", quote(name));
    check(add_member(archive.get(), member, contents.emplace_back(encode_npy(tensor))));
  }
  zip_t* const closing = archive.release();
  if (zip_close(closing) != 0) archive.reset(closing);  // It stays open after a failure.
  check(archive == nullptr);
  file.commit();
}

}  // namespace weft
