#include <fstream>
#include <sstream>

#include "tests/capi/models.h"

namespace capi_test {
namespace {

using Floats = std::vector<float>;

TEST(CApi, DescribesAModel) {
  const weft::Model model(affine_graph());
  ASSERT_EQ(model.inputs().size(), 1U);
  for (const weft_value_info* info : {model.inputs()[0], model.outputs()[0]}) {
    EXPECT_EQ(info->dtype, WEFT_FLOAT32);
    EXPECT_EQ(std::vector(info->shape, info->shape + info->rank), (std::vector<int64_t>{-1, 3}));
    EXPECT_STREQ(info->dim_names[0], "rows");
  }
  EXPECT_EQ(weft_model_input(model.get(), 1), nullptr);
  EXPECT_EQ(weft_version(), WEFT_VERSION);
  EXPECT_STREQ(weft_dtype_name(WEFT_FLOAT8_E8M0FNU), "float8_e8m0fnu");
  EXPECT_EQ(weft_dtype_bits(WEFT_INT4), 4);
}

TEST(CApi, SavesAndLoadsFromPathsAndMemory) {
  for (const char* name : {"affine.weft", "affine.json"}) {
    const std::string path = testing::TempDir() + name;
    affine_graph().save(path);
    std::string bytes = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
    weft::Context from_memory(weft::Model(bytes.data(), bytes.size()));
    weft::Context from_path{weft::Model(path)};
    bytes.assign(bytes.size(), 0);  // The model must not depend on them.
    const Floats x = {1, 2, 3};
    for (weft::Context* context : {&from_memory, &from_path}) {
      context->bind_input("x", x.data(), {1, 3});
      context->run();
      EXPECT_EQ(values_of(context->output("y")), (Floats{3, 5, 7}));
    }
  }
}

TEST(CApi, ReadsMetadataAndFetchesIntermediates) {
  const std::string json =
      R"({"metadata": {"rate": "16000"}, "constants": [{"name": "a", "dtype": "float32", "value": [4]}],
    "nodes": [{"op": "neg", "inputs": ["a"], "outputs": ["b"]}, {"op": "exp", "inputs": ["b"], "outputs": ["c"]}], "outputs": ["c"]})";
  weft::LoadOptions options;
  const char* fetch = "b";
  options.fetch = &fetch;
  options.fetch_count = 1;
  const weft::Model model(json.data(), json.size(), options);
  EXPECT_STREQ(weft_model_metadata_key(model.get(), 0), "rate");
  EXPECT_STREQ(model.metadata("rate"), "16000");
  weft::Context context(model);
  context.run();
  EXPECT_EQ(values_of(context.output("b")), Floats{-4});
}

TEST(CApi, BindsStridedMemoryWithoutCopying) {
  weft::Context context{weft::Model(affine_graph())};
  Floats x = {0, 1, 2, 3, 4, 5};
  Floats y(12, -1);
  const int64_t shape[] = {2, 3};
  const int64_t backwards_by_column[] = {-1, -2};
  const int64_t every_other[] = {6, 2};
  context.bind_input("x", {&x[5], WEFT_FLOAT32, 2, shape, backwards_by_column});
  context.bind_output("y", {y.data(), WEFT_FLOAT32, 2, shape, every_other});
  x[5] = 50;  // Seen, because nothing was copied.
  context.run();
  EXPECT_EQ(y, (Floats{101, -1, 7, -1, 3, -1, 9, -1, 5, -1, 1, -1}));
}

TEST(CApi, AnOutputMayBeBoundOverAnInput) {
  weft::Graph graph;
  graph.add_input("x", WEFT_FLOAT32, {2, 2});
  graph.add_node("transpose", {"x"}, {"y"});
  graph.add_output("y");
  weft::Context context{weft::Model(graph)};
  Floats x = {1, 2, 3, 4};
  context.bind_input("x", x.data(), {2, 2});
  context.bind_output("y", x.data(), {2, 2});
  context.run();
  EXPECT_EQ(x, (Floats{1, 3, 2, 4}));
}

