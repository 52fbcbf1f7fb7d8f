#include <array>
#include <numeric>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "audio/containers.h"

namespace fastfeat {
namespace {

constexpr int kHeaderBytes = 27, kChecksumAt = 22, kFullSegment = 255;
constexpr int kContinued = 1, kFirstPage = 2, kLastPage = 4;
constexpr int kMostBadPages = 1000;

// Table k holds the checksum of each byte followed by k zeros, so that 16 bytes make one step.
constexpr auto kChecksums = [] {
  std::array<std::array<uint32_t, 256>, 16> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t sum = byte << 24;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) sum = sum << 1 ^ (sum >> 31) * 0x04c11db7u;
      table[byte] = sum;
    }
  }
  return tables;
}();

uint32_t add_to_checksum(uint32_t sum, const uint8_t* bytes, int64_t size) {
  for (; size >= 16; size -= 16, bytes += 16) {
    uint32_t next = 0;
    for (int i = 4; i < 16; ++i) next ^= kChecksums[15 - i][bytes[i]];
    for (int i = 0; i < 4; ++i) next ^= kChecksums[15 - i][bytes[i] ^ (sum >> (24 - 8 * i) & 255)];
    sum = next;
  }
  while (size--) sum = sum << 8 ^ kChecksums[0][sum >> 24 ^ *bytes++];
  return sum;
}

struct Page {
  int64_t start, body, end;
  const uint8_t* bytes;  // From its start. Valid until the next page is read.

  bool has(int flag) const { return bytes[5] & flag; }
  int64_t time() const { return int64_t(read_little_endian(bytes + 6, 8)); }
  uint32_t stream() const { return uint32_t(read_little_endian(bytes + 14, 4)); }
  uint32_t number() const { return uint32_t(read_little_endian(bytes + 18, 4)); }
  const uint8_t* at(int64_t offset) const { return bytes + (offset - start); }

  bool is_intact() const {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    if (bytes[kChecksumAt] != 0xff) return true;
#endif
    const uint8_t zeros[4] = {};
    uint32_t sum = add_to_checksum(add_to_checksum(0, bytes, kChecksumAt), zeros, 4);
    sum = add_to_checksum(sum, bytes + kChecksumAt + 4, end - start - kChecksumAt - 4);
    return sum == read_little_endian(bytes + kChecksumAt, 4);
  }
};

std::optional<Page> whole_page(ReadAhead& bytes, int64_t start) {
  const ByteSpan head = bytes.at(start, kHeaderBytes + kFullSegment);
  if (head.size < kHeaderBytes || head.size < kHeaderBytes + head.data[26]) return {};
  const uint8_t *sizes = head.data + kHeaderBytes, *body = sizes + head.data[26];
  const int64_t header = body - head.data, size = header + std::accumulate(sizes, body, 0);
  if (size > bytes.size() - start) return {};
  return Page{start, start + header, start + size, bytes.at(start, size).data};
}

bool starts_with(ByteSpan bytes, std::string_view mark) {
  return bytes.size >= int64_t(mark.size()) && !std::memcmp(bytes.data, mark.data(), mark.size());
}

class OggReader {
 public:
  explicit OggReader(ByteSource& source) { bytes_.attach(source); }

  Track read() {
    std::set<uint32_t> open_streams;
    bool among_first_pages = true;
    int streams = 0;
    while (const std::optional<Page> page = next_intact_page(track_.end)) {
      if (page->has(kFirstPage) && !among_first_pages) {
        track_.end = page->start;
        break;
      }
      among_first_pages = page->has(kFirstPage);
      if (among_first_pages) streams += open_streams.insert(page->stream()).second;
      if (!streams) break;
      // Some writers mark a page as the last too early, so later ones count too.
      if (streams == 1) add_page(*page);
      if (page->has(kLastPage)) open_streams.erase(page->stream());
      track_.end = page->end;
    }
    if (!streams)
      throw BadAudio("The Ogg file is cut short or damaged: its first page is not whole.");
    track_.is_ogg = true;
    track_.is_cut = !open_streams.empty();
    if (streams == 1) take_headers();
    return std::move(track_);
  }

 private:
  std::optional<Page> next_intact_page(int64_t offset) {
    for (; offset < bytes_.size(); ++offset) {
      if (!starts_with(bytes_.at(offset, 4), "OggS")) continue;
      if (const auto page = whole_page(bytes_, offset); page && page->is_intact()) return page;
      if (++bad_pages_ > kMostBadPages) throw BadAudio("The Ogg file is damaged throughout.");
    }
    return {};
  }

