// A program that knows only ONNX Runtime's own C++ wrapper. It prints where a voice detector finds speech in
// a .wav file, and what a wrong input is answered with.
#if __has_include(<onnxruntime_cxx_api.h>)
#include <onnxruntime_cxx_api.h>

#include <array>
#include <cstdio>
#include <fstream>
#include <vector>

int main(int /*argc*/, char** argv) {
  const Ort::Env environment(ORT_LOGGING_LEVEL_ERROR, "wrapper");
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1).SetGraphOptimizationLevel(ORT_ENABLE_ALL);
  Ort::Session session(environment, argv[1], options);
  for (const std::string& name : session.GetInputNames()) std::printf("%s\n", name.c_str());
  std::printf("%s\n",
              session.GetModelMetadata().GetProducerNameAllocated(Ort::AllocatorWithDefaultOptions()).get());

  const auto host = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  std::vector<float> chunk(576);
  std::vector<float> zeros(256);
  int64_t rate = 16000;
  const std::array<int64_t, 2> chunk_shape{1, 576};
  const std::array<int64_t, 3> state_shape{2, 1, 128};
  std::array inputs{Ort::Value::CreateTensor(host, chunk.data(), chunk.size(), chunk_shape.data(), 2),
                    Ort::Value::CreateTensor(host, zeros.data(), zeros.size(), state_shape.data(), 3),
                    Ort::Value::CreateTensor(host, &rate, 1, nullptr, 0)};
  const std::array input_names{"input", "state", "sr"};
  const std::array output_names{"output", "stateN"};
  std::ifstream sound(argv[2], std::ios::binary);
  sound.seekg(44);
  for (std::array<int16_t, 576> samples{};
       sound.read(reinterpret_cast<char*>(samples.data()), sizeof samples);) {
    for (size_t i = 0; i < samples.size(); ++i) chunk[i] = static_cast<float>(samples[i]) / 32768;
    auto outputs = session.Run({}, input_names.data(), inputs.data(), 3, output_names.data(), 2);
    std::putchar(*outputs[0].GetTensorData<float>() > 0.5 ? '#' : '.');
    inputs[1] = std::move(outputs[1]);
  }
  try {
    std::swap(inputs[0], inputs[2]);
    session.Run({}, input_names.data(), inputs.data(), 3, output_names.data(), 2);
  } catch (const Ort::Exception& error) {
    std::printf("\n%d\n", error.GetOrtErrorCode());
  }
}
#endif
