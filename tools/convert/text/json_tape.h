#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/status.h>

namespace quire::convert {

/// One JSON value. The members or elements of a container follow it in memory.
struct Token {
  enum Kind : uint8_t { kNull, kBool, kNumber, kString, kArray, kObject };

  /// Its name, if it is a member of an object.
  std::string_view key;
  /// A string without its quotes and escapes; a number or a boolean exactly as written.
  std::string_view text;
  /// This token and all those within it.
  uint32_t size = 1;
  Kind kind = kNull;

  /// Visit the children with `for (child = begin(); child != end(); child = child->end())`.
  const Token* begin() const { return this + 1; }
  const Token* end() const { return this + size; }
};

/// Checks one JSON text whole and flattens it, so that nothing acts on half of a bad record.
/// Beyond the standard it takes `NaN` and `Infinity`, which Python writes. The tokens are valid
/// until the next parse, and as long as the text.
class JsonTape {
 public:
  /// The bytes that must be readable after the text given to `Parse`.
  static constexpr size_t kPaddingBytes = 64;

  JsonTape();
  ~JsonTape();

  /// `text` must be an object or an array.
  arrow::Status Parse(std::string_view text);
  /// The same, and quicker, for valid UTF-8, if the last text that was parsed is still in place.
  arrow::Status ParseNext(std::string_view text);
  /// Any value; `text` is copied and needs no padding.
  arrow::Status ParseValue(std::string_view text);

  const Token& root() const { return *root_; }

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
  const Token* root_ = nullptr;
  std::string copy_;
  /// The texts since one repeated the shape of that before it.
  int64_t misses_ = 0;
};

/// Drops the members whose key a later one has, and says how many those were.
size_t KeepLastOfEachKey(std::vector<const Token*>& members);

/// On one line, with numbers as they were written.
void AppendJson(const Token& token, std::string& out);

/// By simdjson's validator, which CSV shares.
bool IsUtf8(std::string_view text);
inline constexpr std::string_view kNotUtf8 =
    "the text is not UTF-8; --encoding names another, such as windows-1252 or utf-16";

}  // namespace quire::convert
