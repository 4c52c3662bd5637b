#include "reader/expression/match.h"

#include <algorithm>
#include <array>

#include <arrow/array/array_primitive.h>
#include <arrow/scalar.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bit_util.h>

#include "index/text/matcher.h"
#include "reader/expression/registry.h"

namespace quire::expr {
namespace {

namespace text = index::text;

/// Rows to index at a time; a multiple of 64.
constexpr int64_t kPieceRows = int64_t{1} << 20;

bool IsList(const arrow::DataType& type) {
  return arrow::is_list_like(type.id()) || arrow::is_list_view(type.id());
}

/// Goes down through any lists, and adds a step for each.
TypePtr EnterLists(TypePtr type, format::FieldPath& path) {
  for (type = format::Unwrap(type); IsList(*type); type = format::Unwrap(type->field(0)->type())) {
    path.push_back(0);
  }
  return type;
}

/// Indexes its rows for the query's words alone, so that one matcher serves with and without a
/// stored index.
class MatchKernel final : public Kernel {
 public:
  MatchKernel(text::Query query, format::FieldPath path)
      : Kernel({.can_fail = false}), query_(std::move(query)), path_(std::move(path)) {}

  const text::Query& query() const { return query_; }

  arrow::Result<ArrayPtr> Run(const Arguments& args) const override {
    const arrow::Array& array = *args.arrays[0];
    const int64_t bytes = arrow::bit_util::CeilDiv(args.rows, 64) * 8;
    ARROW_ASSIGN_OR_RAISE(const auto matches, format::Allocate(bytes));
    ARROW_ASSIGN_OR_RAISE(const auto validity, format::Allocate(bytes));
    for (int64_t first = 0; first < array.length(); first += kPieceRows) {
      ARROW_RETURN_NOT_OK(Match(*array.Slice(first, kPieceRows),
                                matches->mutable_data_as<uint64_t>() + first / 64,
                                validity->mutable_data_as<uint64_t>() + first / 64));
    }
    if (array.length() < args.rows) {
      for (const auto& bits : {matches, validity}) {
        std::fill_n(bits->mutable_data(), bytes, (bits->data()[0] & 1) != 0 ? 0xff : 0);
      }
    }
    return std::make_shared<arrow::BooleanArray>(args.rows, matches, validity);
  }

 private:
  arrow::Status Match(const arrow::Array& array, uint64_t* matches, uint64_t* validity) const {
    const auto rows = static_cast<uint32_t>(array.length());
    text::Inverter inverter(rows, &query_);
    ARROW_RETURN_NOT_OK(inverter.Add(0, text::TextsOf(array, path_)));
    ARROW_ASSIGN_OR_RAISE(auto index, text::IndexInMemory(inverter));
    ARROW_ASSIGN_OR_RAISE(const auto matcher,
                          text::Matcher::Open(query_, std::move(index), /*scored=*/false));
    text::SelectMatches(*text::MatchingRows({&matcher, 1}), 0, rows, matches);
    text::SelectMatches(*text::MakeNot(matcher.NullRows(), rows), 0, rows, validity);
    return arrow::Status::OK();
  }

  text::Query query_;
  format::FieldPath path_;
};

arrow::Result<ExprPtr> BindMatch(Call& call) {
  const Expr& words = *call.args[1];
  format::FieldPath path;
  const TypePtr leaf = EnterLists(call.args[0]->type, path);
  const auto is_text = [](const TypePtr& type) {
    return text::IsString(*format::Unwrap(type)) || type->id() == arrow::Type::NA;
  };
  if (!is_text(leaf) || !is_text(words.type)) return WrongTypes(call);
  if (words.kind != Kind::kLiteral) {
    return arrow::Status::Invalid("the words of match() must be a constant or a parameter");
  }
  if (!words.value->is_valid) return MakeLiteral(arrow::MakeNullScalar(arrow::boolean()));
  ARROW_ASSIGN_OR_RAISE(text::Query query,
                        text::ParseQuery(text::TextsOf(*words.array, {}).strings[0]));
  return Finish(call, arrow::boolean(),
                std::make_shared<MatchKernel>(std::move(query), std::move(path)));
}

/// Where the values of an expression are stored.
struct Origin {
  format::FieldPath path;
  /// How many of the expression's outer lists `path` has already gone through.
  int lists_entered = 0;
  /// For a lambda's element: its variable.
  int variable = -1;
};

std::optional<Origin> OriginOf(const Expr& node, const Origin* element);

/// That of the variable, for a call of a lambda over a list.
std::optional<Origin> ElementOf(const Expr& call, const Origin* outer) {
  auto origin = OriginOf(*call.args[0], outer);
  if (!origin) return std::nullopt;
  if (origin->lists_entered == 0) origin->path.push_back(0);
  origin->lists_entered = std::max(origin->lists_entered - 1, 0);
  origin->variable = call.args[1]->index;
  return origin;
}

/// If `element` is given, `node` must lie within it.
std::optional<Origin> OriginOf(const Expr& node, const Origin* element) {
  if (node.kind == Kind::kColumn && element == nullptr) return Origin{{node.index}};
  if (node.kind == Kind::kVariable && element != nullptr && node.index == element->variable) {
    return *element;
  }
  std::optional<Origin> origin;
  if (node.kind == Kind::kField) {
    origin = OriginOf(*node.args[0], element);
    if (origin) origin->path.push_back(node.index);
  } else if (node.kind == Kind::kCall && node.name == "list_transform") {
    const auto inner = ElementOf(node, element);
    if (inner) origin = OriginOf(*node.args[1]->args[0], &*inner);
    if (origin) ++origin->lists_entered;
  }
  return origin;
}

std::optional<format::FieldPath> LeafOf(const Expr& text, const Origin* element) {
  auto origin = OriginOf(text, element);
  if (!origin || !text::IsString(*EnterLists(text.type, origin->path))) return std::nullopt;
  origin->path.resize(origin->path.size() - origin->lists_entered);
  return std::move(origin->path);
}

bool Excludes(const text::Query::Node& node) {
  return node.kind == text::Query::Kind::kNot || std::ranges::any_of(node.children, Excludes);
}

std::optional<ImpliedMatch> ImpliedByBody(const Expr& body, const Origin& element) {
  for (size_t i = 0; body.kind == Kind::kAnd && i < body.args.size(); ++i) {
    if (auto implied = ImpliedByBody(*body.args[i], element)) return implied;
  }
  const text::Query* query = MatchQuery(body);
  if (query == nullptr || Excludes(query->root)) return std::nullopt;
  const auto path = LeafOf(*body.args[0], &element);
  return path ? std::optional(ImpliedMatch{query, *path}) : std::nullopt;
}

}  // namespace

Functions MatchFunctions() {
  static constexpr std::array<Function, 1> kFunctions = {{{"match", 2, 2, BindMatch}}};
  return kFunctions;
}

const text::Query* MatchQuery(const Expr& call) {
  const auto* kernel = dynamic_cast<const MatchKernel*>(call.kernel.get());
  return kernel != nullptr ? &kernel->query() : nullptr;
}

std::optional<format::FieldPath> TextPathOf(const Expr& text) { return LeafOf(text, nullptr); }

std::optional<ImpliedMatch> MatchImpliedBy(const Expr& predicate) {
  if (predicate.kind != Kind::kCall || predicate.name != "any_match") return std::nullopt;
  const auto element = ElementOf(predicate, nullptr);
  return element ? ImpliedByBody(*predicate.args[1]->args[0], *element) : std::nullopt;
}

}  // namespace quire::expr
