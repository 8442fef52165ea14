"""ONNX Runtime's own operators, against ONNX Runtime; and against their formulas where it is no reference."""

import itertools

import ml_dtypes
import numpy as np
import pytest
import weft

onnx = pytest.importorskip("onnx")
ort = pytest.importorskip("onnxruntime")

f32, i32, i64, u8, i8 = np.float32, np.int32, np.int64, np.uint8, np.int8
rng = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _seeded():
    rng.bit_generator.state = np.random.default_rng(0).bit_generator.state


class Given:
    """An input of the graph. All other operands are initializers."""

    def __init__(self, array):
        self.array = np.asarray(array)


def floats(*shape, scale=1.0):
    return (scale * rng.standard_normal(shape)).astype(f32)


def scales(*shape):
    return rng.uniform(0.01, 0.03, shape).astype(f32)


def codes(dtype, *shape):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)


def weights(dtype, *shape):
    """Of 7 bits, on which ONNX Runtime's sums do not saturate without VNNI."""
    return (rng.integers(-64, 64, shape) + (128 if dtype == u8 else 0)).astype(dtype)


def model_of(nodes, operands, outputs):
    """The file, and its inputs. Only their ranks are declared."""
    feeds = {name: x.array for name, x in operands.items() if isinstance(x, Given)}
    inputs = [
        onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim)
        for name, x in feeds.items()
    ]
    constants = [onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in operands.items() if name not in feeds]
    # ONNX Runtime cannot infer the type of the scores, which are the only fourth output that needs it.
    results = [
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
        if name == "y3"
        else onnx.helper.make_empty_tensor_value_info(name)
        for name in outputs
    ]
    graph = onnx.helper.make_graph(nodes, "test", inputs, results, constants)
    opsets = [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid("com.microsoft", 1)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString(), feeds


def one_node(op, operands, outputs=(0,), domain="com.microsoft", **attrs):
    names = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
    results = [f"y{i}" if i in outputs else "" for i in range(max(outputs) + 1)]
    node = onnx.helper.make_node(op, names, results, "the_node", domain=domain, **attrs)
    present = {name: x for name, x in zip(names, operands, strict=True) if name}
    return model_of([node], present, [name for name in results if name])


def peer(model, feeds):
    options = ort.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    return ort.InferenceSession(model, options).run(None, feeds)


def agree(model, feeds, tolerance=1e-5, expected=None):
    """Bytes may differ by one step. Floats are measured against the largest."""
    if expected is None:
        expected = peer(model, feeds)
    for optimize in (True, False):
        actual = list(weft.load(model, threads=2, optimize=optimize).context().run(feeds).values())
        for got, want in zip(actual, expected, strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            peak = np.abs(want[np.isfinite(want)].astype(float)).max(initial=0)
            allowed = 1 if want.dtype in (u8, i8) else tolerance * peak
            np.testing.assert_allclose(got.astype(float), want.astype(float), rtol=0, atol=allowed)


def check(op, operands, outputs=(0,), tolerance=1e-5, expected=None, **attrs):
    agree(*one_node(op, operands, outputs, **attrs), tolerance, expected)


def refused(op, operands, *fragments, outputs=(0,), **attrs):
    model, feeds = one_node(op, operands, outputs, **attrs)
    with pytest.raises(weft.Error) as error:
        weft.load(model).context().run(feeds)
    for fragment in ("the_node", *fragments):
        assert fragment in str(error.value)


def packed(values, bits):
    per_byte = 8 // bits
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % per_byte)])
    grouped = padded.reshape(*values.shape[:-1], -1, per_byte).astype(int)
    return (grouped << (bits * np.arange(per_byte))).sum(-1).astype(u8)


