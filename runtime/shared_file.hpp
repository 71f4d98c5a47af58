#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

// Files of the user's that several processes read and change. Errors give the cause, without the path.
namespace primjit::detail {

// Of a regular file.
std::string read_file(const std::string& path, std::size_t most_bytes);

// Replaces the file's text by change(text), under a lock, so that no other update is lost. A missing file
// counts as empty, and is created with its folder. Whenever the process dies, the file has all of the old
// text or of the new.
void update_file(const std::string& path, std::size_t most_bytes,
                 const std::function<std::string(const std::string&)>& change);

// For a folder in which anyone may write: it refuses a link, and a file of another user's. It creates the
// file.
void append_to_own_file(const std::string& path, std::string_view text);

}  // namespace primjit::detail
