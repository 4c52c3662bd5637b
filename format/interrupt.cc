#include "quire/interrupt.h"

#include <utility>

namespace quire {
namespace {

thread_local const InterruptScope* innermost = nullptr;

}  // namespace

InterruptScope::InterruptScope(std::function<arrow::Status()> check)
    : check_(std::move(check)), outer_(std::exchange(innermost, this)) {}

InterruptScope::~InterruptScope() { innermost = outer_; }

arrow::Status InterruptScope::Poll() {
  return innermost != nullptr ? innermost->check_() : arrow::Status::OK();
}

}  // namespace quire