class BlockWeights:
    def __init__(self, bits, block=32, k=200, n=70):
        blocks = -(-k // block)
        self.codes = rng.integers(0, 2**bits, (n, blocks, block))
        self.zero_points = rng.integers(0, 2**bits, (n, blocks))
        self.scales = floats(n, blocks, scale=0.1)
        self.packed = packed(self.codes, bits)
        self.attrs = {"K": k, "N": n, "bits": bits, "block_size": block}


@pytest.mark.parametrize(("bits", "block", "rows"), list(itertools.product((2, 4, 8), (16, 32, 256), (1, 3, 40))))
def test_matmul_n_bits(bits, block, rows):
    w = BlockWeights(bits, block)
    a = Given(floats(1, rows, 200))
    check("MatMulNBits", [a, w.packed, w.scales], **w.attrs)
    check(
        "MatMulNBits", [a, w.packed, w.scales.ravel(), packed(w.zero_points, bits).ravel(), None, floats(70)], **w.attrs
    )
    check(
        "MatMulNBits",
        [a, w.packed, w.scales, packed(w.zero_points, bits)],
        tolerance=0.015,
        accuracy_level=4,
        **w.attrs,
    )


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_matmul_n_bits_by_its_formula(bits):
    w = BlockWeights(bits)
    a = floats(3, 200)
    fractions = (w.zero_points + 0.25).astype(f32)
    shuffled = rng.permutation(np.arange(200) // 32).astype(i32)
    for given, zero_points in (
        (None, np.full_like(fractions, 2 ** (bits - 1))),
        (fractions, fractions),
        (packed(w.zero_points, bits), w.zero_points),
    ):
        for g_idx, block_of in ((None, np.arange(200) // 32), (shuffled, shuffled)):
            matrix = (w.codes.reshape(70, -1)[:, :200] - zero_points[:, block_of]) * w.scales[:, block_of]
            for b in (w.packed, Given(w.packed)):
                check(
                    "MatMulNBits",
                    [Given(a), b, w.scales, given, g_idx],
                    expected=[(a @ matrix.T).astype(f32)],
                    **w.attrs,
                )


def test_matmul_n_bits_in_half_precision_and_without_weights():
    w = BlockWeights(4)
    a = floats(2, 200)
    check(
        "MatMulNBits", [Given(a.astype(np.float16)), w.packed, w.scales.astype(np.float16)], tolerance=2e-3, **w.attrs
    )
    bias = floats(70)
    check(
        "MatMulNBits",
        [Given(a), w.packed[:0], w.scales[:0], None, None, bias],
        expected=[np.tile(bias, (2, 1))],
        **w.attrs,
    )


def test_blocks_of_the_wrong_shape_name_the_node():
    w = BlockWeights(4)
    a = Given(floats(2, 200))
    refused("MatMulNBits", [a, w.packed[:, 1:], w.scales], "'B'", **w.attrs)
    refused("MatMulNBits", [a, w.packed, w.scales[:, 1:]], "'scales'", "[70, 7]", **w.attrs)
    refused("MatMulNBits", [a, w.packed, w.scales.T], "'scales'", **w.attrs)
    refused("MatMulNBits", [a, w.packed, w.scales, w.zero_points.astype(u8)], "'zero_points'", "[70, 4]", **w.attrs)
    refused("MatMulNBits", [a, w.packed, Given(w.scales[1:])], **w.attrs)
    refused("MatMulNBits", [a, w.packed, w.scales, None, np.full(200, 7, i32)], "out of range", **w.attrs)
    refused("GatherBlockQuantized", [codes(u8, 5, 16), Given(i64([1])), scales(5, 3)], "'scale'", block_size=16)
    refused("QLinearSigmoid", [Given(codes(u8, 2, 3)), scales(3), None, scales()], "one element")


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_gather_block_quantized_from_bytes(bits):
    w = BlockWeights(bits, 16, 48, 9)
    data = w.packed.reshape(9, -1)
    for zero_points in (None, packed(w.zero_points, bits)):
        check(
            "GatherBlockQuantized",
            [data, Given(i64([[0, 8], [-1, 3]])), w.scales, zero_points],
            bits=bits,
            block_size=16,
        )
    row = ((w.codes[2] - 2 ** (bits - 1)) * w.scales[2][:, None]).ravel()
    expected = np.stack([0 * row, row, 0 * row]).astype(f32)
    check(
        "GatherBlockQuantized", [data, Given(i32([9, 2, -10])), w.scales], expected=[expected], bits=bits, block_size=16
    )


@pytest.mark.parametrize(
    ("dtype", "gathered", "quantized"), list(itertools.product((ml_dtypes.int4, ml_dtypes.uint4), (0, 1), (0, -1)))
)
def test_gather_block_quantized_from_nibbles(dtype, gathered, quantized):
    data = rng.integers(0, 16, (35, 19)).astype(dtype)
    shape = (3, 19) if quantized == 0 else (35, 2)
    for zero_points in (None, rng.integers(0, 16, shape).astype(dtype)):
        check(
            "GatherBlockQuantized",
            [data, Given(i64([4, -2, 17])), scales(*shape), zero_points],
            gather_axis=gathered,
            quantize_axis=quantized,
            block_size=16,
        )


def test_gather_block_quantized_from_float8():
    data = floats(5, 32).astype(ml_dtypes.float8_e4m3fn)
    factors = scales(5, 1)
    expected = (data.astype(f32) * factors)[[3, 0]]
    check("GatherBlockQuantized", [data, Given(i64([3, 0])), factors], expected=[expected], block_size=0)


@pytest.mark.parametrize("quant_type", [0, 1])
def test_matmul_bnb4(quant_type):
    check(
        "MatMulBnb4",
        [Given(floats(2, 3, 37)), codes(u8, 93), scales(12)],
        K=37,
        N=5,
        block_size=16,
        quant_type=quant_type,
    )


def angles(positions, pairs):
    turns = floats(positions, pairs)
    return [np.cos(turns), np.sin(turns)]


def group_query(ends, tokens, capacity, packed_qkv=False):
    """Four heads of 32, which share two."""
    batch = len(ends)
    q, k, v = (floats(batch, tokens, heads * 32) for heads in (4, 2, 2))
    new = [Given(np.concatenate([q, k, v], -1)), None, None] if packed_qkv else [Given(q), Given(k), Given(v)]
    past = [None if capacity is None else Given(floats(batch, 2, capacity, 32)) for _ in range(2)]
    return [*new, *past, Given(i32(ends) - 1), Given(i32(max(ends)))]


STEPS = {
    "prompt": ([6], 6, 0),
    "no-past": ([6], 6, None),
    "padded-prompt": ([6, 4], 6, 9),
    "token": ([8], 1, 7),
    "ragged-token": ([8, 5], 1, 12),
    "chunk": ([8], 3, 5),
}


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(
    "attrs",
    [
        {},
        {"scale": 0.3},
        {"softcap": 1.5},
        {"local_window_size": 3},
        {"smooth_softmax": 1},
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1},
    ],
    ids=str,
)
def test_group_query_attention(step, attrs):
    for packed_qkv, pairs in ((False, 16), (True, 8)):
        operands = group_query(*STEPS[step], packed_qkv) + (angles(12, pairs) if "do_rotary" in attrs else [])
        check("GroupQueryAttention", operands, (0, 1, 2), num_heads=4, kv_num_heads=2, **attrs)


@pytest.mark.parametrize("step", ["prompt", "token", "chunk", "ragged-token"])
def test_group_query_attention_with_every_input(step):
    ends, tokens, _ = STEPS[step]
    ids = Given(rng.integers(0, 6, (len(ends), tokens)))
    for bias in (floats(1, 4, tokens, max(ends)), floats(len(ends), 1, tokens, max(ends))):
        for sink in (None, floats(4)):
            operands = [*group_query(*STEPS[step]), *angles(12, 16), ids, Given(bias), sink]
            check("GroupQueryAttention", operands, (0, 1, 2), num_heads=4, kv_num_heads=2, do_rotary=1)


@pytest.mark.parametrize(("ends", "capacity"), [([5], 0), ([5, 3], 0), ([5, 3], 300)])
def test_group_query_attention_decodes_in_place(ends, capacity):
    """From a prompt on, perhaps padded, and perhaps in a cache that has its full size from the start."""
    attrs = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
    model, feeds = one_node("GroupQueryAttention", group_query(ends, 5, capacity) + angles(300, 16), (0, 1, 2), **attrs)
    context, session, places = weft.load(model, threads=2).context(), ort.InferenceSession(model), []
    context.link_state("y1", "x3")
    context.link_state("y2", "x4")
    past = {}
    for step in range(1, 280):
        y, *present = session.run(None, feeds | past)
        outputs = context.run(feeds)
        np.testing.assert_allclose(outputs["y0"][0], y[0], atol=1e-4)
        np.testing.assert_allclose(outputs["y0"][:, :3], y[:, :3], atol=1e-4)
        places.append(outputs["y1"].ctypes.data)
        past = dict(zip(("x3", "x4"), present, strict=True))
        operands = group_query([end + step for end in ends], 1, None)
        feeds = {f"x{i}": x.array for i, x in enumerate(operands) if x is not None}
    np.testing.assert_allclose(outputs["y2"][0], present[1][0], atol=1e-5)
    if not isinstance(outputs["y1"], weft.DeviceArray):
        assert sum(a != b for a, b in itertools.pairwise(places)) <= (0 if capacity else 5)


def test_group_query_attention_checks_its_lengths():
    heads = {"num_heads": 4, "kv_num_heads": 2, "outputs": (0, 1, 2)}
    refused("GroupQueryAttention", group_query([8], 1, 3), "the past holds 3", **heads)
    refused("GroupQueryAttention", group_query([8], 1, 7) + angles(7, 16), "out of range", do_rotary=1, **heads)
    refused("GroupQueryAttention", group_query([8], 1, 7) + angles(9, 17), "17", do_rotary=1, **heads)


def masks(keys):
    """For a batch of 2 and 5 queries."""
    return [
        None,
        i32([keys, 2]),
        i32([3, keys, 0, 5, 10, 0, keys, 2 * keys]),
        rng.integers(0, 2, (2, keys)).astype(i32) | i32(np.arange(keys) == 0),
        np.tril(np.ones((2, 5, keys), i32), 1),
    ]


def given(x):
    return None if x is None else Given(x)


@pytest.mark.parametrize(("past", "causal"), list(itertools.product((None, 3), (0, 1))))
def test_multi_head_attention(past, causal):
    keys = 5 + (past or 0)
    for mask in masks(keys):
        caches = [None if past is None else Given(floats(2, 3, past, 8)) for _ in range(2)]
        operands = [
            *(Given(floats(2, 5, 24)) for _ in range(3)),
            floats(72),
            given(mask),
            Given(floats(1, 3, 5, keys)),
            *caches,
        ]
        check("MultiHeadAttention", operands, (0, 1, 2), num_heads=3, unidirectional=causal)


def test_multi_head_attention_across_sequences():
    q, k, v = Given(floats(2, 5, 24)), Given(floats(2, 7, 24)), Given(floats(2, 7, 12))
    check("MultiHeadAttention", [q, k, v, floats(60)], num_heads=3, scale=0.5)
    check("MultiHeadAttention", [q, k, k], num_heads=3, unidirectional=1)
    check("MultiHeadAttention", [q, k, k, None, Given(i32([3, 7]))], (0, 1, 2, 3), num_heads=3, mask_filter_value=-3.0)
    check("MultiHeadAttention", [q, Given(floats(2, 3, 7, 8)), Given(floats(2, 3, 7, 8)), floats(72)], num_heads=3)


def test_attention_on_a_cache_with_spare_capacity():
    """ONNX Runtime needs bound buffers for this, so it is given the filled part alone."""

    def with_spare(present):
        return np.pad(present, [(0, 0)] * (present.ndim - 2) + [(0, 3), (0, 0)])

    qkv, caches, filled = [Given(floats(4, 1, 24)) for _ in range(3)], floats(2, 4, 3, 9, 8), Given(i32([5]))
    before = [*qkv, None, None, None]
    y, *presents = peer(
        *one_node("MultiHeadAttention", [*before, *map(Given, caches[..., :5, :].copy())], (0, 1, 2), num_heads=3)
    )
    expected = [y, *map(with_spare, presents)]
    check("MultiHeadAttention", [*before, *map(Given, caches), filled], (0, 1, 2), expected=expected, num_heads=3)

    beams = rng.integers(0, 2, (2, 2, 9)).astype(i32)
    rows = (beams + i32([0, 2])[:, None, None]).reshape(1, 4, 1, 9, 1)
    chosen = np.take_along_axis(caches, rows, 1)[..., :5, :].copy()
    expected[0] = peer(*one_node("MultiHeadAttention", [*before, *map(Given, chosen)], (0, 1, 2), num_heads=3))[0]
    check(
        "MultiHeadAttention",
        [*before, *map(Given, caches), filled, Given(beams)],
        (0, 1, 2),
        expected=expected,
        num_heads=3,
    )

    before = [Given(floats(4, 1, 20)), floats(20, 72, scale=0.3), floats(72), None]
    y, present = peer(*one_node("Attention", [*before, Given(caches[..., :5, :].copy())], (0, 1), num_heads=3))
    check(
        "Attention",
        [*before, Given(caches), None, filled],
        (0, 1),
        expected=[y, with_spare(present)],
        num_heads=3,
        past_present_share_buffer=1,
    )


def test_multi_head_attention_with_packed_inputs():
    qkv = floats(2, 5, 3, 3, 8)
    apart = [Given(qkv[:, :, :, i].reshape(2, 5, 24)) for i in range(3)]
    expected = peer(*one_node("MultiHeadAttention", apart, num_heads=3))
    check("MultiHeadAttention", [Given(qkv)], expected=expected, num_heads=3)
    check("MultiHeadAttention", [apart[0], Given(qkv[:, :, :, 1:].copy())], expected=expected, num_heads=3)


@pytest.mark.parametrize(("past", "causal"), list(itertools.product((None, 3), (0, 1))))
def test_attention(past, causal):
    keys = 5 + (past or 0)
    cache, outputs = (None, (0,)) if past is None else (Given(floats(2, 2, 3, past, 8)), (0, 1))
    bias = Given(floats(2, 1, 5, keys)) if past is None else None
    for mask in [*masks(keys), i32([keys, 4, 0, 0]), np.ones((2, 1), i32)]:
        operands = [Given(floats(2, 5, 20)), floats(20, 72, scale=0.3), floats(72), given(mask), cache, bias]
        check("Attention", operands, outputs, num_heads=3, unidirectional=causal)


def test_attention_with_starts_and_unequal_sizes():
    operands = [Given(floats(2, 5, 20)), floats(20, 60, scale=0.3), floats(60), Given(i32([5, 4, 1, 2]))]
    check("Attention", operands, num_heads=3, qkv_hidden_sizes=[24, 24, 12], scale=0.2)


@pytest.mark.parametrize(("dtype", "columns"), list(itertools.product((u8, i8), ((), (72,)))))
def test_quantized_attention(dtype, columns):
    middle = np.full(columns, 128 if dtype == u8 else 0, dtype)
    common = [Given(codes(u8, 2, 5, 20)), weights(dtype, 20, 72), floats(72), Given(scales()), scales(*columns) / 4]
    check("QAttention", [*common, Given(masks(5)[3]), Given(u8(120)), middle], num_heads=3, tolerance=1e-4)
    check(
        "QAttention",
        [*common, None, u8(131), middle, Given(floats(2, 2, 3, 4, 8))],
        (0, 1),
        num_heads=3,
        unidirectional=1,
        tolerance=1e-4,
    )


@pytest.mark.parametrize(("interleaved", "shape"), list(itertools.product((0, 1), ((2, 5, 48), (2, 3, 5, 16)))))
def test_rotary_embedding(interleaved, shape):
    for ids in (rng.integers(0, 9, (2, 5)), i64([3])):
        operands = [Given(floats(*shape)), Given(ids)]
        check("RotaryEmbedding", operands + angles(9, 8), interleaved=interleaved)
        check("RotaryEmbedding", operands + angles(9, 3), interleaved=interleaved, rotary_embedding_dim=6, num_heads=3)
    refused("RotaryEmbedding", [Given(floats(*shape)), Given(i64([-1])), *angles(9, 8)], "negative")


@pytest.mark.parametrize("skip", [(2, 5, 24), (1, 5, 24), (5, 24)])
def test_skip_norms(skip):
    common = [Given(floats(2, 5, 24)), Given(floats(*skip)), floats(24)]
    check("SkipLayerNormalization", common)
    check("SkipLayerNormalization", [*common, floats(24), floats(24)], (0, 3), epsilon=0.1)
    check("SkipSimplifiedLayerNormalization", common)
    check("SkipSimplifiedLayerNormalization", [*common, floats(24)], (0, 3), epsilon=0.1)


def test_the_statistics_of_norms():
    x, skip, ones = floats(2, 5, 24), floats(2, 5, 24), np.ones(24, f32)
    mean, inverse = (x + skip).mean(-1, keepdims=True), 1 / (x + skip).std(-1, keepdims=True)
    check(
        "SkipLayerNormalization",
        [Given(x), Given(skip), ones],
        (0, 1, 2),
        expected=[(x + skip - mean) * inverse, mean, inverse],
    )
    check("SimplifiedLayerNormalization", [Given(x), floats(24)], (0, 1), domain="")


def test_embed_layer_normalization():
    ids, segments, mask = (Given(rng.integers(0, top, (2, 5)).astype(i32)) for top in (11, 2, 2))
    words, positions, kinds, gamma, beta = floats(11, 24), floats(9, 24), floats(2, 24), floats(24), floats(24)
    check("EmbedLayerNormalization", [ids, None, words, positions, None, gamma, beta], (0, 1))
    for rows in (1, 2):
        places = Given(rng.integers(0, 9, (rows, 5)).astype(i32))
        check("EmbedLayerNormalization", [ids, segments, words, positions, kinds, gamma, beta, mask, places], (0, 1, 2))
    refused(
        "EmbedLayerNormalization",
        [Given(i32([[-1]])), None, words, positions, None, gamma, beta],
        "token id is negative",
    )
    tables = [codes(u8, *x.shape) for x in (words, positions, kinds, gamma, beta)]
    check("QEmbedLayerNormalization", [ids, segments, *tables, mask, *scales(5), *codes(u8, 5)], (0, 1))


def test_activations():
    x = Given(floats(3, 37, scale=2))
    for op, bias in (
        ("Gelu", []),
        ("BiasGelu", [floats(37)]),
        ("FastGelu", []),
        ("FastGelu", [floats(37)]),
        ("QuickGelu", []),
    ):
        check(op, [x, *bias])
    check("QuickGelu", [x], alpha=1.0)


@pytest.mark.parametrize("flags", list(itertools.product((0, 1), repeat=4)))
def test_fused_matmul(flags):
    attrs = dict(zip(("transA", "transB", "transBatchA", "transBatchB"), flags, strict=True))
    check("FusedMatMul", [Given(floats(3, 3, 3, 3)), Given(floats(3, 3, 3, 3))], alpha=0.5, **attrs)
    check("FusedMatMul", [Given(floats(4)), floats(4, 4)], transA=flags[0], transB=flags[1])


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        ("Relu", []),
        ("Tanh", []),
        ("Sigmoid", []),
        ("HardSwish", []),
        ("LeakyRelu", [0.2]),
        ("Clip", [-0.5, 1.0]),
        ("HardSigmoid", [0.3, 0.4]),
    ],
)
def test_fused_conv(activation, parameters):
    attrs = {"activation": activation, "pads": [1, 1, 1, 1]} | ({"activation_params": parameters} if parameters else {})
    operands = [Given(floats(2, 3, 6, 7)), floats(5, 3, 3, 3, scale=0.3)]
    check("FusedConv", operands, **attrs)
    check("FusedConv", [*operands, floats(5), Given(floats(2, 5, 6, 7))], **attrs)


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        *((name, {}) for name in ("Relu", "Tanh", "Sigmoid", "Softplus", "Softsign")),
        *((name, {"activation_alpha": 0.3}) for name in ("LeakyRelu", "Elu", "ThresholdedRelu")),
        ("HardSigmoid", {"activation_alpha": 0.3, "activation_beta": 0.4}),
        ("Selu", {"activation_alpha": 1.3, "activation_gamma": 0.9}),
    ],
)
def test_fused_gemm(activation, parameters):
    check("FusedGemm", [Given(floats(3, 7)), floats(7, 5)], activation=activation, **parameters)
    check(
        "FusedGemm",
        [Given(floats(7, 3)), floats(5, 7), floats(5)],
        activation=activation,
        alpha=0.5,
        beta=2.0,
        transA=1,
        transB=1,
        **parameters,
    )


