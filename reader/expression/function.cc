#include "reader/expression/function.h"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "reader/expression/cast.h"
#include "reader/expression/entry_cache.h"
#include "reader/expression/lexer.h"
#include "reader/expression/nodes.h"
#include "reader/expression/registry.h"
#include "reader/expression/rowwise.h"
#include "reader/expression/utf8.h"

namespace quire::expr {
namespace {

constexpr size_t kMaxListedArguments = 10;

class FunctionKernel : public Kernel {
 public:
  using Body = std::function<arrow::Result<ArrayPtr>(const Arguments&)>;

  FunctionKernel(Traits traits, Body body) : Kernel(traits), body_(std::move(body)) {}
  arrow::Result<ArrayPtr> Run(const Arguments& args) const override { return body_(args); }

 private:
  Body body_;
};

}  // namespace

Kernel::Kernel(Traits traits) : traits_(traits), entry_cache_(std::make_unique<EntryCache>()) {}
Kernel::~Kernel() = default;

arrow::Result<ExprPtr> MakeCall(std::string_view name, std::vector<ExprPtr> args) {
  const Function* function = FindFunction(name);
  if (function == nullptr) return arrow::Status::NotImplemented("no function is called ", name);
  if (std::ssize(args) < function->min_args || std::ssize(args) > function->max_args) {
    const int least = function->min_args;
    const int most = function->max_args;
    return arrow::Status::Invalid(name, " takes ", least,
                                  most == least        ? ""
                                  : most == kAnyNumber ? " or more"
                                                       : fmt::format(" to {}", most),
                                  most == 1 ? " argument" : " arguments", ", not ", args.size());
  }
  Call call{function->name, std::move(args)};
  return function->bind(call);
}

arrow::Result<ExprPtr> Finish(Call& call, TypePtr type, std::shared_ptr<const Kernel> kernel) {
  ExprPtr expr = MakeNode({.kind = Kind::kCall,
                           .type = std::move(type),
                           .args = std::move(call.args),
                           .name = std::string(call.name),
                           .kernel = std::move(kernel)});
  ARROW_RETURN_NOT_OK(CheckSize(*expr));
  if (!std::ranges::all_of(expr->args, IsLiteral)) return expr;
  // A constant that fails is an error only if some row reaches it.
  const auto value = Evaluate(*expr, {.rows = 1});
  return value.ok() ? MakeLiteral(*value, expr->type) : expr;
}

arrow::Result<ExprPtr> Finish(Call& call, TypePtr type, Traits traits, FunctionKernel::Body run) {
  return Finish(call, std::move(type), std::make_shared<FunctionKernel>(traits, std::move(run)));
}

arrow::Status WrongTypes(const Call& call) {
  std::vector<std::string> types;
  for (const ExprPtr& arg : call.args) {
    if (types.size() < kMaxListedArguments) types.push_back(TypeName(arg->type));
  }
  return arrow::Status::Invalid(fmt::format("\"{}\" does not take ({}); a CAST may be missing",
                                            call.name, fmt::join(types, ", ")));
}

arrow::Status RowError(const char* problem, const Arguments& args, int64_t row) {
  std::vector<std::string> values;
  values.reserve(args.arrays.size());
  for (const ArrayPtr& array : args.arrays) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr value,
                          ToSqlType(array->Slice(array->length() == 1 ? 0 : row, 1)));
    values.push_back(Shorten(LiteralText(value, 0), 100));
  }
  return arrow::Status::Invalid(problem, " in ", CallText(args.call->name, values), " (",
                                TypeName(args.call->type), ")");
}

arrow::Result<ArrayPtr> internal::Run(const Arguments& args, const TypePtr& type, LoopFunction loop,
                                      void* function) {
  ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(type, args.rows, args.arrays));
  int64_t row = 0;
  if (const char* problem = loop(function, args, out, row)) return RowError(problem, args, row);
  return out.Finish();
}

}  // namespace quire::expr
