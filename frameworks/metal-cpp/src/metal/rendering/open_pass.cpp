#include "open_pass.h"

#include "metal/textures/texture.h"

namespace anymetal::metal_cpp {
namespace {

/// Null for a colour past the pass's last.
Attachment* attachment_at(RenderPass& pass, std::size_t place) {
  return place == OpenPass::kDepth     ? &pass.depth
         : place == OpenPass::kStencil ? &pass.stencil
         : place < pass.colors.size()  ? &pass.colors[place]
                                       : nullptr;
}

template <class Visit>
void for_each_attachment(RenderPass& pass, Visit visit) {
  for (std::size_t place = 0; place <= OpenPass::kStencil; ++place) {
    if (Attachment* attachment = attachment_at(pass, place);
        attachment != nullptr && attachment->texture) {
      visit(*attachment, place);
    }
  }
}

Attachment attachment_of(const MTL::RenderPassAttachmentDescriptor* given,
                         const std::array<double, 4>& clear, ResolveFilter filter) {
  const auto slice = [](const MTL::Texture* texture, NS::UInteger index, NS::UInteger plane) {
    return narrow(texture->textureType() == MTL::TextureType3D ? plane : index,
                  "an attachment's slice");
  };
  return {.texture = texture_or_none(given->texture()),
          .level = narrow(given->level(), "an attachment's level"),
          .slice = slice(given->texture(), given->slice(), given->depthPlane()),
          .load = up_to<LoadAction::Clear>(given->loadAction(), "MTLLoadAction"),
          .clear = clear,
          .resolve = texture_or_none(given->resolveTexture()),
          .resolve_level = narrow(given->resolveLevel(), "an attachment's resolveLevel"),
          .resolve_slice =
              slice(given->resolveTexture(), given->resolveSlice(), given->resolveDepthPlane()),
          .resolve_filter = filter};
}

/// Whether the pass keeps anything that a second one could not take up.
bool is_indivisible(RenderPass& pass) {
  bool is_so =
      pass.imageblock_sample_length != 0 || pass.threadgroup_memory != 0 || pass.visibility;
  for_each_attachment(pass, [&](const Attachment& attachment, std::size_t /*place*/) {
    is_so |= attachment.texture.descriptor().is_memoryless;
  });
  return is_so;
}

/// A barrier ends the pass and starts it again, from what the attachments then hold.
void encode_in_parts(CommandBuffer& batch, RenderPass& pass, std::vector<RenderCommand>& commands,
                     std::span<const std::size_t> barriers) {
  std::size_t done = 0;
  const auto encode_until = [&](RenderPass& part, std::size_t end) {
    part.commands.assign(std::move_iterator(commands.data() + std::exchange(done, end)),
                         std::move_iterator(commands.data() + end));
    encode_pass(batch, part);
  };
  for (const std::size_t barrier : barriers) {
    if (barrier == done || barrier == commands.size()) {
      continue;
    }
    if (is_indivisible(pass)) {
      fail<BindingError>(
          "a memoryBarrier between draws is not supported in a pass with memoryless attachments, "
          "an imageblock, threadgroup memory or visibility results; end the pass there, or use a "
          "raster order group");
    }
    RenderPass part = pass;
    for_each_attachment(part, [](Attachment& attachment, std::size_t /*place*/) {
      attachment.store = StoreAction::Store;
      attachment.resolve = {};
    });
    encode_until(part, barrier);
    for_each_attachment(pass, [](Attachment& attachment, std::size_t /*place*/) {
      attachment.load = LoadAction::Load;
    });
  }
  encode_until(pass, commands.size());
}

}  // namespace

void OpenPass::describe(const MTL::RenderPassDescriptor* descriptor) {
  if (descriptor == nullptr) {
    fail<BindingError>("a render encoder needs a pass descriptor, and this one is null");
  }
  for (std::size_t index = 0; index < MTL::detail::kColorAttachments; ++index) {
    const auto* color = Builder::peek(descriptor->colorAttachments(), index);
    if (color->texture() != nullptr) {
      const auto [red, green, blue, alpha] = color->clearColor();
      pass_.colors.resize(index);
      pass_.colors.push_back(
          attachment_of(color, {red, green, blue, alpha}, ResolveFilter::Sample0));
      store_actions_[index] = color->storeAction();
    }
  }
  const auto* depth = descriptor->depthAttachment();
  pass_.depth = attachment_of(
      depth, {depth->clearDepth()},
      up_to<ResolveFilter::Max>(depth->depthResolveFilter(), "MTLMultisampleDepthResolveFilter"));
  store_actions_[kDepth] = depth->storeAction();
  const auto* stencil = descriptor->stencilAttachment();
  pass_.stencil =
      attachment_of(stencil, {static_cast<double>(stencil->clearStencil() & UINT8_MAX)},
                    stencil->stencilResolveFilter() == MTL::MultisampleStencilResolveFilterSample0
                        ? ResolveFilter::Sample0
                        : ResolveFilter::DepthResolved);
  store_actions_[kStencil] = stencil->storeAction();

  pass_.width = narrow(descriptor->renderTargetWidth(), "renderTargetWidth");
  pass_.height = narrow(descriptor->renderTargetHeight(), "renderTargetHeight");
  pass_.layers = narrow(descriptor->renderTargetArrayLength(), "renderTargetArrayLength");
  pass_.samples = narrow(descriptor->defaultRasterSampleCount(), "defaultRasterSampleCount");
  pass_.tile_width = narrow(descriptor->tileWidth(), "tileWidth");
  pass_.tile_height = narrow(descriptor->tileHeight(), "tileHeight");
  pass_.imageblock_sample_length = descriptor->imageblockSampleLength();
  pass_.threadgroup_memory = descriptor->threadgroupMemoryLength();
  if (const MTL::Buffer* results = descriptor->visibilityResultBuffer()) {
    pass_.visibility = impl(results).held;
  }
  std::vector<MTL::SamplePosition> positions(descriptor->getSamplePositions(nullptr, 0));
  descriptor->getSamplePositions(positions.data(), positions.size());
  for (const auto [x, y] : positions) {
    pass_.sample_positions.push_back({x, y});
  }
  is_described_ = true;
}

void OpenPass::set_store_action(std::size_t place, MTL::StoreAction action) {
  const std::scoped_lock lock(mutex_);
  store_actions_.at(place) = action;
}

RenderPass OpenPass::with_store_actions(MTL::StoreAction for_unknown) const {
  RenderPass pass = pass_;
  for_each_attachment(pass, [&](Attachment& attachment, std::size_t place) {
    const MTL::StoreAction given = store_actions_[place];
    const MTL::StoreAction action = given == MTL::StoreActionUnknown ? for_unknown : given;
    if (action == MTL::StoreActionUnknown) {
      fail<BindingError>(
          "the store action of {} is still unknown at endEncoding; set it on the encoder",
          place == kDepth     ? "the depth attachment"
          : place == kStencil ? "the stencil attachment"
                              : fmt::format("colour attachment {}", place));
    }
    attachment.store = action == MTL::StoreActionCustomSampleDepthStore
                           ? StoreAction::Store
                           : up_to<StoreAction::StoreAndResolve>(action, "MTLStoreAction");
    // A descriptor whose action was left open has a resolve texture in case it is wanted.
    if (attachment.store < StoreAction::Resolve) {
      attachment.resolve = {};
    }
  });
  return pass;
}

Size OpenPass::tile_size() const {
  const std::scoped_lock lock(mutex_);
  return tile_size_of(with_store_actions(MTL::StoreActionDontCare));
}

CommandList& OpenPass::open_list() {
  const std::scoped_lock lock(mutex_);
  ++open_lists_;
  return lists_.emplace_back();
}

void OpenPass::close_list() {
  const std::scoped_lock lock(mutex_);
  --open_lists_;
}

void OpenPass::encode(CommandBuffer& batch, const NS::String* label) {
  const std::scoped_lock lock(mutex_);
  if (open_lists_ != 0) {
    stop_on_misuse("endEncoding: an encoder of the parallel encoder is still open; end it first");
  }
  std::deque<CommandList> lists = std::exchange(lists_, {});
  if (!is_described_) {
    return;
  }
  RenderPass pass = with_store_actions(MTL::StoreActionUnknown);
  pass_ = {};
  pass.label = text_of(label);
  std::vector<RenderCommand> commands;
  std::vector<std::size_t> barriers;
  for (CommandList& list : lists) {
    for (const std::size_t barrier : list.barriers) {
      barriers.push_back(commands.size() + barrier);
    }
    std::ranges::move(list.commands, std::back_inserter(commands));
    std::ranges::for_each(list.before, [&](const Step& step) { step(batch); });
  }
  encode_in_parts(batch, pass, commands, barriers);
  for (const CommandList& list : lists) {
    std::ranges::for_each(list.after, [&](const Step& step) { step(batch); });
  }
}

}  // namespace anymetal::metal_cpp
