// An undefined score could sort anywhere, so it leaves undefined all that it was compared with.
#include "ascendc/high_level/sort.h"

#include <cstring>

#include "call.h"

namespace sim::library {
namespace {

constexpr double kSortCycles = 16;  // for 32 elements
constexpr double kMergeCycles = 1;  // for one
constexpr int kMostRepeats = 255;

struct Pair {
  Real key;
  uint8_t data[8], taint[8];
};
using Pairs = std::vector<Pair>;

bool precedes(const Pair& a, const Pair& b) {
  return a.key.value > b.key.value || (std::isnan(a.key.value) && !std::isnan(b.key.value));
}

Tensor as(Tensor tensor, Type type) {
  tensor.type = type;
  return tensor;
}

void add_taint(Pair& pair, uint8_t taint) {
  for (uint8_t& own : pair.taint) own = std::max(own, taint);
}

void sort_all(Pair* begin, Pair* end) {
  uint8_t taint = 0;
  for (Pair* pair = begin; pair != end; ++pair) taint = std::max(taint, pair->key.taint);
  std::stable_sort(begin, end, precedes);
  for (Pair* pair = begin; pair != end && taint != 0; ++pair) add_taint(*pair, taint);
}

// With no indices, the elements are numbered from 0.
Pairs pair_up(Call& call, const Scored& src, size_t offset, size_t index_offset, size_t count) {
  const size_t size = src.scores.element();
  const Reals keys = call.load(src.scores, offset, count);
  const Bytes scores = call.read(src.scores, offset, count);
  const Bytes indices = src.indices ? call.read(src.indices, index_offset, count) : Bytes{};
  Pairs pairs(count);
  for (uint32_t i = 0; i < count; ++i) {
    pairs[i].key = keys[i];
    std::memcpy(pairs[i].data, scores.data + i * size, size);
    std::memcpy(pairs[i].data + 4, src.indices ? indices.as<uint32_t>() + i : &i, 4);
    if (src.indices) std::memcpy(pairs[i].taint + 4, indices.taint + 4 * i, 4);
  }
  return pairs;
}

// A list may start at any pair.
Pairs read_pairs(Call& call, Tensor list, size_t first, size_t count) {
  const Tensor pairs = as(list, type_of<uint64_t>());
  const Bytes bytes = call.read(pairs, first, count, 8);
  Pairs read(count);
  for (size_t i = 0; i < count; ++i) {
    Pair& pair = read[i];
    std::memcpy(pair.data, bytes.data + 8 * i, 8);
    std::memcpy(pair.taint, bytes.taint + 8 * i, 8);
    pair.key = {list.element() == 2 ? float{bytes.as<half>()[4 * i]} : bytes.as<float>()[2 * i],
                *std::max_element(pair.taint, pair.taint + list.element())};
  }
  return read;
}

// Writes the element that starts at byte `part` of each pair.
void write_parts(Call& call, const Tensor& dst, size_t first, const Pairs& pairs, size_t part) {
  const size_t size = dst.element();
  const Bytes to = call.write(dst, first, pairs.size());
  for (size_t i = 0; i < pairs.size(); ++i) {
    std::memcpy(to.data + i * size, pairs[i].data + part, size);
    std::memcpy(to.taint + i * size, pairs[i].taint + part, size);
  }
}

void write_pairs(Call& call, const Tensor& dst, size_t first, const Pairs& pairs) {
  write_parts(call, as(dst, type_of<uint64_t>()), first, pairs, 0);
}

bool require_repeats(Call& call, int32_t repeats) {
  return call.require(repeats >= 0 && repeats <= kMostRepeats, "0 to 255 repeats");
}

// Rounds of four-way merges.
int merges_for(size_t count) { return count <= 32 ? 0 : 1 + merges_for((count + 3) / 4); }

Pairs merged(const std::vector<Pairs>& lists, bool suspends) {
  uint16_t(&taken)[4] = registers().merged;
  std::fill_n(taken, 4, 0);
  Pairs all;
  for (uint8_t taint = 0;;) {
    int best = -1, rivals = 0;
    uint8_t heads = 0;
    for (size_t i = 0; i < lists.size(); ++i) {
      if (taken[i] == lists[i].size()) continue;
      ++rivals;
      heads = std::max(heads, lists[i][taken[i]].key.taint);
      if (best < 0 || precedes(lists[i][taken[i]], lists[best][taken[best]])) best = i;
    }
    if (best < 0) return all;
    if (rivals > 1) taint = std::max(taint, heads);
    all.push_back(lists[best][taken[best]++]);
    add_taint(all.back(), taint);
    if (suspends && taken[best] == lists[best].size()) return all;
  }
}

}  // namespace

void sort(const Caller& caller, const Tensor& dst, const Tensor& scores, const Tensor& indices,
          int32_t repeats, bool all) {
  Call blocks(caller, repeats == 1 ? kAllowed : kBreaks);
  if (!require_repeats(blocks, repeats)) return;
  const size_t count = 32 * repeats;
  Pairs pairs = pair_up(blocks, {scores, indices}, 0, 0, count);
  for (size_t i = 0; i < count; i += 32) sort_all(&pairs[i], &pairs[i] + 32);
  write_pairs(blocks, dst, 0, pairs);
  blocks.finish_instruction(kSortCycles * repeats);
  if (!all || repeats <= 1) return;

  // The sources are spent, so the merges may use their memory. They never ask the buffer's size.
  order(PIPE_V, PIPE_V);
  Local tmp = *caller.tmp;
  tmp.size = tmp.end - std::min(tmp.end, tmp.address);
  Call merges({caller.name, caller.site, &tmp}, kAllowed);
  sort_all(pairs.data(), pairs.data() + count);
  write_pairs(merges, dst, 0, pairs);
  merges.finish({8 * count}, 8 * count, 32 * kMergeCycles * merges_for(count));
}

void merge(const Caller& caller, const Tensor& dst, const Local (&lists)[4],
           const AscendC::MrgSort4Info& p) {
  Call call(caller, kBreaks);
  const uint16_t* lengths = p.elementLengths;
  const int used = __builtin_popcount(p.validBit);
  if (!call.require(p.validBit == 3 || p.validBit == 7 || p.validBit == 15,
                    "a validBit of 0b11, 0b111 or 0b1111") ||
      !call.require(*std::max_element(lengths, lengths + used) < 4096,
                    "lists of under 4096 elements")) {
    return;
  }
  bool in_a_row = used == 4 && !p.ifExhaustedSuspension;
  for (int i = 1; i < used; ++i) {
    in_a_row &=
        lengths[i] == lengths[0] && lists[i].address == lists[i - 1].address + 8 * lengths[0];
  }
  if (!call.require(p.repeatTimes <= 1 || in_a_row,
                    "four lists of one length that lie end to end, and no suspension, to repeat")) {
    return;
  }
  size_t done = 0;
  for (int repeat = 0; repeat < p.repeatTimes; ++repeat) {
    std::vector<Pairs> sources;
    for (int i = 0; i < used; ++i) {
      Tensor list = dst;
      static_cast<Local&>(list) = lists[i];
      sources.push_back(read_pairs(call, list, done, lengths[i]));
    }
    const Pairs all = merged(sources, p.ifExhaustedSuspension);
    write_pairs(call, dst, done, all);
    done += all.size();
  }
  call.finish_instruction(kMergeCycles * done);
}

uint16_t merged_from(int list) {
  order(PIPE_V, PIPE_S);
  return registers().merged[list];
}

void extract(const Caller& caller, const Tensor& scores, const Tensor& indices, const Tensor& pairs,
             int32_t repeats) {
  Call call(caller, scores.address == pairs.address ? kBreaks : kAllowed);  // scores go first
  if (!require_repeats(call, repeats)) return;
  const Pairs all = read_pairs(call, pairs, 0, 32 * repeats);
  write_parts(call, scores, 0, all, 0);
  write_parts(call, indices, 0, all, 4);
  call.finish_instruction(2 * repeats);
}

void top_k(const Caller& caller, const Scored& dst, const Scored& src, const Tensor& finished,
           int32_t k, const TopkTiling& tiling, AscendC::TopKInfo shape, bool largest, bool small) {
  Call call(caller, kWorks);
  const auto [rows, pitch, width] = shape;
  if (!call.require(rows > 0 && 1 <= k && k <= width && width <= pitch, "1 <= k <= n <= inner") ||
      !call.require(small ? pitch == 32 && !finished : pitch % 32 == 0 && pitch <= 4096,
                    small ? "an inner of 32, and no finishLocal, in its small mode"
                          : "an inner that is a multiple of 32, and at most 4096") ||
      !call.require_tiling(small ? tiling.allDataSize >= rows * 32 &&
                                       tiling.maskOffset == tiling.allDataSize / 32 * k
                                 : tiling.maskVreducev2FourBytes == 2 * k &&
                                       tiling.sortRepeat * 32 == uint32_t(pitch))) {
    return;
  }
  const size_t size = src.scores.element();
  for (size_t row = 0; row < size_t(rows); ++row) {
    // A row's padding competes with the rest, as on a card.
    Pairs pairs = pair_up(call, src, row * pitch, small ? row * pitch : 0, pitch);
    for (Pair& pair : pairs) pair.key.value *= largest ? 1 : -1;
    sort_all(pairs.data(), pairs.data() + pitch);
    pairs.resize(k);
    const Real is_finished = finished ? call.load(finished, row, 1)[0] : 0;
    for (Pair& pair : pairs) {
      if (is_finished.value == 0) break;
      std::memcpy(pair.data + 4, &shape.n, 4);
      std::memset(pair.taint + 4, is_finished.taint, 4);
    }
    write_parts(call, dst.scores, row * (small ? k : round_up(k, 32 / size)), pairs, 0);
    write_parts(call, dst.indices, row * (small ? k : round_up(k, 8)), pairs, 4);
  }
  const uint64_t least = tiling.tmpLocalSize * size;
  call.finish({least}, uint64_t{8} * rows * pitch,
              kSortCycles + 32 * kMergeCycles * merges_for(pitch));
}

}  // namespace sim::library
