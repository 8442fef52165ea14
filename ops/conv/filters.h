// Convolution weights: their shape, the ways of convolving with them, and the packing that each way needs.
#pragma once

#include <string_view>

#include "ops/conv/window.h"

namespace weft {

enum class ConvMethod : uint8_t {
  kDirect,        ///< One GEMM per group, reading the patches where they lie.
  kMergedGroups,  ///< The same, with narrow groups joined into block-diagonal ones that fill a vector.
  kDepthwise,     ///< Vectors across the channels, for groups that are no wider than a vector.
  kWinograd2,     ///< F(2×2, 3×3)
  kWinograd4,     ///< F(4×4, 3×3)
  kPlanar,        ///< Vectors along space, for output channels that would leave much of a vector idle.
};

std::string_view method_name(ConvMethod method);
ConvMethod parse_method(std::string_view name);

/// The output channels that Winograd's method takes at a time. Their weights lie together.
constexpr int64_t kWinogradChunk = 64;

/// Its transforms magnify what they are given, and would overflow on values much larger than this.
constexpr float kLargestWinogradValue = 0x1p100F;

struct Filters {
  /// `weights` is the shape [outputs, inputs per group, kernel...].
  Filters(std::span<const int64_t> weights, int64_t group_count,
          ConvMethod conv_method = ConvMethod::kDirect);

  int64_t inputs() const { return groups * group_inputs; }
  int64_t outputs() const { return groups * group_outputs; }
  int64_t taps() const { return element_count(kernel); }
  /// Whether `candidate` can compute a convolution that has these filters and attributes.
  bool allow(ConvMethod candidate, const Attributes& attrs) const;
  /// How many groups one GEMM covers.
  int64_t merged_groups() const;
  bool winograd() const { return method == ConvMethod::kWinograd2 || method == ConvMethod::kWinograd4; }
  /// The side of a tile of outputs, for the two Winograd methods.
  int winograd_size() const { return method == ConvMethod::kWinograd2 ? 2 : 4; }

  int64_t packed_floats() const;
  /// Rearranges dense weights for the method. Uses the context's threads and scratch.
  void pack(KernelContext& c, const float* weights, float* packed) const;
  /// Rearranges weights that were packed for merged groups, for the direct method.
  void unmerge(const float* packed, float* direct) const;

  int64_t groups;
  int64_t group_inputs;
  int64_t group_outputs;
  Shape kernel;
  ConvMethod method;
};

/// The fastest method for a convolution with these attributes, whose output's spatial sizes may not be known
/// yet. Winograd's must promise to be `least_gain` times as quick as the direct one.
ConvMethod choose_method(const Filters& filters, const Attributes& attrs, const Dims& output,
                         double least_gain = 1);

/// Checks the input and the weights against each other and the attributes, and gives the output.
ImageDims convolved_dims(const Attributes& attrs, const ImageDims& x, const Dims& weights);

/// Checks an optional input that has one value per channel.
void check_per_channel(const ShapeContext& c, int input, Dim channels);

/// The number of elements, as the unit of a count of operations.
double count_of(const Dims& dims);

/// Whether a list attribute is absent, or holds nothing but `value`.
bool all_equal(const Attributes& attrs, std::string_view name, int64_t value);

}  // namespace weft
