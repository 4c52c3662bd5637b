#include "reader/verify_index.h"

#include "index/network/network_index.h"
#include "index/text/text_index.h"
#include "reader/value_filter.h"

namespace quire::reader {

arrow::Status VerifyIndex(format::IndexKind kind, const format::StoredIndex& index,
                          const arrow::Field& field, const ChunkReader& chunk,
                          std::span<const format::LeafData> blocklets) {
  switch (kind) {
    case format::IndexKind::kValue:
      return VerifyValueIndex(index, chunk, blocklets);

    case format::IndexKind::kText:
      return index::text::VerifyIndex(index, field, chunk.leaf(), blocklets);

    case format::IndexKind::kNetwork:
      return index::network::VerifyIndex(index, field, chunk.leaf(), blocklets);
  }
  return arrow::Status::NotImplemented("this kind of index");
}

}  // namespace quire::reader
