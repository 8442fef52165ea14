#include "runtime/plan/forks.h"

#include <numeric>

#include "runtime/plan/ordering.h"

namespace weft {
namespace {

// A rough model of one core, in microseconds. Only ratios of like steps matter much.
constexpr double kCallTime = 0.05;
constexpr double kFlopsPerMicrosecond = 50e3;
constexpr double kBytesPerMicrosecond = 30e3;
constexpr double kSmallestShare = 15;       // Kernels do not cut their work any finer.
constexpr double kSharingEfficiency = 0.9;  // Of each thread that a kernel uses beyond its first.
constexpr double kForkTime = 15;            // Waking threads, and moving operands between their caches.

double time_alone(const Plan& plan, const Step& step) {
  double bytes = 0;
  for (int i = 0; i < step.input_count + step.output_count; ++i)
    bytes += static_cast<double>(plan.tensors[step.first_tensor + i].size());
  bytes *= static_cast<double>(element_size(plan.tensors[step.first_tensor + step.input_count].dtype()));
  return kCallTime + std::max(step.flops / kFlopsPerMicrosecond, bytes / kBytesPerMicrosecond);
}

double time_shared(double alone, int threads) {
  const double used = std::clamp<double>(alone / kSmallestShare, 1, threads);
  return alone / (1 + (used - 1) * kSharingEfficiency);
}

// Flags the steps that follow from all earlier ones and lead to all later ones. Branches lie between those.
std::vector<bool> find_bottlenecks(const Plan& plan) {
  const int count = static_cast<int>(plan.steps.size());
  std::vector<int> first_consumer(count, count);
  std::vector<int> last_producer(count, -1);
  for (int i = 0; i < count; ++i) {
    for_each_producer(plan, plan.steps[i], [&](int producer) {
      first_consumer[producer] = std::min(first_consumer[producer], i);
      last_producer[i] = std::max(last_producer[i], producer);
    });
  }
  std::vector<bool> bottleneck(count);
  for (int i = 0, reach = 0; i < count; reach = std::max(reach, first_consumer[i++]))
    bottleneck[i] = reach <= i;
  for (int i = count - 1, reach = i; i >= 0; reach = std::min(reach, last_producer[i--]))
    bottleneck[i] = bottleneck[i] && reach >= i;
  return bottleneck;
}

// For each step of [begin, end), the first step of its branch, both counted from `begin`.
std::vector<int> find_branches(const Plan& plan, int begin, int end) {
  std::vector<int> leader(end - begin);
  std::iota(leader.begin(), leader.end(), 0);
  const auto find = [&](int step) {
    while (leader[step] != step) step = leader[step] = leader[leader[step]];
    return step;
  };
  for (int i = begin; i < end; ++i) {
    for_each_producer(plan, plan.steps[i], [&](int producer) {
      if (producer < begin) return;
      const int a = find(producer - begin);
      const int b = find(i - begin);
      leader[std::max(a, b)] = std::min(a, b);
    });
  }
  for (int& step : leader) step = find(step);
  return leader;
}

void fork_if_faster(Plan& plan, int begin, int end, int threads) {
  const std::vector<int> branch_of = find_branches(plan, begin, end);
  std::vector<int> branches;
  for (int i = 0; i < end - begin; ++i) {
    if (branch_of[i] == i) branches.push_back(i);
  }
  if (branches.size() < 2) return;

  std::vector<double> branch_time(end - begin);
  double time_in_turn = 0;
  for (int i = begin; i < end; ++i) {
    const double alone = time_alone(plan, plan.steps[i]);
    branch_time[branch_of[i - begin]] += alone;
    time_in_turn += time_shared(alone, threads);
  }
  // The longest branch first, each to the stream that has least to do.
  std::stable_sort(branches.begin(), branches.end(),
                   [&](int a, int b) { return branch_time[a] > branch_time[b]; });
  std::vector<double> load(std::min({threads, kMostStreams, static_cast<int>(branches.size())}));
  std::vector<int> stream_of(end - begin);
  for (const int branch : branches) {
    stream_of[branch] = static_cast<int>(std::min_element(load.begin(), load.end()) - load.begin());
    load[stream_of[branch]] += branch_time[branch];
  }
  if (*std::max_element(load.begin(), load.end()) + kForkTime >= time_in_turn) return;

  for (int i = begin; i < end; ++i) plan.steps[i].stream = stream_of[branch_of[i - begin]];
  plan.forks.push_back({begin, end, static_cast<int>(load.size())});
  plan.stream_count = std::max(plan.stream_count, plan.forks.back().streams);
}

}  // namespace

void fork_branches(Plan& plan, int threads) {
  const int count = static_cast<int>(plan.steps.size());
  const std::vector<bool> bottleneck = find_bottlenecks(plan);
  for (int begin = 0, end = 0; begin < count; begin = ++end) {
    while (end < count && !bottleneck[end]) ++end;
    if (end - begin > 1) fork_if_faster(plan, begin, end, threads);
  }
}

}  // namespace weft
