#include "tools/arrays/wav.h"

#include <sndfile.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>
#include <optional>

#include "base/error.h"
#include "ops/core/copy.h"
#include "os/atomic_file.h"
#include "os/shared_library.h"

namespace weft {
namespace {

void* symbol(const char* name) {
  static const SharedLibrary library(WEFT_SNDFILE_FILE);
  void* address = library.find(name);
  require(address != nullptr, ErrorCode::kUnsupported,
          ".wav files need libsndfile.so.1, which is not installed (on Debian: apt install libsndfile1)");
  return address;
}

#define WEFT_SNDFILE(function) reinterpret_cast<decltype(&(function))>(symbol(#function))

using SoundFile = std::unique_ptr<SNDFILE, decltype(&sf_close)>;

// A read position in memory, as libsndfile's virtual file.
struct Cursor {
  std::string_view text;
  int64_t position = 0;

  static Cursor& at(void* self) { return *static_cast<Cursor*>(self); }
  static sf_count_t length(void* self) { return std::ssize(at(self).text); }
  static sf_count_t tell(void* self) { return at(self).position; }
  static sf_count_t seek(sf_count_t offset, int whence, void* self) {
    const int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? tell(self) : length(self);
    return at(self).position = base + std::clamp<int64_t>(offset, -base, length(self) - base);
  }
  static sf_count_t read(void* target, sf_count_t count, void* self) {
    const auto done = static_cast<int64_t>(at(self).text.copy(static_cast<char*>(target), count, tell(self)));
    at(self).position += done;
    return done;
  }
};

// libsndfile would quietly read what there is. A program that streams the file states a huge size instead.
void check_complete(const Bytes& bytes) {
  constexpr int64_t kStreamedSize = 0x7fff0000;
  constexpr int64_t kSlack = 8;  // Some writers count the first chunk's own header.
  if (!bytes.text().starts_with("RIFF")) return;
  const int64_t size = to_ints(bytes.tensor(DType::kUInt32, {}, 4))[0] + 8;
  require(size >= kStreamedSize || bytes.size() + kSlack >= size, "the file is truncated: it has ",
          bytes.size(), " of its ", size, " bytes");
}

struct Chunk {
  std::string_view name;
  int64_t start;  ///< Of its contents.
  int64_t size;

