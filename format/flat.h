#pragma once

#include <cstring>
#include <string>
#include <string_view>

#include <arrow/buffer.h>
#include <arrow/result.h>
#include <flatbuffers/flatbuffers.h>

#include "format/footer_generated.h"
#include "format/memory.h"
#include "format/statistics.h"

/// What the FlatBuffers schemas of this folder have in common.
namespace quire::format {

inline arrow::Status Damaged(std::string_view what) {
  return arrow::Status::Invalid("damaged: ", what);
}

/// A verified root table, in memory of its own because FlatBuffers needs alignment.
template <typename Root>
class Flat {
 public:
  /// `what` names the structure in the error.
  static arrow::Result<Flat> Verify(ByteSpan bytes, std::string_view what) {
    if (!bytes.empty() && bytes.size() < FLATBUFFERS_MAX_BUFFER_SIZE) {
      Flat flat;
      ARROW_ASSIGN_OR_RAISE(flat.copy_, Allocate(static_cast<int64_t>(bytes.size())));
      std::memcpy(flat.copy_->mutable_data(), bytes.data(), bytes.size());
      // A table takes at least four bytes, unless a damaged file lists one many times.
      const flatbuffers::Verifier::Options options{
          .max_tables = static_cast<flatbuffers::uoffset_t>(bytes.size() / 4)};
      flatbuffers::Verifier verifier(flat.copy_->data(), bytes.size(), options);
      if (verifier.VerifyBuffer<Root>(nullptr)) return flat;
    }
    return arrow::Status::Invalid("damaged: the ", what, " is malformed");
  }

  const Root* operator->() const { return flatbuffers::GetRoot<Root>(copy_->data()); }
  const Root& operator*() const { return *operator->(); }

 private:
  BufferPtr copy_;
};

/// Refuses, by name, a feature that a later version of the format requires of its readers.
inline arrow::Status CheckFeatures(
    const flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>* features) {
  if (features == nullptr || features->empty()) return arrow::Status::OK();
  return arrow::Status::NotImplemented("it needs the feature '", features->Get(0)->string_view(),
                                       "', which this version of Quire lacks");
}

template <typename Root>
std::string FinishFlat(flatbuffers::FlatBufferBuilder& builder, flatbuffers::Offset<Root> root) {
  builder.Finish(root);
  return std::string(AsText({builder.GetBufferPointer(), builder.GetSize()}));
}

inline flatbuffers::Offset<fb::Statistics> ToFlat(flatbuffers::FlatBufferBuilder& builder,
                                                  const Statistics& statistics) {
  const auto bound = [&](const std::string& bytes) {
    return bytes.empty() ? flatbuffers::Offset<flatbuffers::String>() : builder.CreateString(bytes);
  };
  const auto min_bytes = bound(statistics.min_bytes);
  const auto max_bytes = bound(statistics.max_bytes);
  return fb::CreateStatistics(builder, statistics.values, statistics.nulls, statistics.min_key,
                              statistics.max_key, min_bytes, max_bytes,
                              static_cast<uint64_t>(statistics.sum),
                              static_cast<int64_t>(statistics.sum >> 64));
}

inline Statistics FromFlat(const fb::Statistics& flat) {
  if (flat.values() == 0) return {.nulls = flat.nulls()};
  return {flat.values(),
          flat.nulls(),
          flat.min_key(),
          flat.max_key(),
          flatbuffers::GetString(flat.min_bytes()),
          flatbuffers::GetString(flat.max_bytes()),
          (Int128{flat.sum_high()} << 64) | flat.sum_low()};
}

}  // namespace quire::format
