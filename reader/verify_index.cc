#include "reader/verify_index.h"

namespace quire::reader {

arrow::Status VerifyIndex(format::IndexKind kind, [[maybe_unused]] const format::StoredIndex& index,
                          [[maybe_unused]] const ChunkReader& chunk,
                          [[maybe_unused]] std::span<const format::LeafData> blocklets) {
  switch (kind) {
    case format::IndexKind::kValue:
      break;

    case format::IndexKind::kText:
      break;

    case format::IndexKind::kNetwork:
      break;
  }
  return arrow::Status::NotImplemented("this kind of index");
}

}  // namespace quire::reader