@pytest.mark.parametrize(("dtype", "columns"), list(itertools.product((u8, i8), ((), (19,)))))
def test_dynamic_products(dtype, columns):
    b, b_scale = weights(dtype, 37, 19), scales(*columns)
    for point, bias in ((None, None), (weights(dtype, *columns), floats(19))):
        check("DynamicQuantizeMatMul", [Given(floats(2, 3, 37)), b, b_scale, point, bias])
        a = Given(codes(u8, 2, 3, 37))
        check("MatMulIntegerToFloat", [a, b, Given(scales()), b_scale, Given(u8(99)), point, bias])
        # With a scale for each row, ONNX Runtime scales the bias too.
        operands = [a, b, Given(scales(2, 3, 1)), b_scale, Given(u8(99)), point]
        product = peer(*one_node("MatMulIntegerToFloat", operands))[0]
        check("MatMulIntegerToFloat", [*operands, bias], expected=[product if bias is None else product + bias])


@pytest.mark.parametrize(("dtype", "columns"), list(itertools.product((u8, i8), ((), (80,)))))
def test_dynamic_quantize_lstm(dtype, columns):
    for direction, ways in (("forward", 1), ("bidirectional", 2)):
        points = np.full((ways, *columns), 128 if dtype == u8 else 0, dtype)
        first = [Given(floats(6, 3, 11)), weights(dtype, ways, 11, 80), weights(dtype, ways, 20, 80)]
        optional = [
            floats(ways, 160, scale=0.3),
            Given(i32([6, 2, 4])),
            Given(floats(ways, 3, 20, scale=0.3)),
            Given(floats(ways, 3, 20)),
            floats(ways, 60, scale=0.3),
        ]
        last = [scales(ways, *columns) / 4, points, scales(ways, *columns) / 4, points]
        for middle in ([None] * 5, optional):
            # Both round their activations to 8 bits, in their own ways.
            check("DynamicQuantizeLSTM", first + middle + last, (0, 1, 2), 0.03, hidden_size=20, direction=direction)


