#include "ops/blas/openblas.h"

#include <cblas.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "ops/core/tensor/type_lists.h"
#include "os/fork.h"
#include "os/memory.h"
#include "os/processors.h"
#include "os/shared_library.h"

namespace weft {
namespace {

constexpr const char* kLibraryName = WEFT_OPENBLAS_FILE;
/// OpenBLAS maps this much for each call in progress, keeps it, and retries for ever if it cannot have it.
constexpr int64_t kWorkAreaBytes = int64_t{129} << 20;

// The copy is private, because the number of threads is a setting of the whole library, and the host program
// may use that too, now or later.
//
// As it loads, OpenBLAS starts a spinning thread for each further CPU that the loading thread may run on.
// Narrowing that set for a moment stops it, where setting OPENBLAS_NUM_THREADS would race with other threads.
std::unique_ptr<SharedLibrary> load_without_threads() {
  std::unique_ptr<SharedLibrary> library;
  on_one_processor(
      [&] { library = std::make_unique<SharedLibrary>(kLibraryName, SharedLibrary::Linking::kPrivate); });
  if (!*library)
    fail(ErrorCode::kUnsupported, "float64 and complex GEMMs need OpenBLAS: ", SharedLibrary::last_failure());
  library->keep();
  return library;
}

// From a description such as "OpenBLAS 0.3.21 DYNAMIC_ARCH Haswell MAX_THREADS=64".
int threads_built_for(std::string_view config) {
  constexpr std::string_view kKey = "MAX_THREADS=";
  const size_t at = config.find(kKey);
  int threads = 1;
  if (at != std::string_view::npos) {
    std::from_chars(config.data() + at + kKey.size(), config.data() + config.size(), threads);
  }
  return std::max(threads, 1);
}

blasint to_blasint(int64_t size) {
  require(size <= INT_MAX, ErrorCode::kLimit, "a matrix has a side of ", size, "; OpenBLAS takes at most ",
          INT_MAX);
  return static_cast<blasint>(size);
}

CBLAS_TRANSPOSE to_cblas(Transposition op) {
  if (op == Transposition::kNone) return CblasNoTrans;
  return op == Transposition::kPlain ? CblasTrans : CblasConjTrans;
}

/// alpha or beta as CBLAS takes it: a real by value, a complex number by address.
template <class T>
class Coefficient {
 public:
  explicit Coefficient(Complex128 value)
      : value_(static_cast<RealOf<T>>(value.re), static_cast<RealOf<T>>(value.im)) {}

  auto get() const {
    if constexpr (kIsComplex<T>) {
      return &value_;
    } else {
      return value_.re;
    }
  }

 private:
  Complex<RealOf<T>> value_;
};

template <class T, class Gemm, class Gemv>
void call(Gemm* gemm, Gemv* gemv, const GemmArguments& g) {
  const Coefficient<T> alpha(g.alpha);
  const Coefficient<T> beta(g.beta);
  const auto in = [](const std::byte* data) { return reinterpret_cast<const T*>(data); };
  if (const auto v = as_gemv(g)) {
    gemv(CblasColMajor, to_cblas(v->a.op), to_blasint(v->rows), to_blasint(v->columns), alpha.get(),
         in(v->a.data), to_blasint(v->a.leading), in(v->x), to_blasint(v->x_increment), beta.get(),
         reinterpret_cast<T*>(v->y), 1);
    return;
  }
  gemm(CblasColMajor, to_cblas(g.a.op), to_cblas(g.b.op), to_blasint(g.m), to_blasint(g.n), to_blasint(g.k),
       alpha.get(), in(g.a.data), to_blasint(g.a.leading), in(g.b.data), to_blasint(g.b.leading), beta.get(),
       reinterpret_cast<T*>(g.c), to_blasint(g.c_leading));
}

#define WEFT_OPENBLAS_FUNCTION(name) \
  decltype(&::name) name##_ = reinterpret_cast<decltype(&::name)>(find(#name))

class OpenBlas {
 public:
  OpenBlas() {
    openblas_set_num_threads_(1);
    const bool capped = address_space_is_capped();
    if (capped) claim_work_area();
    // Three builds share the library's name, and only the pthread one is safe for concurrent calls. Its table
    // of work areas is sized for a number of threads; past that it prints warnings, and in the end gives up.
    const bool concurrent = !capped && openblas_get_parallel_() == OPENBLAS_THREAD;
    turns_ = std::vector<std::mutex>(concurrent ? threads_built_for(openblas_get_config_()) : 1);
  }

  void run(const GemmArguments& gemm) {
    const DelayFork delay;  // OpenBLAS has locks too.
    const std::unique_lock turn = take_turn();
    if (turns_.size() == 1) openblas_set_num_threads_(1);  // The OpenMP build keeps this setting per thread.
    switch (gemm.dtype) {
      case DType::kFloat64: call<double>(cblas_dgemm_, cblas_dgemv_, gemm); break;
      case DType::kComplex64: call<Complex64>(cblas_cgemm_, cblas_cgemv_, gemm); break;
      case DType::kComplex128: call<Complex128>(cblas_zgemm_, cblas_zgemv_, gemm); break;
      default: fail_for_missing_kernel(gemm.dtype, kComplexTypes | TypeSet{DType::kFloat64});
    }
  }

 private:
  void* find(const char* name) const {
    void* function = library_->find(name);
    require(function != nullptr, ErrorCode::kUnsupported, kLibraryName, " lacks the function ", name);
    return function;
  }

  // Each CPU starts its search at a lock of its own, so the first try seldom fails.
  std::unique_lock<std::mutex> take_turn() {
    const size_t first = current_processor();
    for (size_t i = 0; i < turns_.size(); ++i) {
      std::unique_lock turn(turns_[(first + i) % turns_.size()], std::try_to_lock);
      if (turn.owns_lock()) return turn;
    }
    return std::unique_lock(turns_[first % turns_.size()]);
  }

  // Makes OpenBLAS take one work area now, while it can, and never need a second.
  void claim_work_area() {
    require(has_address_space(kWorkAreaBytes), ErrorCode::kOutOfMemory, "OpenBLAS needs ",
            kWorkAreaBytes >> 20, " MiB of address space, which this process's limit does not leave");
    const Complex128 one = 1;
    Complex128 result = 0;
    cblas_zgemm_(CblasColMajor, CblasNoTrans, CblasNoTrans, 1, 1, 1, &one, &one, 1, &one, 1, &one, &result,
                 1);
  }

  std::unique_ptr<SharedLibrary> library_ = load_without_threads();
  WEFT_OPENBLAS_FUNCTION(openblas_get_config);
  WEFT_OPENBLAS_FUNCTION(openblas_get_parallel);
  WEFT_OPENBLAS_FUNCTION(openblas_set_num_threads);
  WEFT_OPENBLAS_FUNCTION(cblas_dgemm);
  WEFT_OPENBLAS_FUNCTION(cblas_cgemm);
  WEFT_OPENBLAS_FUNCTION(cblas_zgemm);
  WEFT_OPENBLAS_FUNCTION(cblas_dgemv);
  WEFT_OPENBLAS_FUNCTION(cblas_cgemv);
  WEFT_OPENBLAS_FUNCTION(cblas_zgemv);
  std::vector<std::mutex> turns_;  // One for each call that may be in progress.
};

}  // namespace

void call_openblas(const GemmArguments& gemm) {
  made_once([] { return OpenBlas(); }).run(gemm);
}

}  // namespace weft
