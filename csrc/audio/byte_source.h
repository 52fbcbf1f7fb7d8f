// Where a decoder gets its bytes, and how it reports bad ones.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <stdexcept>

namespace fastfeat {

// The message is a sentence for the user, with the place but without the file's name.
struct BadAudio : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class ByteSource {
 public:
  virtual ~ByteSource() = default;
  virtual int64_t size() const = 0;
  // The range lies within size(). Throws if it cannot be read whole.
  virtual void read(int64_t offset, int64_t count, uint8_t* out) = 0;
};

class MemorySource : public ByteSource {
 public:
  MemorySource(const uint8_t* data, int64_t size) : data_(data), size_(size) {}
  int64_t size() const override { return size_; }
  void read(int64_t offset, int64_t count, uint8_t* out) override {
    std::copy_n(data_ + offset, count, out);
  }

 private:
  const uint8_t* data_;
  int64_t size_;
};

struct ByteSpan {
  // This many bytes after the end may be loaded, so that bit readers need few checks.
  static constexpr int kPadding = 16;
  const uint8_t* data;
  int64_t size;
};

// Keeps one stretch of a source in memory.
class ReadAhead {
 public:
  void attach(ByteSource& source) {
    source_ = &source;
    start_ = held_ = 0;
  }

  int64_t size() const { return source_->size(); }

  // At least `wanted` bytes from `offset`, unless the source ends sooner. Valid until the next
  // call.
  ByteSpan at(int64_t offset, int64_t wanted) {
    offset = std::min(offset, size());
    wanted = std::min(wanted, size() - offset);
    if (!memory_ || offset < start_ || offset + wanted > start_ + held_) {
      load(offset, std::min(std::max(2 * wanted, kUsualRead), size() - offset));
    }
    return {memory_.get() + (offset - start_), start_ + held_ - offset};
  }

 private:
  static constexpr int64_t kUsualRead = 96 << 10;

  void load(int64_t offset, int64_t count) {
    held_ = 0;
    if (!memory_ || count > capacity_) {
      memory_.reset(new uint8_t[count + ByteSpan::kPadding]);
      capacity_ = count;
    }
    source_->read(offset, count, memory_.get());
    std::memset(memory_.get() + count, 0, ByteSpan::kPadding);
    start_ = offset;
    held_ = count;
  }

  ByteSource* source_ = nullptr;
  std::unique_ptr<uint8_t[]> memory_;
  int64_t capacity_ = 0, start_ = 0, held_ = 0;
};

}  // namespace fastfeat
