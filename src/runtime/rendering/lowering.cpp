#include "runtime/rendering/lowering.h"

#include <algorithm>
#include <bit>
#include <set>

#include "render/batch.h"
#include "runtime/memory/allocation.h"
#include "runtime/programs/wire.h"
#include "runtime/rendering/load_store.h"
#include "runtime/rendering/losses.h"
#include "runtime/rendering/table.h"
#include "support/rounding.h"

namespace anymetal::runtime {
namespace {

namespace records = render::records;
using render::Linked;
using render::Shading;
using Driver = std::shared_ptr<KernelState>;
using Scratch = PassEncoder::Scratch;

constexpr std::size_t kMostMaskBytes = 32 << 20;

/// Pieces in a row that one dispatch takes through the tiles.
struct Run {
  enum class Kind { Opaque, Ordered, Tile };

  Kind kind = Kind::Opaque;
  records::Range range = {};  ///< Of clusters; for a tile function, its piece.
  /// The one of an ordered run or a tile function, or those that shade what an opaque run shows.
  std::vector<Driver> drivers;
  std::uint32_t colors = 0;  ///< That all those write.
  Size threads;
};

std::uint64_t tiles_in(const records::Frame& frame) {
  return std::uint64_t{frame.columns} * frame.rows * frame.layers;
}

/// A processor's batch should stay in its cache, and a GPU's should fill it.
render::Batch::Capacity capacity_for(const DeviceInfo& device, const records::Frame& frame) {
  const std::uint32_t primitives = device.vector_lanes ? 1 << 16 : 1 << 20;
  const std::uint64_t mask_words = std::max<std::uint64_t>(kMostMaskBytes / 4 / tiles_in(frame), 1);
  return {.clusters = static_cast<std::uint32_t>(
              std::min<std::uint64_t>(primitives / records::kCluster, 32 * mask_words)),
          .words = 64 * primitives};
}

class Lowering {
 public:
  Lowering(const BoundPass& pass, const PassEncoder& encoder, Buffer tiles)
      : pass_(pass),
        target_(pass.framebuffer.target),
        encoder_(encoder),
        tiles_(std::move(tiles)),
        capacity_(capacity_for(encoder.device.info(), pass.framebuffer.frame)),
        batch_(capacity_) {}

  void add_tile_dispatch(const BoundCommand& command) {
    const bool is_kernel = command.pipeline->pipeline.fragment.stage == Stage::Kernel;
    runs_.push_back(
        {.kind = Run::Kind::Tile,
         .range = {.first = static_cast<unsigned>(batch_.pieces.size())},
         .drivers = {command.pipeline->driver(is_kernel ? Linked::Tile : Linked::EveryPixel,
                                              target_, command.fragment.known)},
         .threads = is_kernel ? command.threads : strips()});
    batch_.pieces.push_back({.fragment_bindings = add_bindings(command.fragment, SIZE_MAX)});
  }

  void add_draw(const BoundCommand& draw) {
    const DrawRange& range = draw.range;
    records::Piece piece = draw.state;
    piece.instance_length =
        render::primitives_in(static_cast<Primitive>(piece.topology), range.count);
    const std::uint64_t total = std::uint64_t{piece.instance_length} * range.instances;
    if (total == 0) {
      return;
    }
    piece.command = draw.number;
    piece.base_vertex = draw.indices ? range.base_vertex : range.first;
    piece.base_instance = range.base_instance;
    if (draw.indices) {
      const Buffer indices = draw.indices.view(std::size_t{range.first} * piece.index_size);
      piece.indices = indices.address();
      piece.restarts = find_restarts(piece, indices, range.count);
    }
    for (std::uint64_t done = 0; done < total;) {
      piece.first_instance = done / piece.instance_length;
      piece.first_primitive = done % piece.instance_length;
      if (const std::uint32_t count = batch_.add(piece, total - done)) {
        done += count;
        finish_piece(batch_.pieces.back(), draw, total);
      } else {
        flush();
      }
    }
  }

