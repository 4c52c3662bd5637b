#include "tools/convert/text/json_tape.h"

#include <simdjson.h>

#include "tools/convert/cells.h"

namespace quire::convert {
namespace {

namespace ondemand = simdjson::ondemand;
using arrow::Status;
using simdjson::error_code;

static_assert(JsonTape::kPaddingBytes >= simdjson::SIMDJSON_PADDING);

/// Bounds recursion, here and in whatever walks the tokens.
constexpr int kMaxDepth = 500;

bool IsNumber(std::string_view text) {
  const char* next = text.data();
  const char* const end = next + text.size();
  const auto skip = [&](char c) { return next != end && *next == c && (++next, true); };
  const auto digits = [&] {
    const char* start = next;
    while (next != end && static_cast<uint8_t>(*next - '0') < 10) ++next;
    return next != start;
  };
  skip('-');
  if (!skip('0') && !digits()) return text == "NaN" || std::string_view(next, end) == "Infinity";
  if (skip('.') && !digits()) return false;
  if (skip('e') || skip('E')) {
    if (!skip('+')) skip('-');
    if (!digits()) return false;
  }
  return next == end;
}

std::string_view CauseOf(error_code error) {
  switch (error) {
    case simdjson::UTF8_ERROR:
      return kNotUtf8;
    case simdjson::UNCLOSED_STRING:
      return "malformed JSON: a string is not closed";
    case simdjson::UNESCAPED_CHARS:
      return "malformed JSON: a string holds a raw control character";
    case simdjson::STRING_ERROR:
      return "malformed JSON: a string holds a bad escape or half of a surrogate pair";
    case simdjson::NUMBER_ERROR:
      return "malformed JSON: a value is neither a number, a quoted string, true, false nor null";
    case simdjson::INCOMPLETE_ARRAY_OR_OBJECT:
      return "malformed JSON: it is cut short, or other text follows it";
    case simdjson::TRAILING_CONTENT:
      return "malformed JSON: other text follows the value";
    case simdjson::DEPTH_ERROR:
      return "JSON nests more than 500 levels deep";
    case simdjson::SCALAR_DOCUMENT_AS_VALUE:
      return "expected a JSON object";
    case simdjson::MEMALLOC:
      return "out of memory";
    default:
      return "malformed JSON: a comma, colon, quote or bracket is missing or out of place";
  }
}

}  // namespace

class JsonTape::Parser {
 public:
  error_code Parse(std::string_view text) {
    tokens.clear();
    has_escapes_ = text.find('\\') != std::string_view::npos;
    ondemand::document document;
    SIMDJSON_TRY(
        parser_.iterate(text.data(), text.size(), text.size() + kPaddingBytes).get(document));
    ondemand::value value;
    SIMDJSON_TRY(document.get_value().get(value));
    SIMDJSON_TRY(Add({}, value, 0));
    return document.at_end() ? simdjson::SUCCESS : simdjson::TRAILING_CONTENT;
  }

  std::vector<Token> tokens;

 private:
  [[gnu::always_inline]] error_code Add(std::string_view key, ondemand::value& value, int depth) {
    std::string_view text = value.raw_json_token();
    if (text.starts_with('{') || text.starts_with('['))
      return AddContainer(key, value, depth, text[0]);
    while (!text.empty() && static_cast<uint8_t>(text.back()) <= ' ') text.remove_suffix(1);
    Token::Kind kind = Token::kNumber;
    if (text.starts_with('"')) {
      kind = Token::kString;
      // Also consumes the value, which keeps a colon after it from being taken for a key's.
      if (has_escapes_) {
        SIMDJSON_TRY(value.get_string().get(text));
      } else {
        SIMDJSON_TRY(value.get_raw_json_string().error());
        text = text.substr(1, text.size() - 2);
      }
    } else if (text == "null") {
      kind = Token::kNull;
    } else if (text == "true" || text == "false") {
      kind = Token::kBool;
    } else if (!IsNumber(text)) {
      return simdjson::NUMBER_ERROR;
    }
    tokens.push_back({key, text, 1, kind});
    return simdjson::SUCCESS;
  }

  error_code AddContainer(std::string_view key, ondemand::value& value, int depth, char bracket) {
    if (depth >= kMaxDepth) return simdjson::DEPTH_ERROR;
    const size_t index = tokens.size();
    tokens.push_back({key, {}, 1, bracket == '{' ? Token::kObject : Token::kArray});
    SIMDJSON_TRY(bracket == '{' ? AddMembers(value, depth + 1) : AddElements(value, depth + 1));
    tokens[index].size = tokens.size() - index;
    return simdjson::SUCCESS;
  }

  error_code AddMembers(ondemand::value& value, int depth) {
    ondemand::object object;
    SIMDJSON_TRY(value.get_object().get(object));
    for (auto result : object) {
      SIMDJSON_TRY(result.error());
      ondemand::field& member = result.value_unsafe();
      std::string_view key;
      if (has_escapes_) {
        SIMDJSON_TRY(member.unescaped_key().get(key));
      } else {
        key = member.escaped_key();
      }
      SIMDJSON_TRY(Add(key, member.value(), depth));
    }
    return simdjson::SUCCESS;
  }

  error_code AddElements(ondemand::value& value, int depth) {
    ondemand::array array;
    SIMDJSON_TRY(value.get_array().get(array));
    for (auto element : array) {
      SIMDJSON_TRY(element.error());
      SIMDJSON_TRY(Add({}, element.value_unsafe(), depth));
    }
    return simdjson::SUCCESS;
  }

  ondemand::parser parser_;
  /// Without any, strings are used where they lie.
  bool has_escapes_ = false;
};

JsonTape::JsonTape() : parser_(std::make_unique<Parser>()) {}
JsonTape::~JsonTape() = default;

Status JsonTape::Parse(std::string_view text) {
  if (const error_code error = parser_->Parse(text)) return Status::Invalid(CauseOf(error));
  root_ = parser_->tokens.data();
  return Status::OK();
}

Status JsonTape::ParseValue(std::string_view text) {
  copy_.assign("[").append(text).append("]").append(kPaddingBytes, ' ');
  ARROW_RETURN_NOT_OK(Parse({copy_.data(), text.size() + 2}));
  if (root_->size == 1 || root_->begin()->end() != root_->end()) {
    return Status::Invalid("expected one JSON value");
  }
  root_ = root_->begin();
  return Status::OK();
}

bool IsUtf8(std::string_view text) { return simdjson::validate_utf8(text); }

void AppendJson(const Token& token, std::string& out) {
  if (token.kind == Token::kString) return AppendJsonString(token.text, out);
  if (token.kind < Token::kString) {
    out += token.text;
    return;
  }
  const bool is_object = token.kind == Token::kObject;
  out += is_object ? '{' : '[';
  for (const Token* child = token.begin(); child != token.end(); child = child->end()) {
    if (child != token.begin()) out += ',';
    if (is_object) {
      AppendJsonString(child->key, out);
      out += ':';
    }
    AppendJson(*child, out);
  }
  out += is_object ? '}' : ']';
}

}  // namespace quire::convert
