#include "core.h"

namespace sim {

Bytes CubeBuffers::access(const Instruction& op, Access access, const Local& tensor, size_t offset,
                          size_t bytes) {
  const BufferKind& kind = kBufferKinds[buffer_index(tensor.position)];
  if (op.pipe == PIPE_V || op.pipe == PIPE_S) {
    op.fault("wrong-buffer", "the vector and scalar units reach only VECIN, VECOUT and VECCALC",
             "%s a tensor in %s", verb(access), kind.name);
  }
  const size_t begin = tensor.address + offset, end = begin + bytes;
  if (tensor.address % 32 != 0) {
    op.fault("local-misaligned", "start every slice of a LocalTensor on a 32-byte boundary",
             "%s at byte %u of %s", verb(access), tensor.address, kind.name);
  }
  if (begin < tensor.begin || end > std::min(tensor.end, kind.bytes)) {
    op.fault("local-out-of-bounds", "InitBuffer counts bytes, while counts are in elements",
             "%s bytes [%zu:%zu] of %s, whose size is %u, through a buffer at [%u:%u]",
             verb(access), begin, end, kind.name, kind.bytes, tensor.begin, tensor.end);
  }
  if (tensor.queue >= 0) check_not_freed(op, access, tensor);

  Buffer& buffer = buffers_[buffer_index(tensor.position)];
  buffer.data.resize(kind.bytes, kGarbage);
  buffer.taint.resize(kind.bytes, kNeverWritten);
  buffer.uses.resize(kind.bytes / 32);
  for (size_t block = begin / 32; block * 32 < end; ++block) {
    for (const Access earlier : {kWrite, kRead}) {
      const Use use = buffer.uses[block][earlier];
      if (use.pipe == op.pipe || (earlier == kRead && access == kRead)) continue;
      if (use.tick <= op.core.pipes.finished(use.pipe, op.pipe)) continue;
      op.error("pipe-race", "pass the tensor through a queue, or use SetFlag and WaitFlag",
               "%s bytes [%zu:%zu] of %s: no queue or flag orders pipe %s after %s", verb(access),
               begin, end, kind.name, pipe_name(op.pipe), pipe_name(use.pipe));
    }
    buffer.uses[block][access] = {op.pipe, op.tick};
  }
  return {buffer.data.data() + begin, buffer.taint.data() + begin};
}

}  // namespace sim