  void flush() {
    if (batch_.pieces.empty()) {
      return;
    }
    records::Frame frame = pass_.framebuffer.frame;
    frame.mask_words = ceil_div(batch_.cluster_owners.size(), 32);
    const std::size_t pieces = table_.append(batch_.pieces);
    for (std::size_t i = 0; i < batch_.pieces.size(); ++i) {
      for (const std::size_t member :
           {offsetof(records::Piece, vertex_bindings), offsetof(records::Piece, fragment_bindings),
            offsetof(records::Piece, viewports)}) {
        table_.relocate(pieces + i * sizeof(records::Piece) + member);
      }
    }
    const std::size_t groups = table_.append(batch_.group_owners);
    const std::size_t clusters = table_.append(batch_.cluster_owners);
    encoder_.barrier();
    const Buffer table = table_.upload(encoder_.device, encoder_.recording);
    const std::size_t slots = batch_.cluster_owners.size() * records::kCluster;
    const Buffer masks =
        encoder_.scratch(Scratch::Masks, (tiles_in(frame) * frame.mask_words + ir::kLanes) * 4);
    scene_ = {{"frame", bytes_of(frame)},
              {"pieces", table.view(pieces)},
              {"vertices", encoder_.scratch(Scratch::Vertices, std::size_t{batch_.words} * 4)},
              {"corners", encoder_.scratch(Scratch::Corners, std::size_t{batch_.corners} * 12)},
              {"shapes",
               encoder_.scratch(Scratch::Shapes, std::max<std::size_t>(slots, records::kCluster) *
                                                     sizeof(records::Shape))},
              {"surfaces", encoder_.scratch(Scratch::Surfaces, slots * sizeof(records::Surface))},
              {"edges", encoder_.scratch(Scratch::Edges, slots * sizeof(records::Edges))},
              {"masks", masks},
              {"tiles", tiles_},
              {"counters", pass_.visibility ? Value(pass_.visibility.as(std::nullopt)) : nullptr},
              {"counts", pass_.counts ? Value(pass_.counts) : nullptr}};
    owners_ = table.view(groups);
    encoder_.clear(masks);
    for (const auto& [driver, range] : vertex_runs_) {
      dispatch(driver, range, {range.end - range.first}, {ir::kLanes});
    }
    owners_ = table.view(clusters);
    if (slots != 0) {
      bin();
    }
    for (const Run& run : runs_) {
      draw(run);
    }
    batch_ = render::Batch(capacity_);
    table_ = {};
    vertex_runs_.clear();
    runs_.clear();
  }

 private:
  Size strips() const { return {std::uint64_t{ir::kLanes} * target_.strips}; }

  /// Only a triangle in a strip depends on where its strip began.
  std::uint64_t find_restarts(const records::Piece& piece, const Buffer& indices,
                              std::uint32_t count) {
    const std::size_t chunks = count / records::kRestartChunk;
    if (piece.topology != records::kTriangleStrip || chunks == 0) {
      return 0;
    }
    const Buffer restarts = encoder_.device.uninitialized_buffer(4 * chunks, Storage::Private);
    encoder_.barrier();
    encoder_.dispatch(plain_driver(encoder_.device, "restarts", render::restarts_driver), {chunks},
                      {ir::kLanes},
                      {{"indices", indices.as(std::nullopt)},
                       {"size", piece.index_size},
                       {"restarts", restarts}});
    return restarts.address();
  }

  /// Arguments from `with_lengths` on are each followed by their length.
  std::size_t add_bindings(const BoundFunction& function, std::size_t with_lengths) {
    std::vector<std::uint64_t> words;
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < function.arguments.size(); ++i) {
      std::size_t length = 0;
      if (const auto* view = std::get_if<backend::View>(&function.arguments[i])) {
        words.push_back(view->memory != nullptr ? view->memory->address() + view->offset : 0);
        length = view->length;
      } else if (const auto* bytes = std::get_if<backend::InlineBytes>(&function.arguments[i])) {
        if (encoder_.device.info().finds_hazards && !bytes->empty()) {
          // In memory of their own, their bounds are checked.
          Table own;
          own.append(*bytes);
          words.push_back(own.upload(encoder_.device, encoder_.recording).address());
        } else {
          places.push_back(words.size());
          words.push_back(table_.append(*bytes));
        }
        length = bytes->size();
      } else {
        words.push_back(std::get<backend::ThreadgroupLength>(function.arguments[i]).bytes);
      }
      if (i >= with_lengths) {
        // Other devices give zeros past it. This one checks the read, and then does too.
        words.push_back(encoder_.device.info().finds_hazards ? UINT64_MAX : length);
      }
    }
    const std::size_t start = table_.append(words);
    for (const std::size_t place : places) {
      table_.relocate(start + place * sizeof(std::uint64_t));
    }
    return start;
  }

  void finish_piece(records::Piece& piece, const BoundCommand& draw, std::uint64_t primitives) {
    const render::Pipeline& pipeline = draw.pipeline->pipeline;
    piece.vertex_bindings = add_bindings(draw.vertex, pipeline.vertex.parameters.size());
    piece.fragment_bindings = add_bindings(draw.fragment, SIZE_MAX);
    piece.viewports = table_.append(draw.viewports);

    Driver vertices = draw.pipeline->driver(Linked::Vertices, target_, draw.vertex.known);
    if (vertex_runs_.empty() || vertex_runs_.back().first != vertices) {
      vertex_runs_.emplace_back(std::move(vertices), records::Range{.first = piece.first_group});
    }
    vertex_runs_.back().second.end = batch_.group_owners.size();
    if (!pipeline.rasterizes) {
      return;
    }
    // Few primitives with no depth to sort them are large, and gain nothing from waiting.
    const bool is_plain = target_.depth == PixelFormat::Invalid && primitives <= records::kCluster;
    if (pipeline.shading == Shading::Ordered ||
        (pipeline.shading == Shading::Deferred && is_plain)) {
      add_ordered(piece, draw.pipeline->driver(Linked::Ordered, target_, draw.fragment.known));
    } else {
      add_opaque(piece, draw);
    }
    runs_.back().range.end = piece.end_cluster;
  }

