#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cstdint>

namespace quire::testing {

/// Runs `body` once for each instruction set that the kernels are built for and this CPU has.
template <typename Body>
void OnEveryInstructionSet(const Body& body) {
  struct Restore {
    ~Restore() { hwy::SetSupportedTargetsForTest(0); }
  } restore;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body();
    if (::testing::Test::HasFailure()) return;
  }
}

}  // namespace quire::testing
