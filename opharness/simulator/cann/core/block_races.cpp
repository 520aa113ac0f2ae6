// A write to global memory that nothing orders after another block's read. The opposite order shows
// at the read, and the bytes are then followed to see whether they are used.
#include "core.h"

namespace sim {

void GlobalMemory::check_overwritten_reads() {
  for (const Reads& reads : reads_) {
    // A read that no store follows changes nothing, and one that polls is meant to be overwritten.
    const size_t reader = reads.core;
    if (reader >= writers_.size() || writers_[reader].stores <= reads.stores) continue;
    if (writers_[reader].polls) continue;
    for (const WriteLog* log : {&plain_, &atomic_}) {
      if (!log->touches(reads.begin, reads.end())) continue;
      for (uint64_t row = 0; row < reads.rows; ++row) {
        const uintptr_t begin = reads.row(row);
        log->each(begin, begin + reads.bytes, [&](uintptr_t from, uintptr_t until, const Write& w) {
          const bool follows =
              w.heard && reader < w.heard->size() && (*w.heard)[reader] > reads.epoch;
          if (w.core == reads.core || w.stores < reads.stores || follows) return;
          if (w.changes && !writers_[w.core].polls) report_overwrite(reads, begin, from, until, w);
        });
      }
    }
  }
}

// The read is long gone, so its shape has to tell whether the bytes were only padding: the rest of
// its last 32-byte block, or what lay around the part that the reader updates in place.
bool GlobalMemory::may_be_padding(const Reads& reads, uintptr_t row, uintptr_t from) const {
  if (reads.scalar) return false;
  const uintptr_t end = row + reads.bytes;
  bool padding = reads.bytes % 32 == 0 && from > row && end - from < 32;
  plain_.each(row, end, [&](uintptr_t, uintptr_t, const Write& write) {
    padding |= write.core == reads.core;
  });
  return padding;
}

void GlobalMemory::report_overwrite(const Reads& reads, uintptr_t row, uintptr_t from,
                                    uintptr_t until, const Write& write) {
  if (launch_.has_reported("block-race", write.site)) return;
  const bool is_error = !may_be_padding(reads, row, from);
  const char* kind = is_error ? "block-race" : "possible-block-race";
  if (launch_.has_reported(kind, write.site)) return;
  if (argument_near(row) != argument_near(from)) return;  // a padded read ran into the next tensor
  launch_.report(is_error, kind, write.site, write.block,
                 format("%s writes %s while block %d's %s at %s may still be reading them",
                        write.name, describe(from, until).c_str(), reads.block, reads.name,
                        near(reads.site, write.site).c_str()),
                 is_error ? "blocks run in any order: put SyncAll between the read and the write"
                          : "that is harmless only if the reader never uses those bytes");
}

}  // namespace sim
