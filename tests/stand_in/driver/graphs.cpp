// Stream capture, and the graphs that it makes.
#include "driver/driver.hpp"
#include "driver/entry_points.hpp"

namespace stand_in {
namespace {

thread_local CaptureMode thread_mode = CaptureMode::global;

void check_mode(CaptureMode mode) {
  require(mode >= CaptureMode::global && mode <= CaptureMode::relaxed, "unknown capture mode");
}

void exchange_mode(CaptureMode* mode) {
  check_mode(output(mode));
  std::swap(*mode, thread_mode);
}

void is_capturing(Handle handle, int* status) {
  enum { none, active, invalidated };
  const Stream& stream = stream_at(handle);
  for (const auto& other : stream.context.streams) {
    require(&stream != stream.context.legacy.get() || !other->blocking || !other->capture, "",
            Status::capture_implicit);
  }
  output(status) = !stream.capture ? none : stream.capture->invalidated ? invalidated : active;
}

void begin_capture(Handle handle, CaptureMode mode) {
  Stream& stream = stream_at(handle);
  check_mode(mode);
  require(&stream != stream.context.legacy.get(), "the legacy stream cannot capture",
          Status::capture_unsupported);
  require(!stream.capture, "the stream is already capturing", Status::illegal_state);
  stream.capture = {mode, std::this_thread::get_id(), std::make_shared<Graph>()};
  stream.capture->graph->context = &stream.context;
}

void end_capture(Handle handle, Handle* graph) {
  Stream& stream = stream_at(handle);
  output(graph) = 0;
  require(stream.capture.has_value(), "the stream is not capturing", Status::illegal_state);
  require(
      stream.capture->mode == CaptureMode::relaxed || stream.capture->thread == std::this_thread::get_id(),
      "another thread began the capture", Status::capture_wrong_thread);
  const Capture capture = *std::exchange(stream.capture, std::nullopt);
  require(!capture.invalidated, "", Status::capture_invalidated);
  *graph = driver().graphs.add(capture.graph);
}

void instantiate(Handle* executable, Handle handle, unsigned long long flags) {
  constexpr unsigned auto_free_on_launch = 1;
  current_context();
  require(executable != nullptr && flags <= auto_free_on_launch, "a null result or unknown flags");
  const std::shared_ptr<Graph>& graph = driver().graphs.at(handle);
  require(!graph->allocates || graph.use_count() == 1, "a graph that allocates can have only one executable",
          Status::not_supported);
  *executable = driver().executables.add(Executable{graph, flags == auto_free_on_launch});
}

void launch(Handle handle, Handle stream_handle) {
  Executable& executable = *driver().executables.at(handle);
  Stream& stream = stream_at(stream_handle);
  require(executable.graph->context == &stream.context, "the graph is of another context");
  if (stream.capture) {
    stream.capture->invalidated = true;
    fail(Status::capture_unsupported, "a graph's launch cannot be captured");
  }
  for (const std::uint64_t address : executable.graph->unfreed) {
    Allocation& allocation = *driver().memory.find(address);
    require(allocation.released || !executable.launched || executable.frees_on_launch,
            "what the graph's last launch allocated is not freed");
    allocation.released = false;
  }
  stream.submit([tasks = executable.graph->tasks] {
    for (const Task& task : tasks) task();
  });
  executable.launched = true;
}

void destroy_graph(Handle handle) { driver().graphs.remove(handle); }
void destroy_executable(Handle handle) { driver().executables.remove(handle); }

}  // namespace

void check_safe_during_capture() {
  if (thread_mode == CaptureMode::relaxed) return;
  bool forbidden = false;
  for (const Context& context : driver().contexts) {
    for (const auto& stream : context.streams) {
      if (!stream->capture) continue;
      Capture& capture = *stream->capture;
      const bool forbids = capture.thread == std::this_thread::get_id()
                               ? capture.mode != CaptureMode::relaxed
                               : capture.mode == CaptureMode::global && thread_mode == CaptureMode::global;
      if (forbids) forbidden = capture.invalidated = true;
    }
  }
  require(!forbidden, "not permitted while a stream is capturing", Status::capture_unsupported);
}

void add_graph_functions(EntryPoints& table) {
  table.add<exchange_mode>("cuThreadExchangeStreamCaptureMode");
  table.add<is_capturing>("cuStreamIsCapturing");
  table.add<begin_capture>("cuStreamBeginCapture");
  table.add<end_capture>("cuStreamEndCapture");
  table.add<instantiate>("cuGraphInstantiateWithFlags");
  table.add<launch>("cuGraphLaunch");
  table.add<destroy_graph>("cuGraphDestroy");
  table.add<destroy_executable>("cuGraphExecDestroy");
}

}  // namespace stand_in
