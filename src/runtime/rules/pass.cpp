#include "runtime/rules/pass.h"

#include <array>
#include <mutex>
#include <ranges>

#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/memory/allocation.h"
#include "runtime/submission/queue.h"

namespace anymetal {
namespace runtime::rules {
namespace {

/// Null on a device that checks nothing.
Passes* passes_of(const CommandBuffer& commands) {
  if (!state_of(commands).queue->device.finds_hazards) {
    return nullptr;
  }
  std::shared_ptr<Passes>& passes = encoding(commands).recording->passes;
  if (passes == nullptr) {
    passes = std::make_shared<Passes>();
  }
  return passes.get();
}

template <typename Change>
void with_resource(const CommandBuffer& commands, const Buffer& buffer, Change change) {
  if (Passes* passes = passes_of(commands); passes != nullptr && buffer) {
    const std::scoped_lock lock(resource_mutex());
    if (const std::shared_ptr<Resource> resource = resource_in(state_of(buffer).memory())) {
      change(*passes, resource);
    }
  }
}

void add_uses(Pass& pass, std::span<const Use> uses) {
  const std::scoped_lock lock(resource_mutex());
  for (const Use& use : uses) {
    if (const std::shared_ptr<Resource> resource = resource_in(use.view.memory)) {
      pass.given[resource] |= use.effect == Effect::Write;
    }
  }
}

Fences fences_in(std::span<const FenceUse> uses) {
  Fences fences;
  for (const FenceUse& use : uses) {
    fences.insert(use.fence);
  }
  return fences;
}

std::string name_of(PassKind kind, std::string_view label) {
  constexpr std::array kKinds = {"compute", "blit", "render"};
  const char* word = kKinds[static_cast<int>(kind)];
  return label.empty() ? fmt::format("a {} pass", word) : fmt::format("{} pass '{}'", word, label);
}

}  // namespace
}  // namespace runtime::rules

namespace rules = runtime::rules;

void begin_pass(const CommandBuffer& commands, PassKind kind) {
  rules::Passes* passes = rules::passes_of(commands);
  if (passes == nullptr) {
    return;
  }
  if (passes->open != nullptr) {
    fail("a pass begins while another is open; call end_pass first");
  }
  runtime::Recording& recording = *runtime::encoding(commands).recording;
  // An empty step starts the pass even if it has no commands, and only passes a fence on.
  recording.add_step({});
  *passes = {.scope = passes->scope,
             .open = std::make_shared<rules::Pass>(rules::Pass{kind, "", passes->scope}),
             .steps = recording.steps.size() - 1,
             .uses = recording.uses.size(),
             .fence_waits = recording.fence_waits.size(),
             .fence_updates = recording.fence_updates.size()};
}

void end_pass(const CommandBuffer& commands, std::string_view label) {
  rules::Passes* passes = rules::passes_of(commands);
  if (passes == nullptr) {
    return;
  }
  const std::shared_ptr<rules::Pass> pass = std::move(passes->open);
  if (pass == nullptr) {
    fail("no pass is open; call begin_pass first");
  }
  runtime::Recording& recording = *runtime::encoding(commands).recording;
  recording.close_run();
  pass->name = rules::name_of(pass->kind, label);
  pass->waits = rules::fences_in(std::span(recording.fence_waits).subspan(passes->fence_waits));
  pass->updates =
      rules::fences_in(std::span(recording.fence_updates).subspan(passes->fence_updates));
  const std::span<runtime::Step> steps = std::span(recording.steps).subspan(passes->steps);
  rules::add_uses(*pass, std::span(recording.uses).subspan(passes->uses));
  // What a plan uses was named by indirect commands, which makes nothing resident.
  std::erase_if(pass->lacking, [&](const auto& resource) {
    return pass->given.contains(resource) || pass->resident.contains(resource);
  });
  for (runtime::Step& step : steps) {
    step.pass = pass;
    if (step.plan != nullptr) {
      rules::add_uses(*pass, step.plan->recording->uses);
    }
  }
  for (const auto& resource : pass->given | std::views::keys) {
    if (!pass->lacking.contains(resource)) {
      pass->scope->of_some_pass.insert(resource);
    }
  }
  pass->scope->of_some_pass.insert(pass->resident.begin(), pass->resident.end());
}

void follow_queue(const CommandBuffer& commands) {
  if (const rules::Passes* passes = rules::passes_of(commands);
      passes != nullptr && passes->open != nullptr) {
    passes->open->follows_queue = true;
  }
}

void declare_write(const CommandBuffer& commands, const Buffer& buffer) {
  rules::with_resource(commands, buffer, [](rules::Passes& passes, const auto& resource) {
    if (passes.open != nullptr) {
      passes.open->given[resource] = true;
    }
  });
}

void make_resident(const CommandBuffer& commands, const Buffer& buffer) {
  rules::with_resource(commands, buffer, [](rules::Passes& passes, const auto& resource) {
    (passes.open != nullptr ? passes.open->resident : passes.scope->in_sets).insert(resource);
  });
}

void name_indirectly(const CommandBuffer& commands, const Buffer& buffer) {
  rules::with_resource(commands, buffer, [](rules::Passes& passes, const auto& resource) {
    if (passes.open != nullptr) {
      passes.open->lacking.insert(resource);
    }
  });
}

}  // namespace anymetal
