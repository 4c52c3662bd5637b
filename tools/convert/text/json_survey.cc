#include "tools/convert/text/json_survey.h"

#include <algorithm>
#include <bit>

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "format/limits.h"
#include "tools/convert/cells.h"
#include "tools/convert/text/builder.h"

namespace quire::convert {
namespace {

using arrow::Type;

/// Deeper values stay JSON text. A map takes two of the format's levels.
constexpr int kMaxTypedDepth = (format::kMaxNesting - 4) / 2;
/// With more keys than this, of which an object has on average under one in `kRarity`, a nested
/// object is a map. The records themselves may have more, since their keys are the columns.
constexpr size_t kMostStructKeys = 100;
constexpr size_t kMostColumnKeys = 1'000;
constexpr int64_t kRarity = 20;
/// While records are still being read, judgement waits until memory calls for it.
constexpr size_t kMostPendingKeys = 16'384;
/// Beyond this, even keys that most objects have become a map.
constexpr size_t kMostKeys = 200'000;

/// Gives each place its type.
class Typer {
 public:
  explicit Typer(const InputOptions& options) : options_(options) {}

  /// `known` may be null.
  TypePtr TypeOf(const Shape& shape, const std::string& path, const TypePtr& known) const {
    if (known && known->id() != Type::NA) return Extend(shape, path, known);
    const unsigned kinds = shape.kinds & ~(1U << Token::kNull);
    if (kinds == 0) return arrow::null();
    if (shape.Has(Token::kNumber) && (kinds == 1U << Token::kNumber || IsFloatsWithNames(shape))) {
      return NumberType(shape, path);
    }
    if (!std::has_single_bit(kinds)) return KeepAsJson(path, "holds " + KindsOf(shape));
    if (shape.Has(Token::kBool)) return arrow::boolean();
    if (shape.Has(Token::kString)) {
      const TypePtr type =
          shape.moments && shape.moments->are_uniform_iso() ? shape.moments->Type() : nullptr;
      return type ? type : arrow::utf8();
    }
    if (shape.depth >= kMaxTypedDepth) return KeepAsJson(path, "nests too deeply");
    if (shape.Has(Token::kArray))
      return arrow::list(shape.element ? TypeOf(*shape.element, path, nullptr) : arrow::null());
    if (!shape.rest) return arrow::struct_(FieldsOf(shape, path, {}));
    NoteRepeatedKeys(shape, path);
    return arrow::map(arrow::utf8(), TypeOf(*shape.rest, path, nullptr));
  }

  /// Those of `known` first, then the new ones.
  arrow::FieldVector FieldsOf(const Shape& shape, const std::string& path,
                              arrow::FieldVector known) const {
    NoteRepeatedKeys(shape, path);
    std::unordered_map<std::string, size_t> places;
    for (size_t i = 0; i < known.size(); ++i) {
      places.emplace(known[i]->name(), i);
      known[i] = known[i]->WithNullable(true);
    }
    for (const auto& field : shape.fields) {
      const auto [place, is_new] = places.emplace(field->name, known.size());
      if (is_new) known.push_back(arrow::field(field->name, arrow::null()));
      auto& held = known[place->second];
      const TypePtr forced = shape.depth == 0 ? ForcedType(options_, field->name) : nullptr;
      held = held->WithType(forced ? forced
                                   : TypeOf(*field,
                                            path.empty() ? field->name : path + "." + field->name,
                                            held->type()));
    }
    return known;
  }

 private:
  void NoteRepeatedKeys(const Shape& shape, const std::string& path) const {
    if (shape.overridden == 0) return;
    options_.notify(fmt::format("{} have a key twice; the last value stands, which drops {}",
                                path.empty() ? "records" : "objects in " + Quoted(path),
                                Counted(shape.overridden, "value")));
  }

  static bool IsFloatsWithNames(const Shape& shape) {
    return shape.kinds >> Token::kNumber == 0b11 && !shape.Has(Token::kBool) &&
           shape.strings_are_floats;
  }

  static std::string KindsOf(const Shape& shape) {
    constexpr std::string_view kNames[] = {"",        "booleans", "numbers",
                                           "strings", "arrays",   "objects"};
    std::vector<std::string_view> names;
    for (uint8_t kind = Token::kBool; kind <= Token::kObject; ++kind) {
      if (shape.Has(static_cast<Token::Kind>(kind))) names.push_back(kNames[kind]);
    }
    return fmt::format("{}", fmt::join(names, " and "));
  }

