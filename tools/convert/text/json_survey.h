#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tools/convert/text/json_tape.h"
#include "tools/convert/text/layout.h"

namespace quire::convert {

/// Everything that has stood at one place in the records.
struct Shape {
  explicit Shape(std::string_view name = {}, int depth = 0) : name(name), depth(depth) {}

  void Add(const Token& token);
  /// Leaves `later` unusable.
  void Merge(Shape& later);
  /// Makes maps of the objects, here and below, that have over `most_keys` keys, each of them rare.
  void FindMaps(size_t most_keys);

  /// Here and below.
  size_t CountKeys() const;
  bool Has(Token::Kind kind) const { return (kinds >> kind & 1) != 0; }

  const std::string name;
  const int depth;
  /// A bit for each `Token::Kind` seen.
  uint8_t kinds = 0;
  int64_t count = 0;

  NumberProfile numbers;
  bool has_huge_exponent = false;
  /// While every string is a date or a time.
  std::optional<MomentProfile> moments = MomentProfile();
  /// Whether every string is `NaN` or an infinity, as we write those.
  bool strings_are_floats = true;

  std::unique_ptr<Shape> element;

  int64_t objects = 0;
  /// The values of a key that the same object has again later.
  int64_t overridden = 0;
  std::vector<std::unique_ptr<Shape>> fields;
  /// Once the keys have proved endless: the values of those that are not in `fields`.
  std::unique_ptr<Shape> rest;

 private:
  void AddString(std::string_view text);
  void AddMembers(const Token& object);
  Shape& FieldFor(std::string_view key, size_t& guess);
  Shape& FindField(std::string_view key, size_t& guess);
  void CollapseIfSparse(size_t most_keys);
  void Collapse();
  void MoveToRest(const std::function<bool(const Shape& field)>& stays);

  std::unordered_map<std::string_view, size_t> places_;
  /// The members of the current object that went to `rest`.
  std::vector<const Token*> pooled_;
  /// The number of the parent's object in which this key last stood.
  int64_t last_object_ = 0;
};

class JsonSurvey final : public Survey {
 public:
  void Merge(Survey& later) override { root.Merge(static_cast<JsonSurvey&>(later).root); }
  size_t CountNames() const override { return root.CountKeys(); }
  arrow::Result<Plan> Resolve(const InputOptions& options, bool must_go_on) override;

  Shape root;
};

}  // namespace quire::convert
