"""The ai.onnx.ml domain, strings and maps, against ONNX Runtime and against plain walks of trees."""

import operator

import numpy as np
import onnx
import onnxruntime
import pytest
import weft
from onnx import helper, numpy_helper

random = np.random.default_rng(0)
X = random.normal(size=(19, 3)).astype(np.float32)
WORDS = np.array([["b", "ä", ""], ["zebra", "a", "b"]], object)


def model_of(op, inputs, outputs=1, version=3, domain="ai.onnx.ml", **attrs):
    names = [f"x{i}" for i in range(len(inputs))]
    described = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), ["n", *x.shape[1:]])
        for name, x in zip(names, inputs, strict=True)
    ]
    node = helper.make_node(op, names, [f"y{i}" for i in range(outputs)], domain=domain, **attrs)
    graph = helper.make_graph([node], "g", described, [onnx.ValueInfoProto(name=name) for name in node.output])
    opsets = [helper.make_opsetid("", 19), helper.make_opsetid("ai.onnx.ml", version)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


def run(model, *inputs, **options):
    return list(weft.load(model, **options).run({f"x{i}": x for i, x in enumerate(inputs)}).values())


def assert_same(got, expected):
    for ours, theirs in zip(got, expected, strict=True):
        if isinstance(theirs, list):
            assert ours == theirs
            continue
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if ours.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)
        else:
            np.testing.assert_array_equal(ours, theirs)


def numbers(count):
    return random.normal(size=count).tolist()


def machine(kernel, classes, probabilities):
    pairs = classes * (classes - 1) // 2
    attrs = {"kernel_type": kernel, "kernel_params": [0.4, 0.2, 3.0], "classlabels_strings": list("dcba")[:classes]}
    attrs |= {"vectors_per_class": [2] * classes, "support_vectors": numbers(6 * classes), "rho": numbers(pairs)}
    attrs["coefficients"] = numbers(2 * classes * (classes - 1))
    return attrs | ({"prob_a": numbers(pairs), "prob_b": numbers(pairs)} if probabilities else {})


