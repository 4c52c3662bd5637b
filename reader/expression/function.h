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

/// The arguments of one call. Each has its `SqlType`, and holds either `rows` values or one value
/// that stands for every row.
struct Arguments {
  int64_t rows = 0;
  std::vector<ArrayPtr> arrays;
};

class EntryCache;

/// A call's code, with whatever was prepared when it was bound. Threads may share it.
class Kernel {
 public:
  Kernel();
  virtual ~Kernel();

  /// `args.rows` values of the call's type; there is at least one row. Each depends on its own row
  /// alone, so that a dictionary's entries can stand in for the rows.
  virtual arrow::Result<ArrayPtr> Run(const Arguments& args) const = 0;

  /// The evaluator's memory of results for dictionary entries.
  EntryCache& entry_cache() const { return *entry_cache_; }

 private:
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
};

/// The bound call or, if every argument is constant, its value.
arrow::Result<ExprPtr> Finish(Call& call, TypePtr type, std::shared_ptr<const Kernel> kernel);

/// The error for arguments of the wrong types, which lists them.
arrow::Status WrongTypes(const Call& call);

/// Each file of functions has one table. `registry.cc` lists the tables.
using Functions = std::span<const Function>;

}  // namespace quire::expr