TEST(CApi, NamesTheWrongInput) {
  weft::Context context{weft::Model(affine_graph())};
  Floats x(8);
  const int64_t shape[] = {2, 4};
  const int64_t good[] = {2, 3};
  const auto bind = [&](const char* name, const weft_tensor& tensor) {
    return weft_context_bind_input(context.get(), name, &tensor);
  };
  EXPECT_TRUE(failed(weft_context_run(context.get()), WEFT_ERROR_ARGUMENT,
                     "input 'x' is missing; expected float32[rows, 3]"));
  EXPECT_TRUE(failed(bind("x", {x.data(), WEFT_FLOAT32, 2, shape}), WEFT_ERROR_ARGUMENT,
                     "is float32[2, 4]; expected float32[rows, 3]"));
  EXPECT_TRUE(failed(bind("x", {x.data(), WEFT_INT32, 2, good}), WEFT_ERROR_ARGUMENT, "is int32[2, 3]"));
  EXPECT_TRUE(failed(bind("xs", {x.data(), WEFT_FLOAT32, 2, good}), WEFT_ERROR_ARGUMENT, "did you mean 'x'"));
  EXPECT_TRUE(failed(bind("x", {nullptr, WEFT_FLOAT32, 2, good}), WEFT_ERROR_ARGUMENT, "data is null"));
  EXPECT_TRUE(failed(bind("x", {x.data(), 99, 2, good}), WEFT_ERROR_ARGUMENT, "dtype is 99"));
  EXPECT_TRUE(failed(bind("x", {x.data(), WEFT_FLOAT32, 99, good}), WEFT_ERROR_ARGUMENT, "rank is 99"));
  EXPECT_TRUE(failed(bind("x", {reinterpret_cast<char*>(x.data()) + 1, WEFT_FLOAT32, 2, good}),
                     WEFT_ERROR_ARGUMENT, "misaligned"));
  context.bind_input("x", x.data(), {2, 3});
  Floats y(3);
  context.bind_output("y", y.data(), {1, 3});
  EXPECT_TRUE(failed(weft_context_run(context.get()), WEFT_ERROR_ARGUMENT,
                     "the memory bound to it is float32[1, 3]"));
}

TEST(CApi, NullArgumentsAreErrors) {
  const weft::Graph graph = affine_graph();
  weft::Context context{weft::Model(graph)};
  weft_model* model = nullptr;
  weft_context* made = nullptr;
  weft_tensor tensor{};
  for (weft_context* c : {static_cast<weft_context*>(nullptr), context.get()}) {
    for (const weft_status status :
         {weft_context_bind_input(c, nullptr, &tensor), weft_context_bind_output(c, nullptr, &tensor),
          weft_context_output(c, nullptr, &tensor), weft_context_link_state(c, nullptr, nullptr),
          weft_context_bind_dlpack(c, "x", nullptr), weft_context_output_dlpack(c, "y", nullptr),
          weft_context_wait(c), weft_context_set_timeout(c, -1), weft_context_set_memory_cap(c, -1)}) {
      EXPECT_EQ(status, WEFT_ERROR_ARGUMENT);
    }
  }
  for (const weft_status status :
       {weft_model_load(nullptr, nullptr, &model), weft_model_load("a", nullptr, nullptr),
        weft_model_load_memory(nullptr, 1, nullptr, &model), weft_model_create(nullptr, nullptr, &model),
        weft_context_create(nullptr, &made), weft_context_run(nullptr),
        weft_context_run_async(nullptr, nullptr), weft_context_cancel(nullptr),
        weft_context_reset_state(nullptr), weft_context_set_seed(nullptr, 0),
        weft_context_memory(nullptr, nullptr, nullptr), weft_context_trim(nullptr),
        weft_graph_create(nullptr),
        weft_graph_add_input(graph.get(), nullptr, WEFT_BOOL, 0, nullptr, nullptr),
        weft_graph_add_constant(graph.get(), "c", nullptr),
        weft_graph_add_node(graph.get(), "neg", nullptr, 1, nullptr, 1, nullptr),
        weft_graph_add_output(nullptr, "y"), weft_graph_save(graph.get(), nullptr),
        weft_plugin_load(nullptr)}) {
    EXPECT_EQ(status, WEFT_ERROR_ARGUMENT);
  }
  weft_model_free(nullptr);
  weft_context_free(nullptr);
  weft_graph_free(nullptr);
}

