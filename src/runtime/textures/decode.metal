// BC1 to BC7, a texel for each thread. It is compiled after the text of bptc_tables.metal.

constant bool has_sign [[function_constant(0)]];

// Up to 16 bits of a block.
uint bits_at(uint4 block, uint first, uint count) {
  const ulong low = as_type<ulong>(block.xy);
  const ulong high = as_type<ulong>(block.zw);
  const ulong rest = first < 64 ? low >> first | high << 1 << (63 - first) : high >> (first & 63);
  return uint(rest) & ((1u << count) - 1);
}

// Fills the low bits of each byte with copies of its top ones.
uint4 widened(uint4 values, uint4 widths) {
  const uint4 top = values << (8 - widths);
  return top | top >> widths;
}

uint packed(uint4 bytes) { return as_type<uint>(uchar4(bytes)); }

uint4 color_565(uint bits) {
  return widened(uint4(bits >> 11, bits >> 5 & 63, bits & 31, 255), uint4(5, 6, 5, 8));
}

uint4 color_of(uint2 block, uint texel, bool has_cutout) {
  const uint first = block.x & 0xffff;
  const uint second = block.x >> 16;
  const uint index = block.y >> 2 * texel & 3;
  const uint steps = has_cutout && first <= second ? 2 : 3;
  const uint step = index < 2 ? index * steps : index - 1;
  const uint4 sum = color_565(first) * (steps - step) + color_565(second) * step;
  return index > steps ? 0 : (sum + 1) / steps;
}

// One channel between two 8-bit ends, as a code for which `one` is 1.
uint channel_of(uint2 block, uint texel, float one) {
  const uchar2 bytes = as_type<uchar4>(block.x).xy;
  const int2 codes = has_sign ? int2(as_type<char2>(bytes)) : int2(bytes);
  const float2 ends = max(float2(codes) / (has_sign ? 127 : 255), -1.0f);
  const uint index = bits_at(uint4(block, 0, 0), 16 + 3 * texel, 3);
  const uint steps = codes.x > codes.y ? 7 : 5;
  const uint step = index < 2 ? index * steps : index - 1;
  const float extreme = index == 7 ? 1 : (has_sign ? -1 : 0);
  return int(rint(one * (index > steps ? extreme : mix(ends.x, ends.y, float(step) / steps))));
}

uint bc1(uint2 block, uint texel) { return packed(color_of(block, texel, true)); }

uint bc2(uint4 block, uint texel) {
  return packed(uint4(color_of(block.zw, texel, false).rgb, 17 * bits_at(block, 4 * texel, 4)));
}

uint bc3(uint4 block, uint texel) {
  return packed(uint4(color_of(block.zw, texel, false).rgb, channel_of(block.xy, texel, 255)));
}

ushort bc4(uint2 block, uint texel) { return channel_of(block, texel, has_sign ? 32767 : 65535); }

ushort2 bc5(uint4 block, uint texel) { return {bc4(block.xy, texel), bc4(block.zw, texel)}; }

uint digit_of(ulong digits, uint position) { return uint(digits >> (60 - 4 * position)) & 15; }

// A texel's place in a partition of its block.
struct Place {
  uint texel;
  uint subset;
  uint3 anchors;  // 16 for a subset that is not there.

  // From a list of indices that starts at `first`, in which each anchor's is a bit shorter.
  uint index(uint4 block, uint first, uint width) const {
    const uint3 before = uint3(anchors < texel);
    return bits_at(block, first + texel * width - before.x - before.y - before.z,
                   width - any(anchors == texel));
  }
};

Place place_of(uint texel, uint subsets, uint partition) {
  if (subsets == 1) {
    return {texel, 0, uint3(0, 16, 16)};
  }
  const uint row = 4 * (subsets - 2) + partition / 16;
  return {texel, digit_of(kPartitions[64 * (subsets - 2) + partition], texel),
          uint3(0, digit_of(kAnchors[row], partition % 16),
                subsets == 3 ? digit_of(kAnchors[row + 4], partition % 16) : 16)};
}

// The index's share of the way, in 64ths.
int weight_of(uint index, uint width) {
  const uint last = (1u << width) - 1;
  return (64 * index + last / 2) / last;
}

int4 between(int4 first, int4 second, int4 weights) {
  return (first * (64 - weights) + second * weights + 32) >> 6;
}

