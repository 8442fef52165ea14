// The C API with RAII and exceptions, in C++17. weft.h states each call's contract.
#ifndef WEFT_WEFT_HPP
#define WEFT_WEFT_HPP

#include <complex>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "weft.h"

// The inline namespace keeps these names apart from the library's own, which matters when it is linked
// statically.
namespace weft {
inline namespace api1 {

class Error : public std::runtime_error {
 public:
  Error(weft_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  weft_status status() const { return status_; }

 private:
  weft_status status_;
};

inline void check(weft_status status) {
  if (status != WEFT_OK) throw Error(status, weft_last_error());
}

template <class Element>
constexpr weft_dtype dtype_of() {
  using T = std::remove_cv_t<Element>;
  constexpr int kLog2Size = sizeof(T) == 8 ? 3 : static_cast<int>(sizeof(T) / 2);
  if constexpr (std::is_same_v<T, bool>) {
    return WEFT_BOOL;
  } else if constexpr (std::is_integral_v<T>) {
    return (std::is_signed_v<T> ? WEFT_INT8 : WEFT_UINT8) + kLog2Size;
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return sizeof(T) == 4 ? WEFT_FLOAT32 : WEFT_FLOAT64;
  } else {
    static_assert(std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>,
                  "no such dtype");
    return sizeof(T) == 8 ? WEFT_COMPLEX64 : WEFT_COMPLEX128;
  }
}

/// An output, valid for as long as weft_context_output says.
struct Output : weft_tensor {
  int64_t size() const {
    int64_t count = 1;
    for (int axis = 0; axis < rank; ++axis) count *= shape[axis];
    return count;
  }

  template <class T>
  const T* as() const {
    if (dtype == dtype_of<T>()) return static_cast<const T*>(data);
    throw Error(WEFT_ERROR_ARGUMENT, std::string("the output is ") + weft_dtype_name(dtype) + ", not " +
                                         weft_dtype_name(dtype_of<T>()));
  }
};

namespace detail {

template <class Object, void (*Free)(Object*)>
class Handle {
 public:
  /// For the calls of the C API that have no wrapper.
  Object* get() const { return object_.get(); }

 protected:
  template <class Create, class... Arguments>
  void create(Create function, Arguments... arguments) {
    Object* object = nullptr;
    check(function(arguments..., &object));
    object_.reset(object);
  }

 private:
  struct Deleter {
    void operator()(Object* object) const { Free(object); }
  };
  std::unique_ptr<Object, Deleter> object_;
};

template <class T>
weft_tensor dense_tensor(const T* data, const std::vector<int64_t>& shape) {
  return {const_cast<T*>(data),
          dtype_of<T>(),
          static_cast<int32_t>(shape.size()),
          shape.data(),
          nullptr,
          WEFT_DEVICE_CPU,
          0};
}

}  // namespace detail

struct LoadOptions : weft_load_options {
  LoadOptions() : weft_load_options() { struct_size = sizeof(weft_load_options); }
};

class Graph : public detail::Handle<weft_graph, weft_graph_free> {
 public:
  Graph() { create(weft_graph_create); }

  void add_input(const char* name, weft_dtype dtype, const std::vector<int64_t>& shape,
                 std::vector<const char*> dim_names = {}) {
    dim_names.resize(shape.size());
    check(weft_graph_add_input(get(), name, dtype, static_cast<int32_t>(shape.size()), shape.data(),
                               dim_names.data()));
  }
  template <class T>
  void add_constant(const char* name, const T* data, const std::vector<int64_t>& shape) {
    const weft_tensor tensor = detail::dense_tensor(data, shape);
    check(weft_graph_add_constant(get(), name, &tensor));
  }
  void add_node(const char* op, const std::vector<const char*>& inputs,
                const std::vector<const char*>& outputs, const char* attrs = nullptr) {
    check(
        weft_graph_add_node(get(), op, inputs.data(), inputs.size(), outputs.data(), outputs.size(), attrs));
  }
  void add_output(const char* name) { check(weft_graph_add_output(get(), name)); }
  void save(const std::string& path) const { check(weft_graph_save(get(), path.c_str())); }
};

class Model : public detail::Handle<weft_model, weft_model_free> {
 public:
  explicit Model(const std::string& path, const LoadOptions& options = {}) {
    create(weft_model_load, path.c_str(), &options);
  }
  Model(const void* data, size_t size, const LoadOptions& options = {}) {
    create(weft_model_load_memory, data, size, &options);
  }
  explicit Model(const Graph& graph, const LoadOptions& options = {}) {
    create(weft_model_create, graph.get(), &options);
  }

  std::vector<const weft_value_info*> inputs() const { return list(weft_model_input); }
  std::vector<const weft_value_info*> outputs() const { return list(weft_model_output); }
  /// Null if there is no such key.
  const char* metadata(const char* key) const { return weft_model_metadata(get(), key); }

 private:
  std::vector<const weft_value_info*> list(const weft_value_info* (*item)(const weft_model*, size_t)) const {
    std::vector<const weft_value_info*> items;
    while (const weft_value_info* info = item(get(), items.size())) items.push_back(info);
    return items;
  }
};

class Context : public detail::Handle<weft_context, weft_context_free> {
 public:
  explicit Context(const Model& model) { create(weft_context_create, model.get()); }

  void bind_input(const char* name, const weft_tensor& tensor) {
    check(weft_context_bind_input(get(), name, &tensor));
  }
  void bind_output(const char* name, const weft_tensor& tensor) {
    check(weft_context_bind_output(get(), name, &tensor));
  }
  template <class T>
  void bind_input(const char* name, const T* data, const std::vector<int64_t>& shape) {
    bind_input(name, detail::dense_tensor(data, shape));
  }
  template <class T>
  void bind_output(const char* name, T* data, const std::vector<int64_t>& shape) {
    bind_output(name, detail::dense_tensor(data, shape));
  }

  void place_output(const char* name, int32_t device_type) {
    check(weft_context_place_output(get(), name, device_type));
  }

  void run() { check(weft_context_run(get())); }
  void run_async(void* cuda_stream = nullptr) { check(weft_context_run_async(get(), cuda_stream)); }
  void wait() { check(weft_context_wait(get())); }
  void cancel() { check(weft_context_cancel(get())); }
  void set_timeout(double seconds) { check(weft_context_set_timeout(get(), seconds)); }

  Output output(const char* name) {
    Output output{};
    check(weft_context_output(get(), name, &output));
    return output;
  }

  void link_state(const char* output, const char* input) {
    check(weft_context_link_state(get(), output, input));
  }
  void reset_state() { check(weft_context_reset_state(get())); }
  std::string save_state() {
    const void* data = nullptr;
    size_t size = 0;
    check(weft_context_save_state(get(), &data, &size));
    return {static_cast<const char*>(data), size};
  }
  void restore_state(const std::string& saved) {
    check(weft_context_restore_state(get(), saved.data(), saved.size()));
  }
  void prepare() { check(weft_context_prepare(get())); }
  void set_seed(uint64_t seed) { check(weft_context_set_seed(get(), seed)); }

  void set_memory_cap(int64_t bytes) { check(weft_context_set_memory_cap(get(), bytes)); }
  int64_t memory_in_use() {
    int64_t bytes = 0;
    check(weft_context_memory(get(), &bytes, nullptr));
    return bytes;
  }
  void trim() { check(weft_context_trim(get())); }
};

inline void load_plugin(const std::string& path) { check(weft_plugin_load(path.c_str())); }

}  // namespace api1
}  // namespace weft

#endif
