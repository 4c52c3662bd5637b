#include "format/memory.h"

#include <arrow/buffer.h>
#include <arrow/memory_pool.h>

namespace quire::format {

arrow::MemoryPool* Pool() { return arrow::default_memory_pool(); }

arrow::Result<BufferPtr> Allocate(int64_t size_bytes) {
  ARROW_ASSIGN_OR_RAISE(auto buffer,
                        arrow::AllocateResizableBuffer(size_bytes + kSlackBytes, Pool()));
  ARROW_RETURN_NOT_OK(buffer->Resize(size_bytes, /*shrink_to_fit=*/false));
  return buffer;
}

}  // namespace quire::format