TEST(CApi, OptionsMayComeFromANewerHeader) {
  const weft::Graph graph = affine_graph();
  struct {
    weft_load_options known;
    int64_t added_later;
  } options{};
  weft_model* model = nullptr;
  EXPECT_TRUE(failed(weft_model_create(graph.get(), &options.known, &model), WEFT_ERROR_ARGUMENT,
                     "struct_size is 0"));
  options.known.struct_size = sizeof(options);
  ASSERT_EQ(weft_model_create(graph.get(), &options.known, &model), WEFT_OK);
  weft_model_free(model);
  options.added_later = 1;
  EXPECT_TRUE(failed(weft_model_create(graph.get(), &options.known, &model), WEFT_ERROR_UNSUPPORTED,
                     "does not have"));
}

TEST(CApi, ARefusedNodeLeavesTheGraphUsable) {
  weft::Graph graph = affine_graph();
  const auto add = [&](const char* op, const char* input, const char* output, const char* attrs) {
    return weft_graph_add_node(graph.get(), op, &input, 1, &output, 1, attrs);
  };
  EXPECT_TRUE(failed(add("flaten", "y", "z", nullptr), WEFT_ERROR_UNSUPPORTED, "did you mean 'flatten'"));
  EXPECT_TRUE(
      failed(add("flatten", "y", "z", R"({"ordre": "f"})"), WEFT_ERROR_ARGUMENT, "did you mean 'order'"));
  EXPECT_TRUE(failed(add("flatten", "double", "z", nullptr), WEFT_ERROR_ARGUMENT, "did you mean 'doubled'"));
  EXPECT_TRUE(failed(add("flatten", "y", "x", nullptr), WEFT_ERROR_ARGUMENT, "already has"));
  ASSERT_EQ(add("flatten", "y", "z", R"({"order": "f"})"), WEFT_OK);
  graph.add_output("z");
  weft::Context context{weft::Model(graph)};
  const Floats x = {0, 1, 2, 3, 4, 5};
  context.bind_input("x", x.data(), {2, 3});
  context.run();
  EXPECT_EQ(values_of(context.output("z")), (Floats{1, 7, 3, 9, 5, 11}));
}

// As the DLPack 1.x specification lays it out, written apart from the library's declaration.
struct DlpackTensor {
  uint32_t major, minor;
  void* manager;
  void (*deleter)(DLManagedTensorVersioned*);
  uint64_t flags;
  void* data;
  int32_t device_type, device_id, rank;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
};