COUNTS = np.array([[3, 0, -1], [7, 3, 2]])
CALLS = [
    ("Scaler", [COUNTS], {"offset": [1.0, 2.0, 3.0], "scale": [0.5, 2.0, -1.0]}),
    ("Scaler", [X], {"offset": [1.0], "scale": [0.5]}),
    *(("Normalizer", [np.abs(X) * (X[:, :1] > 0)], {"norm": norm}) for norm in ("MAX", "L1", "L2")),
    ("Imputer", [np.where(X > 0, X, np.nan)], {"imputed_value_floats": numbers(3), "replaced_value_float": np.nan}),
    ("Imputer", [COUNTS], {"imputed_value_int64s": [9], "replaced_value_int64": 3}),
    ("Binarizer", [X], {"threshold": 0.2}),
    ("ArrayFeatureExtractor", [WORDS[0], np.array([2, 0])], {}),
    ("ArrayFeatureExtractor", [X, np.array([[2], [0]])], {}),
    ("FeatureVectorizer", [X, X[:, :1]], {"inputdimensions": [2, 3]}),
    ("OneHotEncoder", [WORDS], {"cats_strings": ["zebra", "ä", "b"]}),
    ("OneHotEncoder", [COUNTS.astype(np.float32)], {"cats_int64s": [7, -1, 3]}),
    ("LabelEncoder", [WORDS], {"keys_strings": ["b", ""], "values_floats": [0.5, 2.0], "default_float": 7.0}),
    ("LabelEncoder", [COUNTS], {"keys_int64s": [7, 3], "values_strings": ["x", "y"]}),
    (
        "LabelEncoder",
        [np.float32([1, np.nan, 2])],
        {"keys_floats": [np.nan, 2.0], "values_int64s": [5, 6], "version": 4},
    ),
    ("LabelEncoder", [WORDS], {"classes_strings": ["zebra", "b"], "version": 1}),
    ("CategoryMapper", [WORDS], {"cats_strings": ["b", "a"], "cats_int64s": [3, 7], "default_int64": -5}),
    ("CategoryMapper", [COUNTS], {"cats_strings": ["b", "a"], "cats_int64s": [3, 7], "default_string": "?"}),
    ("ZipMap", [X], {"classlabels_strings": ["c", "a", "b"]}),
    ("ZipMap", [X], {"classlabels_int64s": [5, 1, 3]}),
    ("LinearRegressor", [X], {"coefficients": numbers(6), "intercepts": numbers(2), "targets": 2}),
    *(
        (
            "LinearClassifier",
            [np.abs(X) / 9 * (X > -1)],
            {"coefficients": [1.0, 0.0, 0.0, 0.0, 2.0, 0.0, 0.3, 0.2, 0.1], "intercepts": [0.0, 0.0, 0.1]}
            | {"classlabels_ints": [4, 2, 9], "post_transform": transform, "outputs": 2},
        )
        for transform in ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO")
    ),
    ("LinearRegressor", [np.abs(X) / 9], {"coefficients": [0.3] * 3, "intercepts": [0.1], "post_transform": "PROBIT"}),
    *(
        ("SVMClassifier", [X], machine(kernel, classes, probabilities) | {"outputs": 2})
        for kernel, classes in (("RBF", 2), ("POLY", 3), ("SIGMOID", 4), ("LINEAR", 3))
        for probabilities in (False, True)
    ),
    *(
        (
            "SVMRegressor",
            [X],
            {"kernel_type": "RBF", "kernel_params": [0.4, 0.0, 0.0], "n_supports": 4, "support_vectors": numbers(12)}
            | {"coefficients": [1.0, -1.0, 2.0, -2.0], "rho": [0.01], "one_class": one_class},
        )
        for one_class in (0, 1)
    ),
    ("Equal", [WORDS, WORDS[1]], {"domain": ""}),
    ("Concat", [WORDS, WORDS], {"domain": "", "axis": 1}),
    ("Transpose", [WORDS], {"domain": ""}),
    ("Where", [COUNTS > 2, WORDS, WORDS[1]], {"domain": ""}),
    (
        "TfIdfVectorizer",
        [WORDS],
        {"domain": "", "mode": "TF", "pool_strings": ["b", "a", "a", "b"], "ngram_counts": [0, 2]}
        | {"ngram_indexes": [0, 1, 2], "min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 0},
    ),
]


@pytest.mark.parametrize(("op", "inputs", "attrs"), CALLS, ids=[call[0] for call in CALLS])
def test_ops_agree_with_onnx_runtime_in_every_format(op, inputs, attrs, tmp_path):
    model = model_of(op, inputs, **attrs)
    expected = onnxruntime.InferenceSession(model).run(None, {f"x{i}": x for i, x in enumerate(inputs)})
    assert_same(run(model, *inputs), expected)
    assert_same(run(model, *inputs, optimize=False), expected)
    (tmp_path / "m.onnx").write_bytes(model)
    weft.convert(tmp_path / "m.onnx", tmp_path / "m.json")
    weft.convert(tmp_path / "m.json", tmp_path / "m.weft", pack=True)
    assert_same(run(tmp_path / "m.weft", *inputs), expected)


TESTS = [operator.le, operator.lt, operator.ge, operator.gt, operator.eq, operator.ne, lambda x, members: x in members]
EDGES = [-np.inf, -1, -0.0, 0, 1e-45, 0.1, 1, 2, 3.4e38, np.inf, np.nan]


class RandomForest:
    """Each tree is a leaf's number, or (feature, test, threshold, whether a NaN passes, if true, if false)."""

    def __init__(self, rng, dtype, tests):
        self.rng, self.tests, self.leaves = rng, tests, []
        self.edges = np.array(EDGES, dtype).tolist()
        mixes_targets = rng.integers(2)
        self.trees = [self.grow(4, None if mixes_targets else rng.integers(3)) for _ in range(rng.integers(1, 20))]

    def grow(self, depth, target):
        rng = self.rng
        if depth == 0 or (depth < 4 and rng.random() < 0.3):
            self.leaves.append((int(rng.integers(3) if target is None else target), float(rng.integers(-9, 9))))
            return len(self.leaves) - 1
        test = int(rng.integers(self.tests))
        threshold = rng.choice(self.edges[:-1], rng.integers(1, 5)).tolist() if test == 6 else rng.choice(self.edges)
        children = self.grow(depth - 1, target), self.grow(depth - 1, target)
        return int(rng.integers(4)), test, threshold, int(rng.integers(2)), *children

    def scores(self, row, aggregate):
        found = [[], [], []]
        for node in self.trees:
            while not isinstance(node, int):
                feature, test, threshold, nan_passes, yes, no = node
                node = yes if TESTS[test](row[feature], threshold) or (nan_passes and np.isnan(row[feature])) else no
            found[self.leaves[node][0]].append(self.leaves[node][1])
        combine = [lambda values: sum(values) / len(self.trees), sum, min, max][aggregate]
        return [combine(values) if values else 0 for values in found]

    def flattened(self):
        """The branches, with each child as (whether it is a leaf, its number); and the tree of each."""
        branches = []

        def add(node, tree):
            if isinstance(node, int):
                return 1, node
            index = len(branches)
            branches.append(None)
            branches[index] = (*node[:4], *add(node[4], tree), *add(node[5], tree), tree)
            return 0, index

        return [add(root, tree)[1] for tree, root in enumerate(self.trees)], branches

    def new_form(self, dtype, aggregate):
        roots, branches = self.flattened()
        features, tests, thresholds, missing, true_leaf, true, false_leaf, false, _ = zip(*branches, strict=True)
        members = [each for values in thresholds if isinstance(values, list) for each in (*values, np.nan)]
        targets, weights = zip(*self.leaves, strict=True)
        tensor = lambda values, kind=dtype: numpy_helper.from_array(np.array(values, kind))  # noqa: E731
        return {
            "version": 5,
            "aggregate_function": aggregate,
            "n_targets": 3,
            "tree_roots": roots,
            "nodes_featureids": features,
            "nodes_modes": tensor(tests, np.uint8),
            "nodes_splits": tensor([0 if isinstance(each, list) else each for each in thresholds]),
            "nodes_missing_value_tracks_true": missing,
            "nodes_trueleafs": true_leaf,
            "nodes_truenodeids": true,
            "nodes_falseleafs": false_leaf,
            "nodes_falsenodeids": false,
            "membership_values": tensor(members),
            "leaf_targetids": targets,
            "leaf_weights": tensor(weights),
        }

    def old_form(self, aggregate):
        modes = [f"BRANCH_{name}" for name in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
        nodes, weights = [], []
        for index, (feature, test, threshold, missing, *children, tree) in enumerate(self.flattened()[1]):
            ids = [2 * children[1] + children[0], 2 * children[3] + children[2]]
            nodes.append((tree, 2 * index, feature, modes[test], threshold, missing, *ids))
            for leaf in (each for each in ids if each % 2):
                nodes.append((tree, leaf, 0, "LEAF", 0.0, 0, 0, 0))
                weights.append((tree, leaf, *self.leaves[leaf // 2]))
        names = "treeids nodeids featureids modes values_as_tensor missing_value_tracks_true truenodeids falsenodeids"
        attrs = dict(zip((f"nodes_{name}" for name in names.split()), zip(*nodes, strict=True), strict=True))
        attrs["nodes_values_as_tensor"] = numpy_helper.from_array(np.array(attrs["nodes_values_as_tensor"]))
        names = ("target_treeids", "target_nodeids", "target_ids", "target_weights")
        attrs |= dict(zip(names, zip(*weights, strict=True), strict=True))
        return attrs | {"n_targets": 3, "aggregate_function": ["AVERAGE", "SUM", "MIN", "MAX"][aggregate]}


@pytest.mark.parametrize("seed", range(24))
def test_trees_give_a_plain_walk_at_every_edge(seed):
    rng = np.random.default_rng(seed)
    dtype, aggregate, is_old = [np.float32, np.float64][seed % 2], seed // 2 % 4, seed % 3 == 0
    x = rng.choice(np.array(EDGES, dtype), (rng.integers(1, 300), 4))
    # The old form's thresholds are float64 whatever the input.
    forest = RandomForest(rng, np.float64 if is_old else dtype, 6 if is_old else 7)
    if is_old:
        model = model_of("TreeEnsembleRegressor", [x], **forest.old_form(aggregate))
    else:
        model = model_of("TreeEnsemble", [x], **forest.new_form(dtype, aggregate))
    np.testing.assert_allclose(run(model, x)[0], [forest.scores(row, aggregate) for row in x.tolist()], rtol=1e-6)


def stump(**changes):
    attrs = {"nodes_treeids": [0, 0, 0], "nodes_nodeids": [0, 1, 2], "nodes_featureids": [1, 0, 0]}
    attrs |= {"nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "nodes_values": [0.1, 0.0, 0.0]}
    attrs |= {"nodes_truenodeids": [1, 0, 0], "nodes_falsenodeids": [2, 0, 0], "classlabels_strings": ["no", "yes"]}
    attrs |= {"class_treeids": [0, 0], "class_nodeids": [1, 2], "class_ids": [0, 0], "class_weights": [0.25, 0.75]}
    return model_of("TreeEnsembleClassifier", [X], 2, **attrs | changes)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"class_weights": [-1.0, 2.0], "post_transform": "LOGISTIC", "base_values": [0.5]},
        {"class_weights": [-1.0, 2.0]},
        {"classlabels_strings": ["a", "b", "c"], "class_ids": [2, 0], "post_transform": "SOFTMAX"},
    ],
)
def test_tree_classifiers_agree_with_onnx_runtime(changes):
    assert_same(run(stump(**changes), X), onnxruntime.InferenceSession(stump(**changes)).run(None, {"x0": X}))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "a tree has a cycle"),
        ({"nodes_truenodeids": [5, 0, 0]}, "tree 0 has no node 5"),
        ({"nodes_nodeids": [0, 1, 1]}, "two nodes numbered 1"),
        ({"nodes_featureids": [3, 0, 0]}, "reads feature 3, but the input has 3"),
        ({"nodes_values": [0.0]}, "nodes_values has 1 entries; expected 3"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, "mode is 'BRANCH'; expected one of"),
        ({"class_ids": [0, 2]}, "the target 2; expected one below 2"),
    ],
)
def test_a_damaged_tree_is_explained(changes, message):
    with pytest.raises(weft.ModelError, match=f"node 'y0'.*{message}"):
        weft.load(stump(**changes))


