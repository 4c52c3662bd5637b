#include "tools/convert/text/json_tape.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include <simdjson.h>

#include "tools/convert/cells.h"
#include "tools/convert/text/numbers.h"

namespace quire::convert {
namespace {

namespace ondemand = simdjson::ondemand;
using arrow::Status;
using simdjson::error_code;

static_assert(JsonTape::kPaddingBytes >= simdjson::SIMDJSON_PADDING);

/// Bounds recursion, here and in whatever walks the tokens.
constexpr int kMaxDepth = 500;

/// The end of the number or the word at `next`, or null if there is none.
HWY_INLINE const char* SkipLiteral(const char* next, const char* end, Token::Kind& kind) {
  const char* const start = next;
  const auto skip = [&](char c) {
    const bool found = next != end && *next == c;
    next += found;
    return found;
  };
  const auto word = [&](std::string_view text) {
    return std::string_view(next, end).starts_with(text) ? next + text.size() : nullptr;
  };
  const auto digits = [&]() __attribute__((always_inline)) {
    uint64_t ignored = 0;
    const char* const first = next;
    return (next = TakePlainDigits(next, end, ignored)) != first;
  };
  kind = *next == 'n' ? Token::kNull : *next == 't' || *next == 'f' ? Token::kBool : Token::kNumber;
  if (kind != Token::kNumber)
    return *next == 'n' ? word("null") : *next == 't' ? word("true") : word("false");
  const char* const whole = next += *next == '-';
  if (!digits()) return *start == 'N' ? word("NaN") : word("Infinity");
  if ((next - whole) * (*whole == '0') > 1 || (skip('.') && !digits())) return nullptr;
  if (skip('e') || skip('E')) {
    if (!skip('+')) skip('-');
    if (!digits()) return nullptr;
  }
  return next;
}

/// The first quote, backslash or control character, or `end`.
HWY_INLINE const char* SkipPlainText(const char* next, const char* end) {
  namespace hn = hwy::HWY_NAMESPACE;
  const ByteTag d;
  for (; next < end; next += hn::Lanes(d)) {
    const ByteVector bytes = LoadBytes(next);
    const auto control = hn::Lt(bytes, hn::Set(d, 0x20));
    const intptr_t lane = hn::FindFirstTrue(d, hn::Or(control, MatchAny(bytes, '"', '\\')));
    if (lane >= 0) return std::min(next + lane, end);
  }
  return end;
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
    slots_.clear();
    last_end_ = nullptr;
    slot_end_ = text.data();
    MakeRoom(text);
    ondemand::document document;
    SIMDJSON_TRY(
        parser_.iterate(text.data(), text.size(), text.size() + kPaddingBytes).get(document));
    ondemand::value value;
    SIMDJSON_TRY(document.get_value().get(value));
    SIMDJSON_TRY(Add({}, value, 0));
    if (!document.at_end()) return simdjson::TRAILING_CONTENT;
    last_end_ = text.data() + text.size();
    return simdjson::SUCCESS;
  }

  /// Whether `text` differs from the last one parsed only in its scalars, as most
  /// records of a log do. The tokens are then its own, for a quarter of the work.
  bool Repeats(std::string_view text) {
    if (!last_end_) return false;
    MakeRoom(text);
    const char *next = text.data(), *const end = next + text.size();
    for (const auto& [before, index] : slots_) {
      if (end - next <= std::ssize(before) || !IsSame({next, before.size()}, before)) return false;
      const char* const start = next + before.size();
      Token& token = tokens[index];
      next = *start == '"' ? TakeString(start, end, token) : SkipLiteral(start, end, token.kind);
      if (!next) return false;
      if (*start != '"') token.text = {start, next};
    }
    return IsSame({next, end}, {slot_end_, last_end_});
  }

  std::vector<Token> tokens;

 private:
  /// A scalar, and the keys and punctuation since the one before.
  struct Slot {
    std::string_view before;
    size_t token;
  };

