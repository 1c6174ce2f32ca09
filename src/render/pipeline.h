#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "anymetal/render_state.h"
#include "anymetal/signature.h"
#include "ir/stage.h"

namespace anymetal::render {

/// A function's inputs or outputs, each with the first of its words.
class Words {
 public:
  struct Entry {
    const StageVariable& variable;
    std::uint32_t word;
  };

  explicit Words(const std::vector<StageVariable>& variables);

  const Entry* find(StageVariable::Role role, std::optional<std::uint32_t> index = {}) const;

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  /// At least 1, so that an array can have it.
  std::uint32_t length() const { return length_; }

 private:
  std::vector<Entry> entries_;
  std::uint32_t length_ = 0;
};

/// What the renderer needs of a render pipeline. A missing function has an empty signature.
struct PipelineParts {
  std::string name;  ///< For messages.
  Signature vertex;
  Signature fragment;    ///< Or the tile function.
  ir::StageFacts facts;  ///< Of the latter.
  bool is_tile = false;
  std::vector<VertexAttribute> attributes;
  std::vector<VertexLayout> layouts;
  std::vector<ColorTarget> colors;
  PixelFormat depth = PixelFormat::Invalid;
  PixelFormat stencil = PixelFormat::Invalid;
  std::uint32_t samples = 1;
  bool alpha_to_coverage = false;
  bool alpha_to_one = false;
  bool rasterizes = true;
};

/// How the fragments of a draw reach the attachments.
enum class Shading {
  None,      ///< Depth and stencil are all that they change.
  Deferred,  ///< Only the last that passes matters, so only that one is shaded.
  Ordered,
};

/// Parts that fit each other, and what follows from them.
class Pipeline : public PipelineParts {
 public:
  /// Throws BindingError or LimitError.
  explicit Pipeline(PipelineParts parts);

  const VertexAttribute& attribute(const StageVariable& input) const;
  const VertexLayout& layout(std::uint32_t buffer) const;

  /// The buffers that the vertex function's attributes are read from.
  std::vector<std::uint32_t> attribute_buffers;

  /// For each word of a shaded vertex, the word of the function's outputs that it keeps, if any.
  std::vector<std::optional<std::uint32_t>> kept_words;
  bool has_extras = false;
  /// For each of the fragment function's inputs that is interpolated, its first word there.
  std::vector<std::uint32_t> sources;
  std::uint32_t first_clip_distance = 0;
  std::uint32_t clip_distances = 0;

  Shading shading = Shading::Ordered;
  std::uint32_t written_colors = 0;  ///< A bit for each.
  bool shades_samples = false;
  bool tests_early = false;    ///< Depth and stencil are settled before the function runs.
  bool rejects_early = false;  ///< It need not run for what would fail the depth test.

 private:
  void check_formats() const;
  void check_attributes();
  void check_colors();
  void link_varyings();
  void choose_shading();
};

/// Bytes that the attribute takes in its buffer.
std::uint32_t size_of(const VertexFormat& format);

}  // namespace anymetal::render
