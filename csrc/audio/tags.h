// ID3, APE and Lyrics3 tags, which programs put before or after audio of any format.
#pragma once

#include "audio/byte_source.h"

namespace fastfeat {

// The first offset from this one at which no tag starts that is whole before `end`.
int64_t after_tags(ByteSource& source, int64_t offset, int64_t end);

// Where the source's last tags start. Some have no mark there, and can be found only from the end.
int64_t before_last_tags(ByteSource& source);

}  // namespace fastfeat