  void add_page(const Page& page) {
    if (page.has(kFirstPage)) stream_ = page.stream();
    const bool is_own = page.stream() == stream_;
    const bool is_due = page.has(kFirstPage) || (is_own && page.number() == next_number_);
    if (!is_due && !track_.lost_page) track_.lost_page = track_.end;
    // A packet counts only if all of its pieces are there.
    if (!is_due || page.start != track_.end || !page.has(kContinued)) unfinished_.reset();
    if (!is_own) return;
    next_number_ = page.number() + 1;

    const size_t count_before = track_.packets.size();
    bool is_continued = page.has(kContinued);
    int64_t offset = page.body, size = 0;
    for (const uint8_t* segment = page.at(page.start + kHeaderBytes);
         segment < page.at(page.body);) {
      size += *segment;
      const bool ends_packet = *segment++ < kFullSegment;
      if (!ends_packet && segment < page.at(page.body)) continue;
      add_piece(offset, size, page.at(offset), is_continued, ends_packet);
      offset += std::exchange(size, 0);
      is_continued = false;
    }
    if (track_.packets.size() > count_before && std::abs(page.time() / 2) < kLatestTime &&
        page.time() != -1) {
      track_.stamps.push_back({int64_t(track_.packets.size()) - 1, page.time()});
    }
  }

  void add_piece(int64_t offset, int64_t size, const uint8_t* data, bool is_continued,
                 bool is_last) {
    if (!is_continued && is_last) return track_.add_packet(offset, size, data);
    if (!is_continued) unfinished_ = Unfinished{offset, 0, uint16_t(size), {data[0], data[1]}};
    if (!unfinished_) return;
    unfinished_->size += size;
    if (!is_last) return;
    track_.add_packet(unfinished_->offset, unfinished_->size, unfinished_->head);
    track_.packets.back().first_piece = unfinished_->first_piece;
    unfinished_.reset();
  }

  Bytes copy_of_packet(size_t index) {
    if (index >= track_.packets.size() ||
        (track_.lost_page && track_.lost_page <= track_.packets[index].offset)) {
      throw BadAudio("The Ogg file is cut short or damaged: its headers are not whole.");
    }
    Bytes joined;
    const ByteSpan bytes = packet_bytes(track_.packets[index], bytes_, joined);
    return {bytes.data, bytes.data + bytes.size};
  }

  // The first packets name the codec, and set it up.
  void take_headers() {
    const Bytes first = copy_of_packet(0);
    const ByteSpan mark{first.data(), int64_t(first.size())};
    int64_t headers = 2;
    if (starts_with(mark, "OpusHead")) {
      track_.codec = CodecKind::kOpus;
      track_.setup = first;
    } else if (starts_with(mark, "\1vorbis") && first.size() < kFullSegment) {
      // The comments between the two are left out.
      const Bytes codebooks = copy_of_packet(headers++);
      track_.codec = CodecKind::kVorbis;
      track_.setup = {2, uint8_t(first.size()), 0};
      for (const Bytes* part : {&first, &codebooks}) {
        track_.setup.insert(track_.setup.end(), part->begin(), part->end());
      }
    } else {
      if (starts_with(mark, "\177FLAC")) track_.codec = CodecKind::kFlac;
      return;
    }
    track_.read_setup();
    // The page of Opus's comments may be the one that is lost.
    auto& packets = track_.packets;
    if (track_.codec == CodecKind::kOpus &&
        (packets.size() < 2 || !starts_with(bytes_.at(packets[1].offset, 8), "OpusTags"))) {
      headers = 1;
    }
    packets.erase(packets.begin(), packets.begin() + headers);
    auto& stamps = track_.stamps;
    for (Stamp& stamp : stamps) stamp.packet -= headers;
    const auto is_of_audio = [](const Stamp& stamp) { return stamp.packet >= 0; };
    stamps.erase(stamps.begin(), std::find_if(stamps.begin(), stamps.end(), is_of_audio));
  }

  struct Unfinished {
    int64_t offset, size;
    uint16_t first_piece;
    uint8_t head[2];
  };

  ReadAhead bytes_;
  Track track_;
  std::optional<Unfinished> unfinished_;
  uint32_t stream_ = 0, next_number_ = 0;
  int bad_pages_ = 0;
};

}  // namespace

Track read_ogg(ByteSource& source) { return OggReader(source).read(); }

uint32_t ogg_checksum(const uint8_t* page, int64_t size) { return add_to_checksum(0, page, size); }

ByteSpan packet_bytes(const Packet& packet, ReadAhead& bytes, Bytes& joined) {
  int64_t piece = packet.first_piece ? packet.first_piece : packet.size;
  const uint8_t* data = bytes.at(packet.offset, piece).data;
  if (!packet.first_piece) return {data, piece};
  joined.assign(data, data + piece);
  for (int64_t offset = packet.offset + piece; int64_t(joined.size()) < packet.size;) {
    const std::optional<Page> page = whole_page(bytes, offset);
    if (!page) throw BadAudio("The file changed while it was being read.");
    piece = std::min<int64_t>(page->end - page->body, packet.size - joined.size());
    joined.insert(joined.end(), page->at(page->body), page->at(page->body + piece));
    offset = page->end;
  }
  return {joined.data(), packet.size};
}

}  // namespace fastfeat
