#include <algorithm>
#include <mutex>
#include <numeric>

#include "nn/attention.h"
#include "nn/kernels.h"
#include "nn/operands.h"
#include "support/process/mutex.h"
#include "support/rounding.h"

namespace anymetal::nn {

/// The host keeps the lengths and hands out the pages, so nothing is ever read back.
struct KVCache::State {
  Mutex mutex;
  Keys all;
  int capacity = 0;
  std::vector<int> lengths;
  std::vector<int> table;  // As `all.table`. Entries past a sequence's end mean nothing.
  std::vector<int> free;

  std::int64_t pages_for(std::int64_t length) const {
    return all.table ? ceil_div(length, all.page()) : 0;
  }

  Keys select(std::optional<int> sequence) const {
    if (sequence && (*sequence < 0 || *sequence >= all.batch)) {
      fail<OutOfRangeError>("KVCache: there is no sequence {} in a batch of {}", *sequence,
                            all.batch);
    }
    Keys keys = all;
    keys.first_sequence = sequence.value_or(0);
    keys.batch = sequence ? 1 : all.batch;
    keys.lengths = std::span(lengths).subspan(keys.first_sequence, keys.batch);
    return keys;
  }

  /// Gives the sequences room for `count` more tokens, and says how many free pages that uses.
  /// Only entries past their ends change, so a later failure leaves the cache as it was.
  std::int64_t reserve(const Keys& keys, std::int64_t count) {
    std::int64_t needed = 0;
    for (int i = keys.first_sequence; i < keys.first_sequence + keys.batch; ++i) {
      if (lengths[i] + count > capacity) {
        fail<LimitError>(
            "the KV cache is full: sequence {} holds {} of {} tokens and cannot take {} more; "
            "truncate it, or make a cache with a larger capacity",
            i, lengths[i], capacity, count);
      }
      for (std::int64_t page = pages_for(lengths[i]); page < pages_for(lengths[i] + count);
           ++page) {
        if (++needed <= std::ssize(free)) {
          table[i * keys.stride() + page] = free[free.size() - needed];
        }
      }
    }
    if (needed > std::ssize(free)) {
      fail<LimitError>(
          "the KV cache is full: {} more tokens need {} pages, and {} are free; truncate a "
          "sequence, or make a cache with more pages",
          count, needed, free.size());
    }
    if (needed > 0) {
      all.table = asarray(std::as_bytes(std::span(table)), int32, {all.batch, all.stride()},
                          {.device = all.keys.device()});
    }
    return needed;
  }

  void append(const Array& k, const OptionalArray& v, std::optional<int> sequence);
};

KVCache::KVCache(const CacheOptions& options) : state_(std::make_unique<State>()) {
  const Device device = options.device ? options.device : Device::open();
  const Operands check("KVCache", device);
  // The lengths travel as one argument.
  check.within("batch", options.batch, 1, Limits().inline_bytes / sizeof(int));
  check.within("heads", options.heads, 1);
  check.within("capacity", options.capacity, 1, 1 << 30);
  check.within("dim", options.dim, 1, kMostHeadDim);
  const int value_dim = options.value_dim.value_or(options.dim);
  check.within("value_dim", value_dim, 1, options.latent ? options.dim : kMostHeadDim);
  check.require(options.page_size || !options.pages, "`pages` needs a `page_size`");
  const int tokens = options.page_size.value_or(options.capacity);
  check.within("page_size", tokens, 1);
  const std::int64_t width = ceil_div(options.capacity, tokens);
  const std::int64_t pages = options.pages ? *options.pages : options.batch * width;
  check.within("pages", pages, 1);

  Keys& all = state_->all;
  all.keys = empty({pages, options.heads, tokens, options.dim}, {options.dtype, device});
  check.floating("dtype", all.keys);
  all.values = options.latent ? all.keys.slice(3, {.stop = value_dim})
                              : empty_like(all.keys, with_last(all.keys.shape(), value_dim));
  all.is_latent = options.latent;
  all.batch = options.batch;
  state_->capacity = options.capacity;
  state_->lengths.resize(options.batch);
  if (options.page_size) {
    all.table = empty_like(all.keys, {options.batch, width}, int32);
    state_->table.resize(options.batch * width);
    state_->free.resize(pages);
    std::iota(state_->free.rbegin(), state_->free.rend(), 0);
  }
}

KVCache::KVCache(KVCache&&) noexcept = default;
KVCache& KVCache::operator=(KVCache&&) noexcept = default;
KVCache::~KVCache() = default;

void KVCache::State::append(const Array& k, const OptionalArray& v, std::optional<int> sequence) {
  const std::scoped_lock lock(mutex);
  const Keys keys = select(sequence);
  const std::int64_t heads = keys.keys.shape()[1];
  const std::int64_t dim = keys.keys.shape()[3];
  const Operands check("KVCache.append", keys.keys.device(), keys.keys.dtype());
  check.alike("k", k, {keys.batch, heads, kAny, dim});
  check.require(
      v.has_value() != keys.is_latent, "{}",
      v ? "a latent cache takes keys alone" : "v is missing, and the cache is not latent");
  const std::int64_t value_dim = v ? keys.values.shape()[3] : 0;
  if (v) {
    check.alike("v", *v, with_last(k.shape(), value_dim));
  }
  const std::int64_t count = k.shape()[2];
  const std::int64_t used = reserve(keys, count);
  dispatch(kernel_for(k.device(), {"pages", "append"}, "append",
                      {{"T", k.dtype()}, {"kPage", keys.page()}}),
           grid(std::max(dim, value_dim), count, keys.batch * heads),
           {{"k", k.input()},
            {"v", input_or_null(v)},
            {"keys", keys.keys.output()},
            {"values", v ? Value(keys.values.output()) : Value(nullptr)},
            {"table", input_or_null(all.table)},
            {"lengths", Bytes{std::as_bytes(keys.lengths)}},
            {"stride", keys.stride()},
            {"first_sequence", keys.first_sequence},
            {"heads", heads},
            {"count", count},
            {"dim", dim},
            {"value_dim", value_dim}});
  free.resize(free.size() - used);
  for (int i = 0; i < keys.batch; ++i) {
    lengths[keys.first_sequence + i] += static_cast<int>(count);
  }
}

void KVCache::append(const Array& k, const Array& v, std::optional<int> sequence) {
  state_->append(k, v, sequence);
}

void KVCache::append(const Array& k, std::optional<int> sequence) {
  state_->append(k, std::nullopt, sequence);
}

void KVCache::truncate(int length, std::optional<int> sequence) {
  const std::scoped_lock lock(state_->mutex);
  const Keys keys = state_->select(sequence);
  Operands("KVCache.truncate", keys.keys.device()).within("length", length, 0);
  for (int i = keys.first_sequence; i < keys.first_sequence + keys.batch; ++i) {
    int& held = state_->lengths[i];
    for (std::int64_t page = state_->pages_for(length); page < state_->pages_for(held); ++page) {
      state_->free.push_back(state_->table[i * keys.stride() + page]);
    }
    held = std::min(held, length);
  }
}

Array KVCache::attend(const Array& q, const AttentionOptions& options,
                      std::optional<int> sequence) const {
  const std::scoped_lock lock(state_->mutex);
  return attend_to(q, state_->select(sequence), options);
}

std::vector<int> KVCache::lengths() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->lengths;
}

int KVCache::free_pages() const {
  const std::scoped_lock lock(state_->mutex);
  return static_cast<int>(state_->free.size());
}

}  // namespace anymetal::nn
