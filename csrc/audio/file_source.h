// A range of bytes in a regular file.
#pragma once

#include "audio/byte_source.h"

#if !defined(_WIN32)
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#endif

namespace fastfeat {

#if defined(_WIN32)

// There Python, which knows how names are encoded, opens every file.
struct FileSource {
  static std::unique_ptr<ByteSource> open(const char*, int64_t, int64_t) { return nullptr; }
};

#else

class FileSource : public ByteSource {
 public:
  // Null unless the whole range exists. A negative size means up to the end.
  static std::unique_ptr<ByteSource> open(const char* path, int64_t offset, int64_t size) {
    // Merely opening a named pipe would disturb its writer.
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode)) return nullptr;
    if (offset < 0 || offset > status.st_size || size > status.st_size - offset) return nullptr;
    std::unique_ptr<FileSource> source(new FileSource);
    source->descriptor_ = ::open(path, O_RDONLY | O_CLOEXEC);
    source->offset_ = offset;
    source->size_ = size < 0 ? status.st_size - offset : size;
    if (source->descriptor_ < 0) return nullptr;
    return source;
  }

  FileSource(const FileSource&) = delete;
  FileSource& operator=(const FileSource&) = delete;
  ~FileSource() override {
    if (descriptor_ >= 0) close(descriptor_);
  }

  int64_t size() const override { return size_; }

  void read(int64_t offset, int64_t count, uint8_t* out) override {
    constexpr int64_t kMostAtOnce = 1 << 30;
    for (int64_t done = 0; done < count;) {
      const int64_t wanted = std::min(count - done, kMostAtOnce);
      const ssize_t got = pread(descriptor_, out + done, wanted, offset_ + offset + done);
      if (got < 0 && errno == EINTR) continue;
      if (got <= 0) throw BadAudio("The file could not be read.");
      done += got;
    }
  }

 private:
  FileSource() = default;

  int descriptor_ = -1;
  int64_t offset_ = 0, size_ = 0;
};

#endif

}  // namespace fastfeat
