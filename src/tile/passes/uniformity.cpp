#include "tile/passes/uniformity.h"

#include <algorithm>
#include <set>

#include "tile/ir/error.h"

namespace anymetal::tile::ir {
namespace {

class Uniformity {
 public:
  std::size_t varying_count() const { return symbols_.size() + variables_.size() + left_.size(); }

  void walk(Block& body) {
    returned_ = nullptr;
    walk(body, nullptr, false);
  }

 private:
  // `control` is the innermost divergent statement around the block. In a `partial` block only
  // some SIMD groups run.
  void walk(Block& block, const Stmt* control, bool partial) {
    for (Stmt& stmt : block) {
      if (stmt.is_tile_operation() || stmt.kind == Kind::Barrier || stmt.kind == Kind::OnThreads) {
        check(stmt, control);
      }
      if (stmt.is_tile_operation()) {
        continue;
      }
      if (stmt.is_jump() && control != nullptr) {
        note_divergent_jump(stmt);
      }
      const bool varies =
          left_.contains(&stmt) || std::ranges::any_of(stmt.operands, [&](const Expr& operand) {
            return any_of(operand, [&](const Expr& x) { return is_source(x); });
          });
      if (varies && (stmt.kind == Kind::Let || stmt.kind == Kind::For)) {
        symbols_.insert(stmt.symbol->integer);
      } else if (varies && stmt.kind == Kind::Declare) {
        variables_.insert(stmt.buffer.get());
      } else if (stmt.kind == Kind::Assign && (varies || partial || control != nullptr) &&
                 !is_memory(stmt.operands[0])) {
        variables_.insert(stmt.operands[0]->buffer.get());
      }
      stmt.divergent = varies && (stmt.kind == Kind::For || stmt.kind == Kind::If);
      const std::size_t depth = loops_.size();
      if (stmt.kind == Kind::For) {
        loops_.push_back(&stmt);
      }
      for (Block* inner : {&stmt.body, &stmt.otherwise}) {
        walk(*inner, stmt.divergent ? &stmt : control, partial || stmt.kind == Kind::OnThreads);
      }
      loops_.resize(depth);
    }
  }

  // The threads that stay in a loop no longer agree with those that have left it.
  void note_divergent_jump(const Stmt& jump) {
    if (jump.kind == Kind::Return) {
      returned_ = &jump;
      left_.insert(loops_.begin(), loops_.end());
    } else {
      left_.insert(loops_.back());
    }
  }

  static bool is_own_place(const Expr& x) {
    return x->origin == Origin::Metal &&
           (x->text.starts_with("thread_position") || x->text.find("_index_") != std::string::npos);
  }

  bool is_source(const Expr& x) const {
    return x->op == Op::CrossLane || x->op == Op::Atomic || is_own_place(x) ||
           (x->op == Op::Symbol && symbols_.contains(x->integer)) ||
           (x->op == Op::Element && variables_.contains(x->buffer.get()));
  }

  void check(const Stmt& stmt, const Stmt* control) const {
    if (returned_ != nullptr) {
      fail_at(stmt.where, "all threads must reach this statement, but some may return at line {}",
              returned_->where.line());
    }
    if (control != nullptr) {
      fail_at(stmt.where,
              "all threads must reach this statement, but they may not agree on the {} at line {}",
              control->kind == Kind::If ? "condition" : "loop count", control->where.line());
    }
    if (!stmt.is_tile_operation()) {
      return;
    }
    visit_nodes(stmt, [&](const Expr& x) {
      if (x->op != Op::Atomic && is_source(x)) {
        fail_at(stmt.where,
                "a tile operation cannot use '{}', which may differ between threads: pass it "
                "through a threadgroup tile",
                x->buffer ? x->buffer->name : x->text);
      }
    });
  }

  std::set<std::int64_t> symbols_;
  std::set<const Buffer*> variables_;
  std::set<const Stmt*> left_;  // Loops that only some threads may jump out of.
  std::vector<const Stmt*> loops_;
  const Stmt* returned_ = nullptr;
};

}  // namespace

void check_uniformity(Kernel& kernel) {
  // An assignment late in a loop reaches the statements before it.
  Uniformity uniformity;
  std::size_t known = 0;
  do {
    known = uniformity.varying_count();
    uniformity.walk(kernel.body);
  } while (known != uniformity.varying_count());
}

}  // namespace anymetal::tile::ir
