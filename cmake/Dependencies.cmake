# Every dependency comes from the system; tools/setup installs them on Debian.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

find_path(WEFT_HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
find_path(WEFT_PROTOZERO_INCLUDE_DIR protozero/varint.hpp REQUIRED)

find_path(WEFT_RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
pkg_check_modules(WEFT_OPENBLAS REQUIRED openblas)  # Its headers only: the library is loaded on first need.
if(WEFT_FFTW)
  pkg_check_modules(WEFT_FFTW3 REQUIRED IMPORTED_TARGET GLOBAL fftw3 fftw3f)
endif()

# These three are used as headers alone.
find_path(WEFT_FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
find_path(WEFT_JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)
find_path(WEFT_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_program(WEFT_FLATC flatc REQUIRED)

# The libraries that are loaded on first need. A wheel has its own: see python/Wheel.cmake.
if(SKBUILD)
  set(WEFT_OPENBLAS_FILE libweft_openblas.so)
  set(WEFT_SNDFILE_FILE libweft_sndfile.so)
else()
  set(WEFT_OPENBLAS_FILE libopenblas.so.0)
  set(WEFT_SNDFILE_FILE libsndfile.so.1)
endif()
