#include "os/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include "base/text.h"
#include "os/paths.h"

namespace weft {

SharedLibrary::SharedLibrary(const char* file, Linking linking)
    : handle_(linking == Linking::kPrivate ? dlmopen(LM_ID_NEWLM, file, RTLD_NOW | RTLD_LOCAL)
                                           : dlopen(file, RTLD_NOW | RTLD_LOCAL)) {}

SharedLibrary::~SharedLibrary() {
  if (handle_ != nullptr && !kept_) dlclose(handle_);
}

void* SharedLibrary::address_of(const char* name) const {
  return handle_ != nullptr ? dlsym(handle_, name) : nullptr;
}

std::string SharedLibrary::last_failure() {
  const char* text = dlerror();  // NOLINT(concurrency-mt-unsafe): it is per thread
  return printable(text != nullptr ? text : "");
}

std::string own_binary() {
  static constexpr char kAnyByte = 0;
  Dl_info info{};
  link_map* object = nullptr;
  const bool in_library =
      dladdr1(&kAnyByte, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) != 0 &&
      object->l_name[0] != '\0';
  return real_path(in_library ? object->l_name : "/proc/self/exe");
}

}  // namespace weft