  TypePtr KeepAsJson(const std::string& path, std::string_view reason) const {
    options_.notify(fmt::format("field {} {}, so it is kept as JSON text", Quoted(path), reason));
    return JsonType();
  }

  TypePtr NumberType(const Shape& shape, const std::string& path) const {
    NumberProfile numbers = shape.numbers;
    if (shape.Has(Token::kString)) numbers.Add({.text = "NaN", .is_finite = false});
    const TypePtr type = shape.has_huge_exponent ? nullptr : numbers.Type();
    return type ? type : KeepAsJson(path, "has numbers that no one type holds exactly");
  }

  /// `known`, with whatever it needs added. What it cannot hold is refused record by record.
  TypePtr Extend(const Shape& shape, const std::string& path, const TypePtr& known) const {
    switch (known->id()) {
      case Type::STRUCT:
        return arrow::struct_(FieldsOf(shape, path, known->fields()));
      case Type::MAP:
        NoteRepeatedKeys(shape, path);
        return known;
      case Type::LIST:
      case Type::LARGE_LIST: {
        if (!shape.element) return known;
        const auto item =
            known->field(0)->WithType(TypeOf(*shape.element, path, known->field(0)->type()));
        return known->id() == Type::LIST ? arrow::list(item->WithNullable(true))
                                         : arrow::large_list(item->WithNullable(true));
      }
      default:
        return KnownOrWider(known, shape.Has(Token::kNumber) ? &shape.numbers : nullptr,
                            shape.moments ? &*shape.moments : nullptr);
    }
  }

