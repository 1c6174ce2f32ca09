// Moves one attachment between its texture and the tiles. A sample of it is kWords of Unit, which
// start kOffset bytes into a texel of kTexelBytes. A threadgroup is a row of blocks in a tile.

// As `ResolveFilter`.
enum Filter { kSampleZero, kLeast, kGreatest };

constant constexpr uint kAllSamples = (1U << kSamples) - 1;

struct Place {
  device uint* word;  // The pixel's, in the first plane of the tile.
  uint plane_words;
  uint first_plane;
  ulong offset;  // Of the pixel in an image.
  uint layer;
  uint written_plane;
  uint bit;

  uint written(uint sample) const { return word[(written_plane + sample) * plane_words]; }

  // On `sanitize` they are undefined, with the same value, if one of the samples is undrawn.
  uint4 as_drawn(uint samples, uint4 words) const {
    while (kFollowsUndrawn && samples != 0) {
      if ((written(pop(samples)) & bit) == 0) {
        uint4 undrawn;
        return words ^ undrawn;
      }
    }
    return words;
  }

  device uint& at(uint sample, uint i) const {
    return word[(first_plane + sample * kWords + i) * plane_words];
  }

  device Unit* in(device uchar* texels, constant Image& image, uint number) const {
    return reinterpret_cast<device Unit*>(texels + number * image.image + offset);
  }
};

struct Row {
  constant Frame* frame;
  constant Image* image;
  device uint* tiles;
  uint3 position [[threadgroup_position_in_grid]];
  uint lane [[thread_index_in_simdgroup]];

  // Calls `visit(place, is_inside)` for the lane's pixel in each block.
  template <typename Visit>
  void for_each(Visit visit) const {
    const uint shift = ctz(image->tile_height / 4);
    const uint tile =
        (position.z * frame->rows + (position.y >> shift)) * frame->columns + position.x;
    const uint blocks = image->tile_width / 8;
    device uint* first = tiles + ulong(tile) * image->tile_words +
                         (position.y & ((1U << shift) - 1)) * blocks * kLanes;
    const uint2 place = uint2(place_of(lane));
    for (uint block = 0; block < blocks; ++block) {
      const uint2 corner = uint2(position.x * image->tile_width + 8 * block, 4 * position.y);
      const ulong offset = (corner.y + ulong(place.y)) * image->row +
                           (corner.x + ulong(place.x)) * kTexelBytes + kOffset;
      visit(Place{first + block * kLanes + lane, image->tile_width * image->tile_height,
                  image->first_plane, offset, position.z, image->written_plane, image->bit},
            all(corner + place < uint2(frame->width, frame->height)));
    }
  }
};

kernel void clear(Row row) {
  constant uint* value = row.image->clear;
  const uint4 words =
      __am::texels::encode(kTraits, uint4(value[0], value[1], value[2], value[3]), false);
  row.for_each([&](Place place, bool) {
#pragma unroll
    for (uint i = 0; i < kSamples * kWords; ++i) {
      place.at(i / kWords, i % kWords) = words[i % kWords];
    }
  });
}

kernel void load(Row row, const device uchar* texels) {
  row.for_each([&](Place place, bool is_inside) {
#pragma unroll
    for (uint sample = 0; sample < kSamples; ++sample) {
      const device Unit* units =
          place.in(const_cast<device uchar*>(texels), *row.image, place.layer * kSamples + sample);
      uint4 words = 0;
      if (is_inside) {
#pragma unroll
        for (uint i = 0; i < kWords; ++i) {
          words[i] = units[i];
        }
      }
#pragma unroll
      for (uint i = 0; i < kWords; ++i) {
        place.at(sample, i) = words[i];
      }
    }
  });
}

inline uint4 words_of(Place place, uint sample) {
  uint4 words = 0;
#pragma unroll
  for (uint i = 0; i < kWords; ++i) {
    words[i] = place.at(sample, i);
  }
  return words;
}

inline void put(device Unit* units, uint4 words) {
#pragma unroll
  for (uint i = 0; i < kWords; ++i) {
    units[i] = Unit(words[i]);
  }
}

kernel void store(Row row, device uchar* texels) {
  __am_take_duty(kRenderer);
  row.for_each([&](Place place, bool is_inside) {
#pragma unroll
    for (uint sample = 0; sample < kSamples; ++sample) {
      const uint4 words = place.as_drawn(1U << sample, words_of(place, sample));
      if (is_inside) {
        put(place.in(texels, *row.image, place.layer * kSamples + sample), words);
      }
    }
  });
}

kernel void average(Row row, device uchar* texels) {
  __am_take_duty(kRenderer);
  row.for_each([&](Place place, bool is_inside) {
    float4 sum = 0;
#pragma unroll
    for (uint sample = 0; sample < kSamples; sample += 2) {
      const auto part = [&](uint each) {
        return as_type<float4>(__am::texels::decode(kTraits, words_of(place, each))) *
               (1.0f / kSamples);
      };
      sum += part(sample) + part(sample + 1);
    }
    if (is_inside) {
      put(place.in(texels, *row.image, place.layer),
          place.as_drawn(kAllSamples, __am::texels::encode(kTraits, as_type<uint4>(sum), false)));
    }
  });
}

// Depths are not negative, so their words are ordered as they are.
kernel void pick(Row row, device uchar* texels) {
  __am_take_duty(kRenderer);
  constant Image& image = *row.image;
  row.for_each([&](Place place, bool is_inside) {
    Place keys = place;
    keys.first_plane = image.follows_depth != 0 ? image.depth_plane : place.first_plane;
    uint best = keys.at(0, 0);
    uint picked = place.at(0, 0);
#pragma unroll
    for (uint sample = 1; sample < kSamples; ++sample) {
      const uint key = keys.at(sample, 0);
      const uint value = place.at(sample, 0);
      const bool is_better =
          image.filter == kLeast ? key < best : image.filter == kGreatest && key > best;
      best = is_better ? key : best;
      picked = is_better ? value : picked;
    }
    if (is_inside) {
      put(place.in(texels, image, place.layer), place.as_drawn(kAllSamples, picked));
    }
  });
}

// Sets one word if a sample was read before it was written, or never written.
kernel void find_need(Row row, device atomic_uint* texels) {
  row.for_each([&](Place place, bool is_inside) {
    for (uint sample = 0; sample < kSamples; ++sample) {
      const uint written = place.written(sample);
      if (is_inside && ((~written | written >> kNeededShift) & place.bit) != 0) {
        atomic_store_explicit(texels, 1, memory_order_relaxed);
      }
    }
  });
}