def quantized(dtype, *shape, zero_point=True):
    return [Given(codes(dtype, *shape)), scales(), weights(dtype) if zero_point else None]


@pytest.mark.parametrize(("dtype", "zero_point"), list(itertools.product((u8, i8), (True, False))))
def test_qlinear_ops(dtype, zero_point):
    a, b = quantized(dtype, 2, 3, 7, 9, zero_point=zero_point), quantized(dtype, 3, 1, 9, zero_point=zero_point)
    y = [2 * scales(), weights(dtype) if zero_point else None]

    def check_as_if_given(op, operands, **attrs):
        """ONNX Runtime's schemas let zero points be omitted, but its type inference does not."""
        complete = [dtype(0) if x is None else x for x in operands]
        check(op, operands, expected=peer(*one_node(op, complete, **attrs)), **attrs)

    check_as_if_given("QLinearAdd", a + b + y)
    check_as_if_given("QLinearMul", a + b + y)
    check_as_if_given("QLinearSigmoid", a + y)
    check_as_if_given("QLinearLeakyRelu", a + y, alpha=0.2)
    for last in (0, 1):
        check_as_if_given(
            "QLinearAveragePool",
            a + y,
            kernel_shape=[2, 3],
            strides=[1, 2],
            pads=[1, 1, 0, 1],
            count_include_pad=last,
            channels_last=last,
        )
    for opset in (11, 13):
        check("QLinearSoftmax", [*a, f32(1 / 256), dtype(np.iinfo(dtype).min)], axis=2, opset=opset)


