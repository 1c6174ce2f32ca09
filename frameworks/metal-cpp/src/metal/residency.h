#pragma once

#include <span>
#include <vector>

#include "objects.h"

namespace anymetal::metal_cpp {

/// The memory of a buffer, a texture, a heap or a function table. Empty for anything else.
Buffer bytes_in(const MTL::Allocation* allocation);

/// Puts a new allocation's memory under the rules of its tracking mode.
void declare(const Buffer& memory, const MTL::Allocation* allocation);

/// Notes that the program has the address or the id of the resource.
void expose(const MTL::Resource* resource);

using ResidencySets = std::vector<NS::SharedPtr<MTL::ResidencySet>>;

/// Adds those that the list lacks. `owner` says whose it is.
void attach(const MTL::Device* device, std::string_view owner, ResidencySets& list,
            std::span<const MTL::ResidencySet* const> sets);

/// Tells `sanitize`, at a commit, what these sets make resident, with those that were requested.
void make_sets_resident(const MTL::Device* device, const ResidencySets& sets,
                        const CommandBuffer& commands);

}  // namespace anymetal::metal_cpp
