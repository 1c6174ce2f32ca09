#include "render/batch.h"

#include <algorithm>

#include "support/rounding.h"

namespace anymetal::render {

using records::kCluster;

std::uint32_t primitives_in(Primitive primitive, std::uint32_t vertices) {
  switch (primitive) {
    case Primitive::Point:
      return vertices;
    case Primitive::Line:
      return vertices / 2;
    case Primitive::LineStrip:
      return std::max(vertices, 1U) - 1;
    case Primitive::Triangle:
      return vertices / 3;
    case Primitive::TriangleStrip:
      return std::max(vertices, 2U) - 2;
  }
  return 0;
}

std::uint32_t Batch::add(records::Piece piece, std::uint64_t most) {
  const std::uint32_t per_primitive =
      piece.topology == records::kPoints ? 1 : (piece.topology < records::kTriangles ? 2 : 3);
  const std::uint32_t slots = piece.is_wireframe != 0 ? 3 : 1;
  const bool rasterizes = piece.vertex_words != 0;
  const std::uint32_t each = std::max(per_primitive * piece.vertex_words, 1U);
  // The last bound keeps a position within the draw in 32 bits.
  piece.count = std::min<std::uint64_t>(
      {most, (capacity_.clusters - cluster_owners.size()) * kCluster / slots,
       (capacity_.words - words) / each, UINT32_MAX - piece.first_primitive});
  if (piece.count == 0) {
    return 0;
  }
  piece.first_group = group_owners.size();
  piece.first_corners = corners;
  piece.first_word = words;
  piece.first_cluster = cluster_owners.size();
  piece.end_cluster =
      piece.first_cluster + (rasterizes ? ceil_div(piece.count * slots, kCluster) : 0);
  group_owners.resize(piece.first_group + ceil_div(piece.count, records::kVertexGroup),
                      pieces.size());
  cluster_owners.resize(piece.end_cluster, pieces.size());
  corners += rasterizes ? round_up(piece.count, kCluster) : 0;
  words += piece.count * per_primitive * piece.vertex_words;
  pieces.push_back(piece);
  return piece.count;
}

}  // namespace anymetal::render
