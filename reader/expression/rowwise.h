#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "reader/expression/arrays.h"
#include "reader/expression/coercion.h"
#include "reader/expression/function.h"

/// Kernels from functions of one row's values. The function's parameters say how `Reader::Get`
/// reads each argument, and a row with a NULL argument is NULL without a call.
namespace quire::expr {

struct Failure {
  const char* problem;
};
inline constexpr Failure kOverflow{"overflow"};

/// What a function returns if it can fail.
template <typename T>
struct Outcome {
  Outcome(T result) : value(std::move(result)) {}
  Outcome(std::nullopt_t) : null(true) {}
  Outcome(Failure failure) : problem(failure.problem) {}

  T value{};
  bool null = false;
  const char* problem = nullptr;
};

/// Such as `overflow in 127 + 1 (TINYINT)`.
arrow::Status RowError(const char* problem, const Arguments& args, int64_t row);

namespace internal {

template <typename Result, typename... In>
struct Signature {};
template <typename Result, typename... In>
Signature<Result, In...> SignatureOf(Result (*)(In...));
template <typename Result, typename Closure, typename... In>
Signature<Result, In...> SignatureOf(Result (Closure::*)(In...) const);
template <typename Result, typename Closure, typename... In>
Signature<Result, In...> SignatureOf(Result (Closure::*)(In...));
template <typename Closure>
auto SignatureOf(const Closure&) -> decltype(SignatureOf(&Closure::operator()));

template <typename T>
concept CanFail = requires(T result) { result.problem; };

/// Returns the problem, if any, with `failed_row` where it arose.
template <typename Result, typename... In, typename Fn, size_t... kArg>
const char* Loop(Signature<Result, In...>, std::index_sequence<kArg...>, Fn& function,
                 const Arguments& args, Output& out, int64_t& failed_row) {
  const Reader in[] = {Reader(args.arrays[kArg])...};
  for (int64_t row = 0, rows = args.rows; row < rows; ++row) {
    if (out.IsNull(row)) continue;
    const Result result = function(in[kArg].template Get<In>(row)...);
    if constexpr (CanFail<Result>) {
      if (result.problem != nullptr) [[unlikely]] {
        failed_row = row;
        return result.problem;
      }
      result.null ? out.SetNull(row) : out.Set(row, result.value);
    } else if constexpr (requires { result.has_value(); }) {
      result ? out.Set(row, *result) : out.SetNull(row);
    } else {
      out.Set(row, result);
    }
    if constexpr (!std::is_trivially_destructible_v<Result>) {
      if (!out.ok()) break;
    }
  }
  return nullptr;
}

template <typename Result, typename... In>
auto Indices(Signature<Result, In...>) {
  return std::index_sequence_for<In...>();
}

template <typename Result, typename... In>
constexpr bool Fails(Signature<Result, In...>) {
  return CanFail<Result>;
}

/// Runs `loop` between making and finishing the output.
using LoopFunction = const char* (*)(void* function, const Arguments&, Output&, int64_t&);
arrow::Result<ArrayPtr> Run(const Arguments& args, const TypePtr& type, LoopFunction loop,
                            void* function);

template <typename T>
TypePtr TypeFor() {
  if constexpr (CanFail<T>) {
    return TypeFor<decltype(T::value)>();
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    return arrow::utf8();
  } else {
    return arrow::CTypeTraits<T>::type_singleton();
  }
}

}  // namespace internal

/// Computes `function`, which returns a value, a `std::optional` or an `Outcome`, for every row.
/// It may keep state from row to row.
template <typename Fn>
arrow::Result<ArrayPtr> ForEachRow(const Arguments& args, const TypePtr& type, Fn function) {
  const auto loop = [](void* erased, const Arguments& in, Output& out, int64_t& failed_row) {
    using Signature = decltype(internal::SignatureOf(std::declval<Fn>()));
    return internal::Loop(Signature(), internal::Indices(Signature()), *static_cast<Fn*>(erased),
                          in, out, failed_row);
  };
  return internal::Run(args, type, loop, static_cast<void*>(&function));
}

/// Ends the binding of a call whose arguments have the types that `function` reads.
template <typename Fn>
arrow::Result<ExprPtr> Rowwise(Call& call, TypePtr type, Fn function, int rises_with = -1) {
  const Traits traits{internal::Fails(decltype(internal::SignatureOf(function))()), false,
                      rises_with};
  return Finish(call, std::move(type), traits,
                [function = std::move(function)](const Arguments& args) {
                  return ForEachRow(args, args.call->type, function);
                });
}

/// Binds a function whose SQL types follow from its C++ types.
template <auto kFunction>
arrow::Result<ExprPtr> Simple(Call& call) {
  return [&]<typename Result, typename... In>(Result (*)(In...)) -> arrow::Result<ExprPtr> {
    ARROW_RETURN_NOT_OK(Expect(call, {internal::TypeFor<In>()...}));
    return Rowwise(call, internal::TypeFor<Result>(), [](In... in) { return kFunction(in...); });
  }(+kFunction);
}

}  // namespace quire::expr
