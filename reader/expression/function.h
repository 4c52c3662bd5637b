#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <arrow/result.h>

#include "reader/expression/expression.h"

/// How a function joins SQL: a `Function` row that binds a call, and a `Kernel` that computes it.
namespace quire::expr {

class Frame;

/// The arguments of one call. Each has its `SqlType`, and holds either `rows` values or one value
/// that stands for every row.
struct Arguments {
  int64_t rows = 0;
  std::vector<ArrayPtr> arrays;
  const Expr* call = nullptr;
  /// What a lazy kernel, which is given no `arrays`, evaluates `call->args` on.
  Frame* frame = nullptr;
};

/// What the evaluator and the scan may assume of a kernel.
struct Traits {
  /// Whether some value gives an error, so that it must not see rows that a condition excluded.
  bool can_fail = true;
  bool lazy = false;
  /// An argument with which the result never falls while the others stay the same, or -1.
  int rises_with = -1;
  /// Whether it takes its arguments in their `NarrowType`, and may give its result so.
  bool narrow = false;
};

class EntryCache;

/// A call's code, with whatever was prepared when it was bound. Threads may share it.
class Kernel {
 public:
  explicit Kernel(Traits traits = {});
  virtual ~Kernel();

  /// `args.rows` values of the call's type; there is at least one row. Each depends on its own row
  /// alone, so that a dictionary's entries can stand in for the rows.
  virtual arrow::Result<ArrayPtr> Run(const Arguments& args) const = 0;

  const Traits& traits() const { return traits_; }
  /// The evaluator's memory of results for dictionary entries.
  EntryCache& entry_cache() const { return *entry_cache_; }

 private:
  Traits traits_;
  std::unique_ptr<EntryCache> entry_cache_;
};

/// A call being bound. Constant arguments have been folded to `kLiteral`s.
struct Call {
  std::string_view name;
  std::vector<ExprPtr> args;
};

struct Function {
  std::string_view name;
  int min_args = 0;
  int max_args = 0;
  /// Checks and casts the arguments, and ends with `Finish`. The binder adds the place to errors.
  arrow::Result<ExprPtr> (*bind)(Call& call) = nullptr;
  /// Whether its second argument is a lambda over the elements of its first.
  bool takes_lambda = false;
};

/// The bound call or, if every argument is constant, its value.
arrow::Result<ExprPtr> Finish(Call& call, TypePtr type, std::shared_ptr<const Kernel> kernel);

/// The same for a kernel that is only a function.
arrow::Result<ExprPtr> Finish(Call& call, TypePtr type, Traits traits,
                              std::function<arrow::Result<ArrayPtr>(const Arguments&)> run);

/// The error for arguments of the wrong types, which lists them.
arrow::Status WrongTypes(const Call& call);

/// Each file of functions has one table. `registry.cc` lists the tables.
using Functions = std::span<const Function>;

}  // namespace quire::expr