  const InputOptions& options_;
};

/// Whether no further records without new keys could make a map of an object, or the reverse.
bool HasFewKeys(const Shape& shape, size_t most_keys) {
  const auto has_few = [](const auto& child) {
    return !child || HasFewKeys(*child, kMostStructKeys);
  };
  return !shape.rest && shape.fields.size() <= most_keys && has_few(shape.element) &&
         std::ranges::all_of(shape.fields, has_few);
}

void MergeInto(std::unique_ptr<Shape>& held, std::unique_ptr<Shape>& later) {
  if (held && later) held->Merge(*later);
  if (!held) held = std::move(later);
}

}  // namespace

void Shape::Add(const Token& token) {
  ++count;
  kinds |= 1U << token.kind;
  if (token.kind == Token::kString) {
    if (moments || strings_are_floats) AddString(token.text);
  } else if (token.kind == Token::kNumber) {
    Number number;
    if (ParsePaddedNumber(token.text, '.', number)) {
      numbers.Add(number);
    } else {
      has_huge_exponent = true;
    }
  } else if (token.kind == Token::kObject && depth < kMaxTypedDepth) {
    AddMembers(token);
  } else if (token.kind == Token::kArray && depth < kMaxTypedDepth && token.size > 1) {
    if (!element) element = std::make_unique<Shape>("", depth + 1);
    for (const Token* item = token.begin(); item != token.end(); item = item->end())
      element->Add(*item);
  }
}

void Shape::AddString(std::string_view text) {
  strings_are_floats &= text == "NaN" || text == "Infinity" || text == "-Infinity";
  if (!moments) return;
  Moment moment;
  if (ParseMoment(text, moment)) {
    moments->Add(moment);
  } else {
    moments.reset();
  }
}

/// `guess` is the place after that of the previous key: records mostly repeat one order.
HWY_INLINE Shape& Shape::FieldFor(std::string_view key, size_t& guess) {
  if (guess >= fields.size() || !IsSame(fields[guess]->name, key)) return FindField(key, guess);
  return *fields[guess++];
}

void Shape::AddMembers(const Token& object) {
  ++objects;
  const size_t keys_before = fields.size();
  size_t guess = 0;
  for (const Token* member = object.begin(); member != object.end(); member = member->end()) {
    Shape& field = FieldFor(member->key, guess);
    if (&field == rest.get()) {
      pooled_.push_back(member);
    } else {
      overridden += std::exchange(field.last_object_, objects) == objects;
    }
    field.Add(*member);
  }
  if (pooled_.size() > 1) overridden += static_cast<int64_t>(KeepLastOfEachKey(pooled_));
  pooled_.clear();
  // Checked each time the number of keys doubles. The columns are judged only as blocks merge, so
  // that a common key is never among the rare ones of some block.
  if (depth > 0 && std::bit_width(keys_before) != std::bit_width(fields.size()))
    CollapseIfSparse(kMostPendingKeys - 1);
}

Shape& Shape::FindField(std::string_view key, size_t& guess) {
  const auto found = places_.find(key);
  if (found == places_.end() && rest) return *rest;
  guess = found == places_.end() ? fields.size() : found->second;
  if (guess == fields.size()) {
    fields.push_back(std::make_unique<Shape>(key, depth + 1));
    places_.emplace(fields.back()->name, guess);
  }
  return *fields[guess++];
}

void Shape::Merge(Shape& later) {
  kinds |= later.kinds;
  count += later.count;
  numbers.Merge(later.numbers);
  has_huge_exponent |= later.has_huge_exponent;
  if (moments && later.moments) moments->Merge(*later.moments);
  if (!later.moments) moments.reset();
  strings_are_floats &= later.strings_are_floats;
  MergeInto(element, later.element);
  objects += later.objects;
  overridden += later.overridden;
  size_t guess = 0;
  for (const auto& field : later.fields) FieldFor(field->name, guess).Merge(*field);
  if (later.rest) {
    if (!rest) Collapse();
    rest->Merge(*later.rest);
    // Values of any other key may be among those that `later` has pooled.
    MoveToRest([&](const Shape& field) { return later.places_.contains(field.name); });
  }
  if (!later.fields.empty()) CollapseIfSparse(kMostPendingKeys);
}

void Shape::CollapseIfSparse(size_t most_keys) {
  if (rest || fields.size() <= most_keys) return;
  int64_t members = 0;
  for (const auto& field : fields) members += field->count;
  if (fields.size() > kMostKeys || members * kRarity < objects * std::ssize(fields)) Collapse();
}

void Shape::Collapse() {
  rest = std::make_unique<Shape>("", depth + 1);
  // The records themselves keep their common keys as columns.
  MoveToRest([&](const Shape& field) {
    return depth == 0 && field.count > 1 && field.count * kRarity >= objects &&
           fields.size() < kMostKeys;
  });
}

void Shape::MoveToRest(const std::function<bool(const Shape& field)>& stays) {
  places_.clear();
  for (auto& field : std::exchange(fields, {})) {
    if (stays(*field)) {
      places_.emplace(field->name, fields.size());
      fields.push_back(std::move(field));
    } else {
      rest->Merge(*field);
    }
  }
}

void Shape::FindMaps(size_t most_keys) {
  CollapseIfSparse(most_keys);
  for (const auto& field : fields) field->FindMaps(kMostStructKeys);
  if (element) element->FindMaps(kMostStructKeys);
  if (rest) rest->FindMaps(kMostStructKeys);
}

size_t Shape::CountKeys() const {
  size_t keys = element ? element->CountKeys() : 0;
  for (const auto& field : fields) keys += 1 + field->CountKeys();
  return keys;
}

arrow::Result<Plan> JsonSurvey::Resolve(const InputOptions& options, bool) {
  root.FindMaps(kMostColumnKeys);
  const Typer typer(options);
  arrow::FieldVector known;
  if (options.known) known = options.known->fields();
  arrow::FieldVector fields = typer.FieldsOf(root, "", std::move(known));
  Plan plan{.required = options.required,
            .spelling = {.date_order = options.date_order,
                         .may_round = !options.known,
                         .is_uniform_iso = true},
            .is_settled = !fields.empty() && HasFewKeys(root, kMostColumnKeys)};
  if (root.rest) {
    std::string name = "_other";
    while (std::ranges::any_of(root.fields, [&](const auto& field) { return field->name == name; }))
      name += '_';
    std::erase_if(fields, [&](const auto& field) { return field->name() == name; });
    options.notify(fmt::format("the records have endless keys, so the rare ones are in the map {}",
                               Quoted(name)));
    fields.push_back(
        arrow::field(name, arrow::map(arrow::utf8(), typer.TypeOf(*root.rest, name, nullptr))));
    plan.last_takes_rest = true;
  }
  plan.schema = arrow::schema(std::move(fields));
  return plan;
}

}  // namespace quire::convert