TEST(CApi, SharesTensorsThroughDlpack) {
  Floats x = {-1, 1, 2, 3};
  int64_t shape[] = {1, 3};
  int deleted = 0;
  const auto count_deletion = [](DLManagedTensorVersioned* self) {
    ++*static_cast<int*>(reinterpret_cast<DlpackTensor*>(self)->manager);
  };
  DlpackTensor input = {.major = 1,
                        .manager = &deleted,
                        .deleter = count_deletion,
                        .data = x.data(),
                        .device_type = 1,
                        .rank = 2,
                        .code = 2,
                        .bits = 32,
                        .lanes = 1,
                        .shape = shape,
                        .byte_offset = 4};
  auto* managed = reinterpret_cast<DLManagedTensorVersioned*>(&input);
  DLManagedTensorVersioned* exported = nullptr;
  {
    weft::Context context{weft::Model(affine_graph())};
    EXPECT_EQ(weft_context_bind_dlpack(context.get(), "wrong", managed), WEFT_ERROR_ARGUMENT);
    EXPECT_EQ(deleted, 1);
    ASSERT_EQ(weft_context_bind_dlpack(context.get(), "x", managed), WEFT_OK);
    context.run();
    ASSERT_EQ(weft_context_output_dlpack(context.get(), "y", &exported), WEFT_OK);
    EXPECT_EQ(reinterpret_cast<DlpackTensor*>(exported)->data, context.output("y").data);
    x[1] = 100;
    context.run();
    context.run();
    EXPECT_EQ(deleted, 1);
  }
  EXPECT_EQ(deleted, 2);
  auto* y = reinterpret_cast<DlpackTensor*>(exported);
  EXPECT_EQ((std::vector<int64_t>{y->major, y->device_type, y->code, y->bits, y->rank, y->shape[1]}),
            (std::vector<int64_t>{1, 1, 2, 32, 2, 3}));
  EXPECT_EQ(Floats(static_cast<float*>(y->data), static_cast<float*>(y->data) + 3), (Floats{3, 5, 7}));
  y->deleter(exported);
}

TEST(CApi, CapsQueriesAndTrimsMemory) {
  weft::Context context{weft::Model(affine_graph())};
  const Floats x(3 << 18);
  context.bind_input("x", x.data(), {1 << 18, 3});
  context.set_memory_cap(1 << 20);
  EXPECT_TRUE(failed(weft_context_run(context.get()), WEFT_ERROR_MEMORY, "the memory cap is 1048576"));
  context.set_memory_cap(0);
  context.run();
  EXPECT_GE(context.memory_in_use(), 3 << 20);
  context.trim();
  EXPECT_EQ(context.memory_in_use(), 0);
  context.run();
  EXPECT_EQ(context.output("y").as<float>()[7], 1);
}

TEST(CApi, StateCarriesAndResets) {
  weft::Graph graph;
  graph.add_input("x", WEFT_FLOAT32, {-1, 1}, {"batch"});
  graph.add_input("past", WEFT_FLOAT32, {-1, -1}, {"batch", "length"});
  graph.add_node("concat", {"past", "x"}, {"present"}, R"({"axis": 1})");
  graph.add_output("present");
  weft::Context context{weft::Model(graph)};
  context.link_state("present", "past");
  Floats x = {1, 10};
  context.bind_input("x", x.data(), {2, 1});
  for (int step = 0; step < 3; ++step, ++x[0], ++x[1]) context.run();
  EXPECT_EQ(values_of(context.output("present")), (Floats{1, 2, 3, 10, 11, 12}));

  context.bind_input("x", x.data(), {1, 1});
  EXPECT_TRUE(failed(weft_context_run(context.get()), WEFT_ERROR_ARGUMENT, "with batch = 1"));
  context.bind_input("x", x.data(), {2, 1});
  context.trim();
  context.run();
  EXPECT_EQ(values_of(context.output("present")), (Floats{1, 2, 3, 4, 10, 11, 12, 13}));
  context.reset_state();
  context.run();
  EXPECT_EQ(values_of(context.output("present")), (Floats{4, 13}));
}

TEST(CApi, RandomOpsAreFreshAndRepeatFromASeed) {
  weft::Graph graph;
  for (const char* name : {"a", "b"}) {
    graph.add_node("randomUniform", {}, {name}, R"({"shape": [4]})");
    graph.add_output(name);
  }
  weft::Context context{weft::Model(graph)};
  const auto draw = [&] { return context.run(), values_of(context.output("a")); };
  context.set_seed(7);
  const Floats first = draw();
  EXPECT_NE(first, values_of(context.output("b")));
  EXPECT_NE(first, draw());
  context.set_seed(7);
  EXPECT_EQ(first, draw());
  context.set_seed(8);
  EXPECT_NE(first, draw());
}

}  // namespace
}  // namespace capi_test
