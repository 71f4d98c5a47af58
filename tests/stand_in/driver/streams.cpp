// Streams and events.
#include "driver/driver.hpp"
#include "driver/entry_points.hpp"

namespace stand_in {
namespace {

constexpr Handle legacy_handle = 1, per_thread_handle = 2;

void create_stream(Handle* handle, unsigned flags) {
  constexpr unsigned non_blocking = 1;
  Context& context = current_context();
  require(handle != nullptr && flags <= non_blocking, "a null result or unknown flags");
  std::erase_if(context.streams,
                [](const auto& stream) { return stream->destroyed && stream->queue.empty(); });
  *handle = driver().streams.add(context.streams.emplace_back(std::make_shared<Stream>(context, flags == 0)));
}

// Its work still runs, when the context is synchronized.
void destroy_stream(Handle handle) {
  Stream& stream = *driver().streams.at(handle);
  stream.context.checked();
  stream.destroyed = true;
  stream.capture.reset();
  driver().streams.remove(handle);
}

void synchronize_stream(Handle handle) {
  Stream& stream = stream_at(handle);
  if (stream.capture) {
    stream.capture->invalidated = true;
    fail(Status::capture_unsupported, "the stream is capturing");
  }
  stream.check_implicit_capture();
  check_safe_during_capture();
  if (&stream == stream.context.legacy.get()) stream.submit([] {});  // To wait for the blocking streams.
  wait_for(stream.end());
}

void get_context(Handle handle, Context** context) { output(context) = &stream_at(handle).context; }

void create_event(Handle* handle, unsigned flags) {
  constexpr unsigned blocking_sync = 1, disable_timing = 2;
  Context& context = current_context();
  require(handle != nullptr && flags <= (blocking_sync | disable_timing), "a null result or unknown flags");
  *handle = driver().events.add(Event{&context, (flags & disable_timing) == 0});
}

void record_event(Handle handle, Handle stream_handle) {
  Event& event = *driver().events.at(handle);
  Stream& stream = stream_at(stream_handle);
  require(event.context == &stream.context, "the event is of another context", Status::invalid_handle);
  const auto time = std::make_shared<Event::Time>();
  stream.submit([time] { *time = std::chrono::steady_clock::now(); });
  event = {event.context, event.timed, stream.capture.has_value(), stream.end(), time};
}

Event& event_outside_capture(Handle handle) {
  Event& event = *driver().events.at(handle);
  event.context->checked();
  if (event.captured && event.mark.stream->capture) event.mark.stream->capture->invalidated = true;
  require(!event.captured, "the event was last recorded in a capture", Status::captured_event);
  return event;
}

void synchronize_event(Handle handle) {
  const Event& event = event_outside_capture(handle);
  check_safe_during_capture();
  if (event.mark.stream) wait_for(event.mark);
}

void elapsed_time(float* milliseconds, Handle start, Handle end) {
  const auto time_of = [](Handle handle) {
    const Event& event = event_outside_capture(handle);
    require(event.timed && event.time, "the event is untimed or was never recorded", Status::invalid_handle);
    require(event.mark.stream->completed >= event.mark.tasks, "", Status::not_ready);
    return *event.time;
  };
  output(milliseconds) = std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
}

void destroy_event(Handle handle) {
  driver().events.at(handle)->context->checked();
  driver().events.remove(handle);
}

}  // namespace

Stream& stream_at(Handle handle) {
  if (handle > per_thread_handle) {
    Stream& stream = *driver().streams.at(handle);
    stream.context.checked();
    return stream;
  }
  Context& context = current_context();
  if (handle <= legacy_handle) return *context.legacy;
  std::shared_ptr<Stream>& stream = context.per_thread[std::this_thread::get_id()];
  if (!stream) stream = context.streams.emplace_back(std::make_shared<Stream>(context, true));
  return *stream;
}

void Stream::check_implicit_capture() {
  if (this != context.legacy.get()) return;
  bool conflicts = false;
  for (const auto& other : context.streams) {
    if (other->blocking && other->capture) conflicts = other->capture->invalidated = true;
  }
  require(!conflicts, "the legacy stream is used while a blocking stream is capturing",
          Status::capture_implicit);
}

void Stream::submit(Task task) {
  if (capture) {
    require(!capture->invalidated, "", Status::capture_invalidated);
    capture->graph->tasks.push_back(std::move(task));
    return;
  }
  check_implicit_capture();
  std::vector<Mark> after;
  if (blocking) after.push_back(context.legacy->end());
  if (this == context.legacy.get()) {
    for (const auto& other : context.streams) {
      if (other->blocking && !other->queue.empty()) after.push_back(other->end());
    }
  }
  queue.push_back({std::move(task), std::move(after)});
}

void wait_for(const Mark& mark) {
  Stream& stream = *mark.stream;
  while (stream.completed < mark.tasks) {
    for (const Mark& earlier : stream.queue.front().after) wait_for(earlier);
    const Task task = std::move(stream.queue.front().task);
    stream.queue.pop_front();
    ++stream.completed;
    try {
      task();
    } catch (const Failure& failure) {
      stream.context.poison = failure;
      throw;
    }
  }
}

void Context::synchronize() {
  checked();
  for (const auto& stream : streams) wait_for(stream->end());
  wait_for(legacy->end());
}

void add_stream_functions(EntryPoints& table) {
  table.add<create_stream>("cuStreamCreate");
  table.add<destroy_stream>("cuStreamDestroy");
  table.add<synchronize_stream>("cuStreamSynchronize");
  table.add<get_context>("cuStreamGetCtx");
  table.add<create_event>("cuEventCreate");
  table.add<record_event>("cuEventRecord");
  table.add<synchronize_event>("cuEventSynchronize");
  table.add<elapsed_time>("cuEventElapsedTime");
  table.add<destroy_event>("cuEventDestroy");
}

}  // namespace stand_in
