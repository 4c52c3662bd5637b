#include "query/group/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "query/group/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// Plain loops, which the compiler vectorises once for each instruction set.
HWY_BEFORE_NAMESPACE();
namespace quire::query::HWY_NAMESPACE {

template <typename T>
void AddDigitsOf(const T* HWY_RESTRICT digits, uint32_t count, uint32_t base, uint32_t stride,
                 uint32_t lanes, uint32_t* HWY_RESTRICT slots) {
  if (lanes == 0) {
    for (uint32_t i = 0; i < count; ++i)
      slots[i] += (static_cast<uint32_t>(digits[i]) - base) * stride;
    return;
  }
  for (uint32_t i = 0; i < count; ++i) {
    slots[i] = (static_cast<uint32_t>(digits[i]) - base) * stride + (i & (lanes - 1));
  }
}

void AddDigits(const format::ValuesView& digits, uint32_t base, uint32_t stride, int lanes,
               uint32_t* slots) {
  const bool is_signed = digits.type.kind == format::Physical::kSigned;
  const auto run = [&]<typename T>(T) HWY_ATTR {
    AddDigitsOf(digits.numbers<T>().data(), digits.count, base, stride, lanes, slots);
  };
  if (digits.type.width == 1) return is_signed ? run(int8_t{}) : run(uint8_t{});
  if (digits.type.width == 2) return is_signed ? run(int16_t{}) : run(uint16_t{});
  return digits.type.width == 4 ? run(uint32_t{}) : run(uint64_t{});
}

template <typename T>
void MarkChangesOf(const uint8_t* HWY_RESTRICT values, int64_t count,
                   uint8_t* HWY_RESTRICT changes) {
  for (int64_t i = 1; i < count; ++i) {
    T before;
    T value;
    hwy::CopyBytes<sizeof(T)>(values + (i - 1) * sizeof(T), &before);
    hwy::CopyBytes<sizeof(T)>(values + i * sizeof(T), &value);
    changes[i] |= static_cast<uint8_t>(value != before);
  }
}

void MarkChanges(const format::ValuesView& values, uint8_t* changes) {
  if (values.type.width == 1) return MarkChangesOf<uint8_t>(values.data, values.count, changes);
  if (values.type.width == 2) return MarkChangesOf<uint16_t>(values.data, values.count, changes);
  if (values.type.width == 4) return MarkChangesOf<uint32_t>(values.data, values.count, changes);
  MarkChangesOf<uint64_t>(values.data, values.count, changes);
}

}  // namespace quire::query::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quire::query {

HWY_EXPORT(AddDigits);
HWY_EXPORT(MarkChanges);

void AddDigits(const format::ValuesView& digits, uint32_t base, uint32_t stride, int lanes,
               uint32_t* slots) {
  HWY_DYNAMIC_DISPATCH(AddDigits)(digits, base, stride, lanes, slots);
}

void MarkChanges(const format::ValuesView& values, uint8_t* changes) {
  HWY_DYNAMIC_DISPATCH(MarkChanges)(values, changes);
}

}  // namespace quire::query
#endif