  void add_ordered(const records::Piece& piece, const Driver& driver) {
    if (runs_.empty() || runs_.back().kind != Run::Kind::Ordered ||
        runs_.back().drivers[0] != driver) {
      runs_.push_back({Run::Kind::Ordered, {.first = piece.first_cluster}, {driver}});
    }
  }

  void add_opaque(records::Piece& piece, const BoundCommand& draw) {
    const std::uint32_t colors = draw.pipeline->pipeline.written_colors;
    if (runs_.empty() || runs_.back().kind != Run::Kind::Opaque ||
        (colors != 0 && runs_.back().colors != 0 && colors != runs_.back().colors)) {
      runs_.push_back({Run::Kind::Opaque, {.first = piece.first_cluster}});
    }
    piece.shader = records::kNoShader;
    if (Run& run = runs_.back(); colors != 0) {
      run.colors = colors;
      const Driver driver = draw.pipeline->driver(Linked::Shade, target_, draw.fragment.known);
      piece.shader = std::ranges::find(run.drivers, driver) - run.drivers.begin();
      if (piece.shader == run.drivers.size()) {
        run.drivers.push_back(driver);
      }
    }
  }

  void dispatch(const Driver& driver, const records::Range& range, const Size& groups,
                const Size& threads, std::optional<Argument> further = {}) const {
    std::vector<Argument> arguments = scene_;
    arguments.insert(arguments.end(), {{"range", bytes_of(range)}, {"owners", owners_}});
    if (further) {
      arguments.push_back(*further);
    }
    encoder_.barrier();
    encoder_.dispatch(driver, groups, threads, arguments);
  }

  void bin() const {
    records::Binning binning = {
        .samples = {255, 255, 0, 0},
        .tile_shifts = {static_cast<unsigned>(std::countr_zero(target_.tile_width)),
                        static_cast<unsigned>(std::countr_zero(target_.tile_height))},
        .depth_unit = target_.depth == PixelFormat::Depth16Unorm ? 1.0F / 65535 : 0};
    for (std::size_t i = 0; i < std::size_t{2} * target_.samples; ++i) {
      const int subpixel = 16 * target_.positions[i / 2][i % 2];
      binning.samples[i % 2] = std::min(binning.samples[i % 2], subpixel);
      binning.samples[2 + i % 2] = std::max(binning.samples[2 + i % 2], subpixel);
    }
    dispatch(plain_driver(encoder_.device, "bin", render::bin_driver), {},
             {batch_.cluster_owners.size()}, {ir::kLanes}, Argument{"binning", bytes_of(binning)});
  }

  void draw(const Run& run) const {
    const records::Frame& frame = pass_.framebuffer.frame;
    const Size tiles = {frame.columns, frame.rows, frame.layers};
    if (run.kind == Run::Kind::Opaque) {
      const std::string key =
          encode(target_.colors, target_.depth, target_.stencil, target_.samples, target_.positions,
                 target_.tile_width, target_.tile_height, target_.sample_length, target_.kept_bytes,
                 target_.counts);
      dispatch(plain_driver(encoder_.device, key, [&] { return visibility_driver(target_); }),
               run.range, tiles, strips());
    }
    for (unsigned i = 0; i < run.drivers.size(); ++i) {
      dispatch(run.drivers[i], {run.range.first, run.range.end, i}, tiles,
               run.kind == Run::Kind::Tile ? run.threads : strips());
    }
  }

  const BoundPass& pass_;
  const render::Target& target_;
  const PassEncoder& encoder_;
  Buffer tiles_;
  render::Batch::Capacity capacity_;

  render::Batch batch_;
  Table table_;
  std::vector<std::pair<Driver, records::Range>> vertex_runs_;
  std::vector<Run> runs_;
  std::vector<Argument> scene_;
  Buffer owners_;
};

void reset_counters(const BoundPass& pass, const PassEncoder& encoder) {
  std::set<unsigned> counters;
  for (const BoundCommand& command : pass.commands) {
    if (command.state.visibility != 0 && counters.insert(command.state.counter).second) {
      encoder.clear(
          pass.visibility.view(std::size_t{4} * command.state.counter, sizeof(std::uint64_t)));
    }
  }
}

}  // namespace

void lower(const BoundPass& pass, const PassEncoder& encoder) {
  const Buffer tiles = begin_tiles(encoder, pass.framebuffer);
  const bool checks = pass.framebuffer.target.checks;
  if (checks) {
    forbid_feedback(pass, encoder);
  }
  reset_counters(pass, encoder);
  Lowering lowering(pass, encoder, tiles);
  for (const BoundCommand& command : pass.commands) {
    if (command.pipeline->pipeline.is_tile) {
      lowering.add_tile_dispatch(command);
    } else {
      lowering.add_draw(command);
    }
  }
  lowering.flush();
  end_tiles(encoder, pass, tiles);
  if (checks) {
    forbid_discarded(pass, encoder);
    encoder.barrier();
  }
}

}  // namespace anymetal::runtime
