#pragma once

#include <gtest/gtest.h>
#include <primjit/primjit.h>

#include <memory>
#include <string>
#include <vector>

#include "tests/support/fixtures.hpp"

// As in C, the fields that an initializer leaves out are meant to be zeros.
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

namespace primjit::test {

using TensorPointer = const primjit_memory_desc_t*;

inline testing::AssertionResult ok(primjit_status_t status) {
  if (status == primjit_success) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << status << ": " << primjit_last_error();
}

// Whether a call failed with this status and left a message that has `words` in it.
inline testing::AssertionResult fails(primjit_status_t status, const std::string& words,
                                      primjit_status_t expected = primjit_invalid_arguments) {
  const std::string message = primjit_last_error();
  if (status == expected && message.find(words) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << status << ": " << message;
}

// Makes handles, and destroys them after the test in the order in which they were made, which is the
// hardest for those that depend on others.
class CTest : public SettingsTest {
 protected:
  ~CTest() override {
    for (std::shared_ptr<void>& handle : handles_) handle.reset();
  }

  template <class Handle, class... Params, class... Args>
  Handle* make(primjit_status_t (*create)(Handle**, Params...), void (*destroy)(Handle*), Args... args) {
    Handle* handle = nullptr;
    EXPECT_TRUE(ok(create(&handle, args...)));
    handles_.emplace_back(handle, destroy);
    return handle;
  }

  static primjit_memory_desc_t tensor(const std::vector<int64_t>& dims, const char* tag = "x",
                                      primjit_data_type_t type = primjit_f32) {
    primjit_memory_desc_t desc{};
    EXPECT_TRUE(
        ok(primjit_memory_desc_init_by_tag(&desc, static_cast<int>(dims.size()), dims.data(), type, tag)));
    return desc;
  }

  static std::string text(const primjit_memory_desc_t& desc) {
    std::array<char, 200> buffer{};
    EXPECT_TRUE(ok(primjit_memory_desc_to_string(&desc, buffer.data(), buffer.size(), nullptr)));
    return buffer.data();
  }

  primjit_memory_t memory(const primjit_memory_desc_t& desc, void* handle) {
    return make(primjit_memory_create, primjit_memory_destroy, &desc, engine, handle);
  }

  primjit_primitive_desc_t describe(const void* operation, const primjit_primitive_attr_t* attr = nullptr,
                                    const_primjit_primitive_desc_t hint = nullptr) {
    return make(primjit_primitive_desc_create, primjit_primitive_desc_destroy, operation, attr, engine, hint);
  }

  primjit_primitive_t primitive(const void* operation, const primjit_primitive_attr_t* attr = nullptr) {
    return make(primjit_primitive_create, primjit_primitive_destroy, describe(operation, attr));
  }

  primjit_status_t try_to_describe(const void* operation, const primjit_primitive_attr_t* attr = nullptr,
                                   const_primjit_primitive_desc_t hint = nullptr) {
    primjit_primitive_desc_t desc = nullptr;
    const primjit_status_t status = primjit_primitive_desc_create(&desc, operation, attr, engine, hint);
    primjit_primitive_desc_destroy(desc);
    return status;
  }

  template <class T>
  static T query(const_primjit_primitive_desc_t desc, primjit_query_t what, int index = 0) {
    T result{};
    EXPECT_TRUE(ok(primjit_primitive_desc_query(desc, what, index, &result)));
    return result;
  }

 private:
  std::vector<std::shared_ptr<void>> handles_;

 protected:
  primjit_engine_t engine = make(primjit_engine_create, primjit_engine_destroy, primjit_cpu, 0);
  primjit_stream_t c_stream = make(primjit_stream_create, primjit_stream_destroy, engine, nullptr);
};

}  // namespace primjit::test