uint bc7(uint4 block, uint texel) {
  const uint number = ctz(block.x);
  if (number >= 8) {
    return 0;
  }
  const Bc7Mode mode = kBc7Modes[number];
  const uint partition = bits_at(block, number + 1, mode.partition);
  const uint rotation = bits_at(block, number + 1, mode.rotation);
  const bool swaps_indices = bits_at(block, number + 3, mode.selection);
  const Place place = place_of(texel, mode.subsets, partition);

  const uint ends = 2 * mode.subsets;
  const uint colors = number + 1 + mode.partition + mode.rotation + mode.selection;
  const uint low_bits = colors + ends * (3 * mode.color + mode.alpha);
  const uint indices = low_bits + ends * mode.own_low + mode.subsets * mode.shared_low;
  const uint has_low = mode.own_low + mode.shared_low;
  const uint4 widths(mode.color, mode.color, mode.color, mode.alpha);
  int4 endpoints[2];
  for (uint side = 0; side < 2; ++side) {
    const uint end = 2 * place.subset + side;
    const uint4 at = colors + uint4(0, 1, 2, 3) * ends * mode.color + end * widths;
    const uint4 high(bits_at(block, at.r, widths.r), bits_at(block, at.g, widths.g),
                     bits_at(block, at.b, widths.b), bits_at(block, at.a, widths.a));
    const uint low = bits_at(block, low_bits + (mode.own_low ? end : place.subset), has_low);
    endpoints[side] = int4(widened(high << has_low | low, widths + has_low));
  }

  int2 weights = weight_of(place.index(block, indices, mode.index), mode.index);
  if (mode.second != 0) {
    weights.y =
        weight_of(place.index(block, indices + 16 * mode.index - 1, mode.second), mode.second);
  }
  uint4 color(between(endpoints[0], endpoints[1], swaps_indices ? weights.yyyx : weights.xxxy));
  color.a = mode.alpha != 0 ? color.a : 255;
  return packed(rotation == 0
                    ? color
                    : (rotation == 1 ? color.agbr : (rotation == 2 ? color.rabg : color.rgab)));
}

int4 sign_extended(int4 values, int4 widths) { return values << (32 - widths) >> (32 - widths); }

// Stretches an endpoint of this many bits over 16.
int4 unquantized(int4 values, int width) {
  if (width == 16) {
    return values;
  }
  const int4 size = abs(values);
  const int4 most = (1 << (width - has_sign)) - 1;
  int4 wide = select(((size << 15) + 0x4000) >> (width - 1), 0, size == 0);
  wide = select(wide, has_sign ? 0x7fff : 0xffff, size >= most);
  return select(wide, -wide, values < 0);
}

ushort4 bc6(uint4 block, uint texel) {
  constexpr ushort kOne = 0x3c00;
  const uint kind = block.x & 3;
  const uint number = kind < 2 ? kind : (kind == 2 ? 2 : 10) + (block.x >> 2 & 7);
  if (number >= 14) {
    return {0, 0, 0, kOne};
  }
  constant Bc6Mode& mode = kBc6Modes[number];
  const uint subsets = number < 10 ? 2 : 1;
  const Place place = place_of(texel, subsets, bits_at(block, 77, 5));

  int4 base = 0;
  int4 endpoints[2] = {0, 0};
  for (uint at = kind < 2 ? 2 : 5, next = 0; at < (subsets == 2 ? 77 : 65); ++next) {
    const uint4 run = uint4(mode.runs[next]) >> uint4(12, 8, 4, 0) & 15;
    const uint count = absdiff(run.z, run.w) + 1;
    const uint bits = bits_at(block, at, count);
    const uint placed = run.z >= run.w ? bits << run.w : reverse_bits(bits) >> (31 - run.w);
    const int4 part = select(int4(0), int4(placed), uint4(0, 1, 2, 3) == run.x);
    base |= run.y == 0 ? part : 0;
    endpoints[0] |= run.y == 2 * place.subset ? part : 0;
    endpoints[1] |= run.y == 2 * place.subset + 1 ? part : 0;
    at += count;
  }

  const int4 others(mode.others[0], mode.others[1], mode.others[2], 1);
  for (uint side = 0; side < 2; ++side) {
    int4 value = endpoints[side];
    // Endpoints that are narrower than the first are differences from it.
    if (others.r != mode.first && place.subset + side != 0) {
      value = (base + sign_extended(value, others)) & ((1 << mode.first) - 1);
    }
    endpoints[side] = unquantized(has_sign ? sign_extended(value, mode.first) : value, mode.first);
  }
  const uint width = subsets == 2 ? 3 : 4;
  const int4 value = between(endpoints[0], endpoints[1],
                             weight_of(place.index(block, subsets == 2 ? 82 : 65, width), width));
  const int4 bits = abs(value) * 31 >> (has_sign ? 5 : 6) | select(int4(0), 0x8000, value < 0);
  return ushort4(ushort3(bits.rgb), kOne);
}

// `source` and `target` are the distances along each axis, in blocks and in texels.
#define DECODER(name, Block)                                                                     \
  kernel void decode_##name(const device Block* blocks, device decltype(name(0, 0))* texels,     \
                            constant ulong3& source, constant ulong3& target,                    \
                            uint3 at [[thread_position_in_grid]]) {                              \
    texels[at.x + at.y * target.y + at.z * target.z] =                                           \
        name(blocks[at.x / 4 + at.y / 4 * source.y + at.z * source.z], at.y % 4 * 4 + at.x % 4); \
  }

DECODER(bc1, uint2)
DECODER(bc2, uint4)
DECODER(bc3, uint4)
DECODER(bc4, uint2)
DECODER(bc5, uint4)
DECODER(bc6, uint4)
DECODER(bc7, uint4)