@pytest.mark.parametrize("dtype", [u8, i8])
def test_qlinear_ops_that_need_zero_points(dtype):
    a, b, y = quantized(dtype, 2, 3, 7, 9), quantized(dtype, 2, 3, 7, 9), [scales(), weights(dtype)]
    check("QLinearConcat", y + a + b + [a[0], *y], axis=1)
    check("QLinearWhere", [Given(floats(7, 1) > 0), *a, *b, *y])
    for last in (0, 1):
        check("QLinearGlobalAveragePool", a + y, channels_last=last)


@pytest.mark.parametrize(("a_type", "b_type"), [(u8, u8), (u8, i8), (i8, i8)])
@pytest.mark.parametrize("columns", [(), (19,)])
def test_qgemm(a_type, b_type, columns):
    points = [scales(*columns), weights(b_type, *columns)]
    check("QGemm", [*quantized(a_type, 3, 37), weights(b_type, 37, 19), *points])
    for bias in (rng.integers(-9999, 9999, shape).astype(i32) for shape in ((19,), (3, 1))):
        operands = [*quantized(a_type, 37, 3), weights(b_type, 19, 37), *points, bias, f32(0.2), weights(a_type)]
        check("QGemm", operands, alpha=0.5, transA=1, transB=1)


@pytest.mark.parametrize("dtype", [u8, np.int16, np.uint16])
def test_quantize_and_dequantize(dtype):
    check("QuantizeLinear", [Given(floats(2, 3)), scales(), dtype(7)])
    check("DequantizeLinear", [Given(codes(dtype, 2, 3)), scales(3), codes(dtype, 3)], axis=1)


