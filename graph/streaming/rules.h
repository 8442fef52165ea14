// How each kind of node streams. A rule gives the streams of the node's first outputs; any other output needs
// the whole signal.
#pragma once

#include <vector>

#include "graph/streaming/conversion.h"

namespace weft::streaming {

using Streams = std::vector<Stream>;

/// By the op's own rule if it has one, and else by its traits.
Streams stream_node(const StreamedNode& n);

/// For a node that treats each step alike. `output_axis` says where an axis of an input goes, if it does so
/// there.
Streams stream_stepwise(const StreamedNode& n, FunctionRef<int(int input, int axis)> output_axis);
Streams stream_by_traits(const StreamedNode& n);

// layout_rules.cpp
Streams stream_reshape(const StreamedNode& n);
Streams stream_broadcast(const StreamedNode& n);
Streams stream_slice(const StreamedNode& n);
Streams stream_pad(const StreamedNode& n);
Streams stream_concat(const StreamedNode& n);
Streams stream_resize(const StreamedNode& n);

// window_rules.cpp
Streams stream_conv_or_pool(const StreamedNode& n);
Streams stream_conv_transpose(const StreamedNode& n);
Streams stream_istft(const StreamedNode& n);
Streams stream_fft_convolve(const StreamedNode& n);
Streams stream_resample(const StreamedNode& n);

// recursion_rules.cpp
Streams stream_recurrent(const StreamedNode& n);
Streams stream_iir(const StreamedNode& n);
Streams stream_scan(const StreamedNode& n);

/// The signal with so many steps of padding in front, in a mode of `pad` that takes them from the signal.
Stream padded_from_itself(ChunkBuilder& b, const Stream& x, int64_t count, std::string_view mode);

}  // namespace weft::streaming
