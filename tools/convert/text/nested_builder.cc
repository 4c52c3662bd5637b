#include <algorithm>
#include <unordered_map>
#include <utility>

#include <arrow/array/data.h>
#include <arrow/type.h>

#include "tools/convert/cells.h"
#include "tools/convert/text/builder.h"

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Type;
using BuilderPtr = std::unique_ptr<ColumnBuilder>;

class NestedBuilder : public ColumnBuilder {
 public:
  NestedBuilder(const TypePtr& type, std::string path, Token::Kind kind)
      : ColumnBuilder(type, std::move(path)), kind_(kind) {}

  bool AppendText(std::string_view text) final {
    if (!tape_) tape_ = std::make_unique<JsonTape>();
    return tape_->ParseValue(text).ok() ? AppendToken(tape_->root()) : Refuse(text);
  }

  bool AppendToken(const Token& token) final {
    if (token.kind == Token::kNull) return ColumnBuilder::AppendToken(token);
    return token.kind == kind_ ? AppendChildren(token) : Refuse(token);
  }

 protected:
  virtual bool AppendChildren(const Token& token) = 0;

  Result<std::vector<DataPtr>> FinishChildren() {
    std::vector<DataPtr> finished;
    for (const BuilderPtr& child : children_) {
      ARROW_ASSIGN_OR_RAISE(finished.emplace_back(), child->Finish());
    }
    return finished;
  }

  std::vector<BuilderPtr> children_;

 private:
  const Token::Kind kind_;
  std::unique_ptr<JsonTape> tape_;
};

/// Lists, and maps: lists whose two children are the keys and the values.
class ListBuilder final : public NestedBuilder {
 public:
  ListBuilder(const TypePtr& type, const std::string& path, const Spelling& spelling,
              int64_t expected_rows)
      : NestedBuilder(type, path, type->id() == Type::MAP ? Token::kObject : Token::kArray),
        offsets_(4 * (expected_rows + 1)) {
    for (const auto& field : (type->id() == Type::MAP ? type->field(0)->type() : type)->fields()) {
      children_.push_back(Make(field->type(), path, spelling, expected_rows));
    }
    if (type->id() == Type::FIXED_SIZE_LIST) {
      fixed_size_ = static_cast<const arrow::FixedSizeListType&>(*type).list_size();
    }
    PutOffset();
  }

  /// Appends a map of some members of `object`.
  bool AppendMap(const Token& object, std::vector<const Token*>& members) {
    // Only a survey counts repeated keys.
    if (KeepLastOfEachKey(members) > 0 && is_guess_) return Refuse(object);
    for (const Token* member : members) {
      if (!children_[0]->AppendText(member->key)) return Refuse(*children_[0]);
      if (!AppendItem(*member)) return false;
    }
    EndList();
    return true;
  }

  void AppendNull() override {
    for (int i = 0; i < fixed_size_.value_or(0); ++i) children_[0]->AppendNull();
    PutOffset();
    CountNull();
  }

  Result<DataPtr> Finish() override {
    ARROW_ASSIGN_OR_RAISE(std::vector<DataPtr> children, FinishChildren());
    if (fixed_size_) return MakeData({}, std::move(children));
    if (type_->id() == Type::MAP) {
      children = {arrow::ArrayData::Make(type_->field(0)->type(), items_, {nullptr}, children, 0)};
    }
    ARROW_ASSIGN_OR_RAISE(auto offsets, offsets_.Finish());
    return MakeData({std::move(offsets)}, std::move(children));
  }

 private:
  bool AppendItem(const Token& item) {
    ++items_;
    return children_.back()->AppendToken(item) || Refuse(*children_.back());
  }

  void EndList() {
    PutOffset();
    CountValue();
  }

  bool AppendChildren(const Token& token) override {
    if (token.kind == Token::kObject) {
      members_.clear();
      for (const Token* member = token.begin(); member != token.end(); member = member->end())
        members_.push_back(member);
      return AppendMap(token, members_);
    }
    const int64_t before = items_;
    for (const Token* item = token.begin(); item != token.end(); item = item->end()) {
      if (!AppendItem(*item)) return false;
    }
    EndList();
    return !fixed_size_ || items_ - before == *fixed_size_ || Refuse(token);
  }

  void PutOffset() {
    type_->id() == Type::LARGE_LIST ? offsets_.Put(items_) : offsets_.Put<int32_t>(items_);
  }

  Bytes offsets_;
  int64_t items_ = 0;
  std::optional<int> fixed_size_;
  /// Of the current object.
  std::vector<const Token*> members_;
};

class StructBuilder final : public NestedBuilder {
 public:
  StructBuilder(const TypePtr& type, const std::string& path, const Spelling& spelling,
                int64_t expected_rows, int rest_field)
      : NestedBuilder(type, path, Token::kObject), members_(type->num_fields()) {
    is_guess_ = spelling.is_guess;
    for (const auto& field : type->fields()) {
      children_.push_back(Make(field->type(),
                               path.empty() ? field->name() : path + "." + field->name(), spelling,
                               expected_rows));
      if (std::ssize(names_) == rest_field) {
        rest_ = static_cast<ListBuilder*>(children_.back().get());
      } else {
        places_.emplace(field->name(), names_.size());
        names_.emplace_back(field->name());
      }
    }
  }

  void AppendNull() override {
    for (const BuilderPtr& child : children_) child->AppendNull();
    CountNull();
  }

  Result<DataPtr> Finish() override {
    ARROW_ASSIGN_OR_RAISE(std::vector<DataPtr> children, FinishChildren());
    return MakeData({}, std::move(children));
  }

 private:
  bool AppendChildren(const Token& token) override {
    size_t place = 0;
    others_.clear();
    for (const Token* member = token.begin(); member != token.end(); member = member->end()) {
      // Records mostly repeat one order of keys.
      if (place >= names_.size() || !IsSame(names_[place], member->key)) {
        const auto found = places_.find(member->key);
        if (found == places_.end()) {
          if (!rest_) return Abandon(Refuse(token));
          others_.push_back(member);
          continue;
        }
        place = found->second;
      }
      // Only a survey counts repeated keys.
      if (members_[place] && is_guess_) return Abandon(Refuse(token));
      members_[place++] = member;
    }
    for (size_t i = 0; i < names_.size(); ++i) {
      const Token* member = std::exchange(members_[i], nullptr);
      if (!member) {
        children_[i]->AppendNull();
      } else if (!children_[i]->AppendToken(*member)) {
        return Abandon(Refuse(*children_[i]));
      }
    }
    if (rest_ && !rest_->AppendMap(token, others_)) return Refuse(*rest_);
    CountValue();
    return true;
  }

  /// Forgets the members of an object that is refused.
  bool Abandon(bool result) {
    std::ranges::fill(members_, nullptr);
    return result;
  }

  std::vector<std::string_view> names_;
  std::unordered_map<std::string_view, size_t> places_;
  /// Of the current object, by field.
  std::vector<const Token*> members_;
  ListBuilder* rest_ = nullptr;
  /// The members of the current object that go there.
  std::vector<const Token*> others_;
};

}  // namespace

BuilderPtr MakeNestedBuilder(const TypePtr& type, const std::string& path, const Spelling& spelling,
                             int64_t expected_rows, bool last_takes_rest) {
  if (type->id() != Type::STRUCT)
    return std::make_unique<ListBuilder>(type, path, spelling, expected_rows);
  return std::make_unique<StructBuilder>(type, path, spelling, expected_rows,
                                         last_takes_rest ? type->num_fields() - 1 : -1);
}

}  // namespace quire::convert
