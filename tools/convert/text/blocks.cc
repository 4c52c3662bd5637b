#include "tools/convert/text/blocks.h"

#include <iconv.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include <arrow/buffer.h>
#include <arrow/io/transform.h>

#include "tools/convert/cells.h"
#include "tools/convert/text/bytes.h"

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Status;
using format::BufferPtr;

constexpr size_t kLocalReadBytes = size_t{64} << 10;
constexpr size_t kRemoteReadBytes = size_t{32} << 20;

/// Turns each piece of a stream into UTF-8. A character may span two pieces.
class Transcoder {
 public:
  Transcoder(iconv_t state, std::string encoding)
      : state_(state, iconv_close), encoding_(std::move(encoding)) {}

  Result<BufferPtr> operator()(const BufferPtr& piece) {
    constexpr size_t kMostGrowth = 4;
    held_ += std::string_view(*piece);
    std::string text(held_.size() * kMostGrowth, '\0');
    char *in = held_.data(), *out = text.data();
    size_t in_left = held_.size(), out_left = text.size();
    const bool stopped =
        iconv(state_.get(), &in, &in_left, &out, &out_left) == static_cast<size_t>(-1);
    const bool invalid = stopped && (errno != EINVAL || piece->size() == 0);
    text.resize(text.size() - out_left);
    line_ += std::ranges::count(text, '\n');
    if (invalid) return Status::Invalid("line ", line_, ": the text is not ", encoding_);
    held_.erase(0, held_.size() - in_left);
    return arrow::Buffer::FromString(std::move(text));
  }

 private:
  std::shared_ptr<std::remove_pointer_t<iconv_t>> state_;
  std::string encoding_;
  std::string held_;
  int64_t line_ = 1;
};

}  // namespace

Result<BlockReader> BlockReader::Open(const Input& input, const std::string& encoding,
                                      int64_t limit_bytes) {
  BlockReader reader;
  reader.limit_bytes_ = limit_bytes;
  ARROW_ASSIGN_OR_RAISE(reader.file_, input.Open());
  reader.least_read_bytes_ = input.is_remote() ? kRemoteReadBytes : kLocalReadBytes;
  ARROW_ASSIGN_OR_RAISE(reader.stream_, OpenDecompressed(reader.file_, reader.least_read_bytes_));
  if (encoding.empty()) return reader;
  iconv_t state = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(state) == -1) {
    return Status::Invalid("--encoding: ", Quoted(encoding),
                           " is unknown; `iconv -l` lists the names");
  }
  reader.stream_ = std::make_shared<arrow::io::TransformInputStream>(reader.stream_,
                                                                     Transcoder(state, encoding));
  return reader;
}

Result<Block> BlockReader::Peek(size_t size_bytes) {
  if (pending_.is_last || pending_.text.size() >= size_bytes) return pending_;
  size_bytes = std::max(size_bytes, least_read_bytes_);
  ARROW_ASSIGN_OR_RAISE(BufferPtr buffer,
                        ReadOn(std::min<int64_t>(size_bytes, limit_bytes_ - position_)));
  const std::string_view text(*buffer);
  pending_ = {std::move(buffer), text, text.size() < size_bytes};
  return pending_;
}

Result<BufferPtr> BlockReader::ReadOn(int64_t size_bytes) {
  // Reading the rest of a plain file's last block again costs less than copying the new one.
  if (stream_ == file_) {
    ARROW_RETURN_NOT_OK(file_->Seek(position_));
    return file_->Read(size_bytes);
  }
  ARROW_ASSIGN_OR_RAISE(BufferPtr buffer, format::Allocate(size_bytes));
  char* text = buffer->mutable_data_as<char>();
  const size_t held = pending_.text.copy(text, size_bytes);
  ARROW_ASSIGN_OR_RAISE(const int64_t read, stream_->Read(size_bytes - held, text + held));
  return arrow::SliceBuffer(std::move(buffer), 0, held + read);
}

void BlockReader::Skip(size_t size_bytes) {
  pending_.text.remove_prefix(size_bytes);
  position_ += size_bytes;
}

Result<Block> BlockReader::Next(size_t size_bytes,
                                const std::function<size_t(std::string_view)>& cut) {
  for (;; size_bytes = std::min(size_bytes * 2, kMaxRecordBytes)) {
    ARROW_ASSIGN_OR_RAISE(Block block, Peek(size_bytes));
    block.is_last &= block.text.size() <= size_bytes;
    if (!block.is_last) block.text = block.text.substr(0, cut(block.text.substr(0, size_bytes)));
    if (block.is_last || !block.text.empty()) {
      Skip(block.text.size());
      return block;
    }
    if (size_bytes >= kMaxRecordBytes) {
      return Status::CapacityError(
          "a record is longer than the limit of 512 MiB; a quote or a bracket may be unclosed");
    }
  }
}

double BlockReader::fraction() const {
  const int64_t read_bytes = stream_ == file_ ? position_ : file_->Tell().ValueOr(0);
  return static_cast<double>(read_bytes) / std::max<int64_t>(file_->GetSize().ValueOr(0), 1);
}

int64_t CountLines(std::string_view text) {
  int64_t lines = 0;
  size_t at = 0;
  if (text.find('\r') == std::string_view::npos) {
    for (; at + 64 <= text.size(); at += 64) lines += std::popcount(BitsOfAny(&text[at], '\n'));
  }
  // A CR counts unless an LF follows it.
  for (; at + 64 < text.size(); at += 64) {
    lines += std::popcount(BitsOfAny(&text[at], '\n') |
                           (BitsOfAny(&text[at], '\r') & ~BitsOfAny(&text[at + 1], '\n')));
  }
  for (; at < text.size(); ++at) {
    lines += text[at] == '\n' || (text[at] == '\r' && !text.substr(at + 1).starts_with('\n'));
  }
  return lines;
}

std::string_view SkipBom(std::string_view text) {
  constexpr std::string_view kBom = "\xef\xbb\xbf";
  while (text.starts_with(kBom)) text.remove_prefix(kBom.size());
  return text;
}

}  // namespace quire::convert
