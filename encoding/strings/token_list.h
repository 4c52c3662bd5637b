#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "format/values.h"

namespace quire::encoding::strings {

/// Ends each value where values are stored as one text. UTF-8 never holds this byte.
inline constexpr char kTerminator = '\xff';

/// One vector copy decodes any token.
inline constexpr int kMaxTokenBytes = 32;
inline constexpr int kMaxTokens = 0xffff;

/// Short byte strings, numbered from 0 and packed together. `kMaxTokenBytes` can be read from the
/// start of any of them.
class TokenList {
 public:
  TokenList() = default;
  explicit TokenList(const format::ValuesView& tokens)
      : bytes_(tokens.bytes(0).data(), tokens.size_bytes()), entries_(tokens.count) {
    for (uint32_t id = 0; id < entries_.size(); ++id) {
      entries_[id] = used_ << 8 | tokens.bytes(id).size();
      used_ += tokens.bytes(id).size();
    }
    bytes_.resize(used_ + kMaxTokenBytes);
  }

  void Add(std::string_view head, std::string_view tail = {}) {
    const size_t size = head.size() + tail.size();
    if (bytes_.size() < used_ + kMaxTokenBytes) bytes_.resize(2 * (used_ + kMaxTokenBytes));
    head.copy(&bytes_[used_], head.size());
    tail.copy(&bytes_[used_ + head.size()], tail.size());
    entries_.push_back(used_ << 8 | size);
    used_ += size;
  }

  int size() const { return static_cast<int>(entries_.size()); }
  int64_t size_bytes() const { return bytes_.size() + entries_.size() * sizeof(uint32_t); }
  std::string_view operator[](int id) const { return Token(bytes(), entries_[id]); }

  // For loops that must keep these in registers while they write bytes.
  const char* bytes() const { return bytes_.data(); }
  const uint32_t* entries() const { return entries_.data(); }
  static std::string_view Token(const char* bytes, uint32_t entry) {
    return {bytes + (entry >> 8), entry & 0xff};
  }

 private:
  std::string bytes_;
  size_t used_ = 0;
  std::vector<uint32_t> entries_;
};

}  // namespace quire::encoding::strings