def test_one_error_lists_every_missing_op_and_mode():
    def node(op, inputs, output, **attrs):
        return onnx.helper.make_node(op, inputs, [output], domain="com.microsoft", **attrs)

    nodes = [
        node("MoE", ["x"], "a"),
        node("MatMulNBits", ["a", "x", "x"], "b", K=1, N=1, block_size=16, bits=3, weight_prepacked=1),
        node("GroupQueryAttention", ["b"], "c", num_heads=1, kv_num_heads=1, qk_output=1),
        node("FusedConv", ["c", "x"], "d", activation="Gelu"),
    ]
    with pytest.raises(weft.Error) as error:
        weft.load(model_of(nodes, {"x": Given(floats(1))}, ["d"])[0])
    for gap in ("MoE", "bits=3", "weight_prepacked", "qk_output=1", "activation='Gelu'"):
        assert gap in str(error.value)


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
def test_each_image_is_sampled_by_its_own_grid(mode):
    node = onnx.helper.make_node("GridSample", ["x", "grid"], ["y"], mode=mode)
    agree(*model_of([node], {"x": Given(floats(3, 2, 5, 7)), "grid": Given(floats(3, 4, 9, 2))}, ["y"]))


def test_a_region_may_have_more_samples_across_than_down():
    node = onnx.helper.make_node("RoiAlign", ["x", "boxes", "images"], ["y"], output_height=2, output_width=2)
    boxes = np.array([[1, 1, 18, 4], [2, 0, 5, 11]], f32)
    agree(*model_of([node], {"x": Given(floats(2, 3, 12, 20)), "boxes": boxes, "images": np.array([1, 0])}, ["y"]))