  int64_t end() const { return start + size + size % 2; }
};

std::optional<Chunk> chunk_at(const Bytes& bytes, int64_t offset) {
  if (offset + 8 > bytes.size()) return std::nullopt;
  return Chunk{bytes.text().substr(offset, 4), offset + 8,
               to_ints(bytes.tensor(DType::kUInt32, {}, offset + 4))[0]};
}

bool has_only_chunks_from(const Bytes& bytes, int64_t offset) {
  const auto is_letter = [](char letter) { return letter >= ' ' && letter <= '~'; };
  while (const std::optional<Chunk> chunk = chunk_at(bytes, offset)) {
    if (!std::ranges::all_of(chunk->name, is_letter) || chunk->start + chunk->size > bytes.size())
      return false;
    offset = chunk->end();
  }
  return offset >= bytes.size();
}

// A recorder writes the sizes last, so one that was stopped or wrote to a pipe leaves them 0. The samples
// then run to the end of the file.
Bytes with_sizes_filled_in(const Bytes& bytes) {
  std::optional<Chunk> chunk = bytes.text().starts_with("RIFF") ? chunk_at(bytes, 12) : std::nullopt;
  while (chunk && chunk->name != "data") chunk = chunk_at(bytes, chunk->end());
  if (!chunk || chunk->size != 0 || has_only_chunks_from(bytes, chunk->start)) return bytes;
  require(bytes.size() <= UINT32_MAX, "its header gives no size for its samples, and no .wav file can hold ",
          bytes.size(), " bytes; convert it with a sound editor");
  std::string mended(bytes.text());
  for (const int64_t start : {int64_t{8}, chunk->start}) {
    const auto size = static_cast<uint32_t>(bytes.size() - start);
    std::memcpy(&mended[start - sizeof size], &size, sizeof size);
  }
  return Bytes::copy_of(mended);
}

int64_t read_frames(SNDFILE* file, const Tensor& frames) {
  const int64_t count = frames.dim(0);
  switch (frames.dtype()) {
    case DType::kInt16: return WEFT_SNDFILE(sf_readf_short)(file, frames.data<int16_t>(), count);
    case DType::kInt32: return WEFT_SNDFILE(sf_readf_int)(file, frames.data<int32_t>(), count);
    case DType::kFloat64: return WEFT_SNDFILE(sf_readf_double)(file, frames.data<double>(), count);
    default: return WEFT_SNDFILE(sf_readf_float)(file, frames.data<float>(), count);
  }
}

// 0 if there is none.
int encoding_of(DType dtype) {
  switch (dtype) {
    case DType::kInt16: return SF_FORMAT_PCM_16;
    case DType::kInt32: return SF_FORMAT_PCM_32;
    case DType::kFloat32: return SF_FORMAT_FLOAT;
    case DType::kFloat64: return SF_FORMAT_DOUBLE;
    default: return 0;
  }
}

}  // namespace

bool is_wav(const Bytes& bytes) { return bytes.size() >= 12 && bytes.text().substr(8, 4) == "WAVE"; }

Sound read_wav(const Bytes& file_bytes, DType dtype) {
  const Bytes bytes = with_sizes_filled_in(file_bytes);
  check_complete(bytes);
  Cursor cursor{bytes.text()};
  SF_VIRTUAL_IO access{Cursor::length, Cursor::seek, Cursor::read, nullptr, Cursor::tell};
  SF_INFO info{};
  const SoundFile file(WEFT_SNDFILE(sf_open_virtual)(&access, SFM_READ, &info, &cursor),
                       WEFT_SNDFILE(sf_close));
  if (!file) fail("not a valid .wav file: ", WEFT_SNDFILE(sf_strerror)(nullptr));
  // libsndfile would round samples between -1 and 1 to integers without scaling them.
  const int encoding = info.format & SF_FORMAT_SUBMASK;
  const bool stored_as_floats = encoding == SF_FORMAT_FLOAT || encoding == SF_FORMAT_DOUBLE;
  const bool readable = encoding_of(dtype) != 0 && (dtype == DType::kFloat64 || !stored_as_floats);
  const Tensor frames = Tensor::allocate(readable ? dtype : DType::kFloat32, {info.frames, info.channels});
  const int64_t count = read_frames(file.get(), frames);
  require(count == info.frames, "the file is damaged: only ", count, " of its ", info.frames,
          " frames can be read");
  return {frames.permuted({1, 0}), info.samplerate};
}

void write_wav(const std::string& path, const Sound& sound) {
  constexpr int64_t kMostRiffBytes = 0xffff0000;
  const Tensor frames = densified(sound.samples.permuted({1, 0}));
  require(encoding_of(frames.dtype()) != 0, "a .wav file holds float32, float64, int16 or int32, not ",
          frames.dtype());
  SF_INFO info{};
  info.samplerate = sound.sample_rate;
  info.channels = static_cast<int>(std::min<int64_t>(frames.dim(1), INT32_MAX));
  info.format =
      encoding_of(frames.dtype()) | (frames.byte_size() > kMostRiffBytes ? SF_FORMAT_RF64 : SF_FORMAT_WAV);
  AtomicFile output(path);
  SoundFile file(WEFT_SNDFILE(sf_open_fd)(output.descriptor(), SFM_WRITE, &info, SF_FALSE),
                 WEFT_SNDFILE(sf_close));
  if (file) WEFT_SNDFILE(sf_command)(file.get(), SFC_SET_ADD_PEAK_CHUNK, nullptr, SF_FALSE);
  const bool written = file && WEFT_SNDFILE(sf_write_raw)(file.get(), frames.bytes(), frames.byte_size()) ==
                                   frames.byte_size();
  if (!written || WEFT_SNDFILE(sf_close)(file.release()) != 0) {
    fail(ErrorCode::kIo, "cannot write ", quote(path), ": ", WEFT_SNDFILE(sf_strerror)(file.get()));
  }
  output.commit();
}

}  // namespace weft