@pytest.mark.parametrize(
    ("splits", "leaves", "message"),
    [
        ([[0, 1], [0, 0]], [0, 0], "cycle"),
        ([[0, 2], [0, 1]], [0, 0], "node 2"),
        ([[3, 1], [0, 1]], [0, 0], "feature 3"),
        ([[0, 1], [0, 1]], [0, -1], "leaf -1"),
    ],
)
def test_the_op_checks_its_own_tables(splits, leaves, message):
    graph = weft.Graph()
    tables = [X, np.int32(splits), np.float32([np.nan] * 2), np.int32(leaves), np.float32([[1]]), np.int32([[0, 0]])]
    for name, table in zip("abcdef", tables, strict=True):
        graph.add_constant(name, table)
    graph.add_node("treeEnsemble", list("abcdef"), ["y"])
    graph.add_output("y")
    with pytest.raises(weft.Error, match=message):
        weft.load(graph).run()


def test_an_unknown_category_can_be_an_error():
    with pytest.raises(weft.ArgumentError, match="unknown category"):
        run(model_of("OneHotEncoder", [WORDS], cats_strings=["b"], zeros=0), WORDS)


def test_dictionaries_become_rows():
    model = onnx.load_from_string(model_of("DictVectorizer", [X], string_vocabulary=["b", "a"]))
    floats = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [])
    model.graph.input[0].type.CopyFrom(helper.make_map_type_proto(onnx.TensorProto.STRING, floats))
    model = model.SerializeToString()
    assert run(model, {"a": 2, "c": 3})[0].tolist() == [[0, 2]]
    assert run(model, [{"b": 1}, {}])[0].tolist() == [[1, 0], [0, 0]]
    with pytest.raises(weft.ArgumentError, match=r"input 'x0'.*expected a dictionary"):
        run(model, 3)


def test_strings_are_checked():
    model = model_of("Identity", [WORDS], domain="")
    assert run(model, [[b"a", b"b", b"c"]])[0].tolist() == [["a", "b", "c"]]
    with pytest.raises(weft.ArgumentError, match="expected an array of strings"):
        run(model, X)
    with pytest.raises(weft.ArgumentError, match="null character"):
        run(model, [["a\0b", "", ""]])
    with pytest.raises(weft.UnsupportedError, match="state cannot hold strings"):
        weft.load(model).context().link_state("y0", "x0")