  [[gnu::always_inline]] error_code Add(std::string_view key, ondemand::value& value, int depth) {
    std::string_view text = value.raw_json_token();
    if (text.empty()) return simdjson::TAPE_ERROR;
    if (text[0] == '{' || text[0] == '[') return AddContainer(key, value, depth, text[0]);
    while (text.size() > 1 && IsSpace(text.back())) text.remove_suffix(1);
    const char* const start = text.data();
    Slot& slot = slots_.emplace_back();
    slot.before = {std::exchange(slot_end_, start + text.size()), start};
    slot.token = tokens.size();
    Token& token = tokens.emplace_back();
    token.key = {key.data(), key.size()};
    if (text[0] != '"') {
      token.text = {text.data(), text.size()};
      return SkipLiteral(start, slot_end_, token.kind) == slot_end_ ? simdjson::SUCCESS
                                                                    : simdjson::NUMBER_ERROR;
    }
    if (!TakeString(start, slot_end_, token)) return simdjson::STRING_ERROR;
    // Consuming the value keeps a colon after it from being taken for a key's.
    return value.get_raw_json_string().error();
  }

  /// Gives the end of the string that opens at `quote`, or null if it is malformed. One without
  /// escapes is used where it lies.
  HWY_INLINE const char* TakeString(const char* quote, const char* end, Token& token) {
    const char* next = SkipPlainText(quote + 1, end);
    const char* const plain_end = next;
    while (end - next > 2 && *next == '\\') next = SkipPlainText(next + 2, end);
    if (next == end || *next != '"') return nullptr;
    token.kind = Token::kString;
    token.text = {quote + 1, next};
    const ondemand::raw_json_string raw(reinterpret_cast<const uint8_t*>(quote + 1));
    return next == plain_end || !parser_.unescape(raw, room_).get(token.text) ? next + 1 : nullptr;
  }

  void MakeRoom(std::string_view text) {
    if (unescaped_.size() < text.size() + kPaddingBytes)
      unescaped_.resize(text.size() + kPaddingBytes);
    room_ = unescaped_.data();
  }

  static bool IsSpace(char c) {
    return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t');
  }

  error_code AddContainer(std::string_view key, ondemand::value& value, int depth, char bracket) {
    if (depth >= kMaxDepth) return simdjson::DEPTH_ERROR;
    const size_t index = tokens.size();
    Token& token = tokens.emplace_back();
    token.key = key;
    token.kind = bracket == '{' ? Token::kObject : Token::kArray;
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
      std::string_view key = member.escaped_key();
      const char *const start = key.data(), *const end = start + key.size();
      if (FindAny(start, end, '\\') != end) {
        SIMDJSON_TRY(member.unescaped_key().get(key));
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
  /// For the strings that have escapes. Such keys are in the parser's own buffer.
  std::vector<uint8_t> unescaped_;
  uint8_t* room_ = nullptr;
  /// Of the last text: its scalars, the end of the last of them, and its own end if it was valid.
  std::vector<Slot> slots_;
  const char* slot_end_ = nullptr;
  const char* last_end_ = nullptr;
};

JsonTape::JsonTape() : parser_(std::make_unique<Parser>()) {}
JsonTape::~JsonTape() = default;

Status JsonTape::Parse(std::string_view text) {
  if (const error_code error = parser_->Parse(text)) return Status::Invalid(CauseOf(error));
  root_ = parser_->tokens.data();
  return Status::OK();
}

Status JsonTape::ParseNext(std::string_view text) {
  // Where records seldom repeat, only a few are tried.
  constexpr int kPatience = 16;
  if ((misses_ < kPatience || misses_ % kPatience == 0) && parser_->Repeats(text)) {
    misses_ = 0;
    return Status::OK();
  }
  ++misses_;
  return Parse(text);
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

size_t KeepLastOfEachKey(std::vector<const Token*>& members) {
  constexpr size_t kMostSearchedKeys = 64;
  std::unordered_set<std::string_view> seen;
  auto kept = members.end();
  for (auto member = members.rbegin(); member != members.rend(); ++member) {
    const std::string_view key = (*member)->key;
    const auto has_key = [key](const Token* later) { return IsSame(later->key, key); };
    const bool is_last = members.size() > kMostSearchedKeys
                             ? seen.insert(key).second
                             : std::none_of(kept, members.end(), has_key);
    if (is_last) *--kept = *member;
  }
  const size_t dropped = kept - members.begin();
  members.erase(members.begin(), kept);
  return dropped;
}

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
