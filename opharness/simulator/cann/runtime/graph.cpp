#include "graph.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "memory.h"
#include "status.h"

namespace sim {

// Runs an ATen op again. It gives null, or why it failed.
using HostOp = const char* (*)(uint32_t graph, size_t number);

// Kernel arguments are kept by value, and all memory by its address alone.
struct Graph {
  struct Step {
    size_t branch;
    Task task;
    HostOp host_op = nullptr;
    size_t number = 0;
  };

  uint32_t id;
  const Device* device;
  int mode;
  std::thread::id thread;
  std::vector<Stream*> branches;  // the streams that were captured, the first one first
  std::vector<Step> steps = {};
  std::vector<Stream*> own_streams = {};  // on which the other branches are replayed
  bool ended = false;
  bool invalid = false;
};

extern "C" {
int aclrtCreateStream(Stream** stream);
int aclrtDestroyStream(Stream* stream);
int aclrtSetStreamFailureMode(Stream* stream, uint64_t stop);
}

namespace {

enum Mode { kGlobal, kThreadLocal, kRelaxed };
enum CaptureStatus { kNone, kActive, kInvalidated };

using Lock = std::lock_guard<std::mutex>;

struct Graphs {
  std::mutex mutex;
  std::map<const Graph*, std::shared_ptr<Graph>> all;
  std::map<const Stream*, Graph*> capturing;
  uint32_t last_id = 0;
};

Graphs& graphs() {
  static auto* instance = new Graphs;
  return *instance;
}

thread_local int thread_mode = kGlobal;

template <typename Matches>
Graph* find_capture(Matches matches) {
  for (const auto& [stream, graph] : graphs().capturing) {
    if (matches(*graph)) return graph;
  }
  return nullptr;
}

Graph* capture_of(const Stream* stream) {
  const auto found = graphs().capturing.find(stream);
  return found == graphs().capturing.end() ? nullptr : found->second;
}

Graph* capture_of(const Mark& mark) {
  return find_capture([&](const Graph& graph) { return graph.id == mark.graph; });
}

Graph::Step& add(Graph& graph, Stream* stream, Task task) {
  const auto branch = std::find(graph.branches.begin(), graph.branches.end(), stream);
  return graph.steps.emplace_back(
      Graph::Step{static_cast<size_t>(branch - graph.branches.begin()), std::move(task)});
}

// A stream joins a capture by waiting for an event that was recorded in it.
int join(Graph& graph, Stream* stream, bool is_default_stream) {
  if (is_default_stream) return fail(kCaptureImplicit, "the default stream cannot be captured");
  if (Graph* other = capture_of(stream); other == nullptr) {
    graph.branches.push_back(stream);
    graphs().capturing[stream] = &graph;
  } else if (other != &graph) {
    graph.invalid = other->invalid = true;
    return fail(kCaptureConflict, "a stream in one capture waits for an event of another");
  }
  return kOk;
}

// Whether a branch ends with an event that another waits for.
bool has_rejoined(const Graph& graph, size_t branch) {
  const auto last = std::find_if(graph.steps.rbegin(), graph.steps.rend(),
                                 [&](const Graph::Step& step) { return step.branch == branch; });
  return last->task.signals && std::any_of(graph.steps.rbegin(), last, [&](const auto& step) {
           return step.task.awaits == last->task.signals;
         });
}

int check_ending(const Graph& graph) {
  if (graph.mode != kRelaxed && graph.thread != std::this_thread::get_id()) {
    return fail(kCaptureWrongThread, "a capture must end on the thread that began it");
  }
  if (graph.invalid) return fail(kCaptureInvalidated, "an earlier error has spoilt the capture");
  for (size_t branch = 1; branch < graph.branches.size(); ++branch) {
    if (has_rejoined(graph, branch)) continue;
    return fail(kStreamUnjoined, "a stream joined the capture, and was not waited for at its end");
  }
  return kOk;
}

std::shared_ptr<Graph> find_graph(const Graph* handle) {
  const Lock lock(graphs().mutex);
  const auto found = graphs().all.find(handle);
  return found == graphs().all.end() ? nullptr : found->second;
}

int no_graph() { return fail(kInvalidParameter, "that is not a graph"); }

int still_capturing() { return fail(kModelCaptured, "the graph's capture has not ended"); }

// A card would fault, or reach someone else's data. Kernels have the sanitizer for this.
int check_memory(const Graph& graph) {
  for (const Graph::Step& step : graph.steps) {
    for (const Span& span : step.task.memory) {
      if (is_allocated(span.start, span.bytes)) continue;
      return fail(kInvalidParameter, "the graph uses memory that was freed after its capture");
    }
  }
  return kOk;
}

int replay(const Graph& graph, Stream* first) {
  std::map<const Mark*, std::shared_ptr<Mark>> marks;  // each replay has its own
  for (const Graph::Step& step : graph.steps) {
    Stream* stream = step.branch == 0 ? first : graph.own_streams[step.branch - 1];
    if (step.host_op != nullptr) {
      // On this thread, as outside a graph: a stream's thread could wait for the GIL for ever.
      if (drain(stream) != kOk) return kOk;  // the next synchronise reports it
      if (const char* why = step.host_op(graph.id, step.number)) return fail(kInternalError, why);
    }
    Task task = step.task;
    if (task.awaits) task.awaits = marks.at(task.awaits.get());
    if (task.signals) task.signals = marks[step.task.signals.get()] = std::make_shared<Mark>();
    if (task.use) task.use->waits_at_end = UINT64_MAX;
    if (const int status = enqueue(stream, std::move(task))) return status;
  }
  return kOk;
}

}  // namespace

std::optional<int> capture(Stream* stream, Task& task) {
  const bool is_default_stream = task.awaits && is_default(stream);
  const Lock lock(graphs().mutex);
  if (Graph* awaited = task.awaits ? capture_of(*task.awaits) : nullptr) {
    if (const int status = join(*awaited, stream, is_default_stream)) return status;
  } else if (task.awaits && capture_of(stream) != nullptr) {
    if (task.awaits->graph != 0) return kOk;  // outside its own graph, it was never recorded
    return fail(kCaptureDependency, "a stream in capture waits for an event from outside it");
  }
  Graph* graph = capture_of(stream);
  if (graph == nullptr) return std::nullopt;
  if (graph->invalid) return fail(kCaptureInvalidated, "an earlier error has spoilt the capture");
  if (task.signals) *task.signals = {graph->device, true, 0, graph->id};
  if (task.use) task.use->waits_at_end = 0;  // nothing runs, so there is nothing to wait for
  add(*graph, stream, std::move(task));
  return kOk;
}

bool is_capturing(const Stream* stream) {
  const Lock lock(graphs().mutex);
  return capture_of(stream) != nullptr;
}

int refuse_in_capture(const Stream* stream, const char* deed) {
  if (!is_capturing(stream)) return kOk;
  return fail(kStreamCaptured, std::string("a stream in capture cannot ") + deed);
}

int refuse_in_capture(const Device& device, const char* deed) {
  const Lock lock(graphs().mutex);
  if (!find_capture([&](const Graph& graph) { return graph.device == &device; })) return kOk;
  return fail(kStreamCaptured, std::string("a device with a stream in capture cannot ") + deed);
}

int refuse_in_capture(const Mark& mark, const char* deed) {
  const Lock lock(graphs().mutex);
  if (capture_of(mark) == nullptr) return kOk;
  return fail(kEventCaptured, std::string("an event in capture cannot ") + deed);
}

int refuse_synchronous(const char* function) {
  const Lock lock(graphs().mutex);
  const auto forbids = [](const Graph& graph) {
    if (graph.device != current_device() || graph.mode == kRelaxed) return false;
    return graph.thread == std::this_thread::get_id() ||
           (graph.mode == kGlobal && thread_mode == kGlobal);
  };
  if (thread_mode == kRelaxed || !find_capture(forbids)) return kOk;
  return fail(kCaptureMode, std::string(function) + " is synchronous, which a capture forbids");
}

extern "C" {

int aclmdlRICaptureBegin(Stream* stream, int mode) {
  if (mode < kGlobal || mode > kRelaxed) return fail(kInvalidParameter, "unknown capture mode");
  if (is_default(stream)) return fail(kInvalidParameter, "the default stream cannot be captured");
  const Device* device = device_of(stream);
  if (device == nullptr) return kInvalidParameter;
  if (const int status = refuse_in_capture(stream, "begin another")) return status;
  const Lock lock(graphs().mutex);
  const auto graph = std::make_shared<Graph>(
      Graph{++graphs().last_id, device, mode, std::this_thread::get_id(), {stream}});
  graphs().all[graph.get()] = graph;
  graphs().capturing[stream] = graph.get();
  return kOk;
}

int aclmdlRICaptureGetInfo(Stream* stream, int* status, Graph** found) {
  if (device_of(stream) == nullptr) return stream ? kInvalidParameter : kNoContext;
  const Lock lock(graphs().mutex);
  Graph* graph = capture_of(stream);
  if (status != nullptr) *status = !graph ? kNone : graph->invalid ? kInvalidated : kActive;
  if (found != nullptr) *found = graph;
  return kOk;
}

int aclmdlRICaptureEnd(Stream* stream, Graph** made) {
  if (made == nullptr) return fail(kInvalidParameter, "there is nowhere to put the graph");
  *made = nullptr;
  const Lock lock(graphs().mutex);
  Graph* graph = capture_of(stream);
  if (graph == nullptr) return fail(kStreamNotCaptured, "the stream is not in capture");
  if (stream != graph->branches[0]) {
    return fail(kCaptureUnmatched, "a capture must end on the stream that began it");
  }
  for (const Stream* branch : graph->branches) graphs().capturing.erase(branch);
  if (const int status = check_ending(*graph)) {
    graphs().all.erase(graph);
    return status;
  }
  graph->ended = true;
  *made = graph;
  return kOk;
}

int aclmdlRICaptureThreadExchangeMode(int* mode) {
  if (mode == nullptr || *mode < kGlobal || *mode > kRelaxed) {
    return fail(kInvalidParameter, "unknown capture mode");
  }
  std::swap(*mode, thread_mode);
  return kOk;
}

int aclmdlRIGetId(Graph* handle, uint32_t* id) {
  const auto graph = find_graph(handle);
  if (graph == nullptr) return no_graph();
  *id = graph->id;
  return kOk;
}

int aclmdlRIExecuteAsync(Graph* handle, Stream* stream) {
  const auto graph = find_graph(handle);
  if (graph == nullptr) return no_graph();
  if (const int status = refuse_in_capture(stream, "replay a graph")) return status;
  if (!graph->ended) return still_capturing();
  if (device_of(stream) != graph->device || current_device() != graph->device) {
    return fail(kInvalidParameter, "a graph is replayed on the device that captured it");
  }
  if (const int status = check_memory(*graph)) return status;
  while (graph->own_streams.size() + 1 < graph->branches.size()) {
    Stream*& own = graph->own_streams.emplace_back();
    aclrtCreateStream(&own);
    aclrtSetStreamFailureMode(own, true);
  }
  return replay(*graph, stream);
}

int aclmdlRIDestroy(Graph* handle) {
  const auto graph = find_graph(handle);
  if (graph == nullptr) return no_graph();
  if (!graph->ended) return still_capturing();
  for (Stream* own : graph->own_streams) aclrtDestroyStream(own);
  const Lock lock(graphs().mutex);
  graphs().all.erase(handle);
  return kOk;
}

bool opharness_sim_any_capture() {
  const Lock lock(graphs().mutex);
  return !graphs().capturing.empty();
}

// The id of the graph that a stream is being captured into, or 0.
uint32_t opharness_sim_capture_id(Stream* stream) {
  const Lock lock(graphs().mutex);
  const Graph* graph = capture_of(stream);
  return graph == nullptr ? 0 : graph->id;
}

bool opharness_sim_graph_exists(uint32_t id) {
  const Lock lock(graphs().mutex);
  return std::any_of(graphs().all.begin(), graphs().all.end(),
                     [&](const auto& entry) { return entry.second->id == id; });
}

// Records an ATen op that works on `count` spans of memory.
void opharness_sim_capture_host_op(Stream* stream, HostOp op, size_t number, const Span* spans,
                                   size_t count) {
  Task task;
  task.memory.assign(spans, spans + count);
  const Lock lock(graphs().mutex);
  if (Graph* graph = capture_of(stream)) {
    Graph::Step& step = add(*graph, stream, std::move(task));
    step.host_op = op;
    step.number = number;
  }
}

}  // extern "C"
}  // namespace sim
