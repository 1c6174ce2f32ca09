// Finds, reads and writes a texture's texels by their indices, for every kind of texture.
#pragma once

#include "../remarks.h"
#include "../texels.h"

namespace __am::textures {

using namespace texels;

using Record = constant TextureRecord;

// What the type of a texture and the choice of an overload say about an operation.
enum Form : ulong {
  kHasY = 1 << 0,
  kHasZ = 1 << 1,
  kIsCube = 1 << 2,
  kIsArray = 1 << 3,
  kHasSamples = 1 << 4,
  kIsDepth = 1 << 5,
  kIsBuffer = 1 << 6,
  kShape = (1 << 7) - 1,
  kCompares = 1 << 7,
  kAtLevel = 1 << 8,
  kHasGradients = 1 << 9,
  kReadsAndWrites = 1 << 10,
  kClips = 1 << 11,  // A texel outside the texture is no mistake.

  k1d = 0,
  k1dArray = kIsArray,
  k2d = kHasY,
  k2dArray = k2d | kIsArray,
  k2dSamples = k2d | kHasSamples,
  k2dSamplesArray = k2dSamples | kIsArray,
  k3d = k2d | kHasZ,
  kCube = k2d | kIsCube,
  kCubeArray = kCube | kIsArray,
};

// 0 for a null texture. It becomes a constant where the texture is known.
extern "C" __AM_LATE ulong __am_traits_of(Record* record) {
  return record != nullptr ? record->traits : 0;
}

template <class T>
__AM_TRANSPARENT T least(T a, T b) {
  return __builtin_elementwise_min(a, b);
}
template <class T>
__AM_TRANSPARENT T most(T a, T b) {
  return __builtin_elementwise_max(a, b);
}

__AM_TRANSPARENT uint last_level(ulong traits, Record* record) {
  return get(traits, trait::has_levels()) ? record->levels - 1 : 0;
}

__AM_TRANSPARENT uint size_at(uint size, uint level) { return most(size >> least(level, 31u), 1u); }

__AM_TRANSPARENT device uchar* image_at(Record* record, uint level, uint image) {
  return record->texels + (record->level[level].offset + image * record->level[level].image);
}

// One of the record's sizes, or 0 for a null texture.
#define __AM_SIZE_OF(record, member, level) \
  (__am_traits_of(record) != 0 ? size_at((record)->member, level) : 0)

// The indices of a texel. Those that its texture lacks are 0.
struct Index {
  uint x, y, z;
  uint layer;
  uint part;  // The face, or the sample.
  uint level;
};

struct Place {
  device uchar* at;
  bool exists;
};

__AM_LATE Place place_of(ulong traits, ulong form, Record* record, Index index) {
  if (traits == 0) {
    return {nullptr, false};
  }
  const uint level = least(index.level, last_level(traits, record));
  bool exists = (index.level == level) & (index.x < size_at(record->width, level));
  if (form & kHasY) {
    exists &= index.y < size_at(record->height, level);
  }
  uint image = 0;
  if (form & kHasZ) {
    exists &= index.z < size_at(record->depth, level);
    image = index.z;
  }
  if (form & kIsArray) {
    exists &= index.layer < record->layers;
    image = index.layer;
  }
  if (form & (kIsCube | kHasSamples)) {
    const uint parts = form & kIsCube ? 6 : record->samples;
    exists &= index.part < parts;
    image = image * parts + index.part;
  }
  device uchar* row = image_at(record, level, image) + ulong(index.y) * record->level[level].row;
  return {row + (ulong(index.x) << log2_size_of(traits)), exists};
}

// Zeros, if there is no such texel.
__AM_TRANSPARENT uint4 words_at(ulong traits, Place place) {
  return place.exists ? load_aligned(log2_size_of(traits), place.at) : uint4(0);
}

__AM_TRANSPARENT void remark(ulong traits, ulong form, Place place, Remark inside, Remark outside) {
  const Remark there = form & kReadsAndWrites ? inside : kNoRemark;
  const Remark missing = (traits != 0) & !(form & kClips) ? outside : kNoRemark;
  __am_remark(place.exists ? there : missing, ulong(place.at));
}

__AM_TRANSPARENT uint4 read(ulong form, Record* record, Index index) {
  const ulong traits = __am_traits_of(record);
  const Place place = place_of(traits, form & kShape, record, index);
  remark(traits, form, place, kReadsTexel, kReadsNoTexel);
  return decode(traits, words_at(traits, place));
}

__AM_TRANSPARENT void write(ulong form, Record* record, Index index, uint4 value) {
  const ulong traits = __am_traits_of(record);
  const Place place = place_of(traits, form & kShape, record, index);
  remark(traits, form, place, kWritesTexel, kWritesNoTexel);
  if (place.exists) {
    store(traits, place.at, encode(traits, value, true));
  }
}

// Where an atomic operation on a T goes. A texel of another size counts as missing.
template <class T>
__AM_TRANSPARENT Place atomic_place(ulong form, Record* record, Index index) {
  const ulong traits = __am_traits_of(record);
  const Place place = place_of(traits, form, record, index);
  return {place.at, bool(place.exists & (1u << log2_size_of(traits) == sizeof(T)))};
}

}  // namespace __am::textures
