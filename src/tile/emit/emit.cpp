#include "tile/emit/emit.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "anymetal/compile_options.h"
#include "support/fail.h"
#include "tile/emit/helpers.h"
#include "tile/emit/names.h"
#include "tile/emit/print_expr.h"

namespace anymetal::tile::ir {
namespace {

constexpr std::size_t kWidth = 100;

constexpr const char* kTensorIncludes =
    "#include <metal_tensor>\n#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>\n";

// The space at which a line that is too long reads best when broken; 0 if there is none.
std::size_t best_break(std::string_view text, std::size_t room) {
  std::size_t best = 0;
  int least = INT32_MAX;
  int depth = 0;
  for (std::size_t i = 1; i + 1 < text.size() && i <= room; ++i) {
    depth += static_cast<int>(text[i] == '(' || text[i] == '[');
    depth -= static_cast<int>(text[i] == ')' || text[i] == ']');
    const std::size_t rank = std::string_view("=,&|+-*").find(text[i - 1]);
    const bool opens_arm = text[i + 1] == '?' || text[i + 1] == ':';
    if (text[i] == ' ' && (opens_arm || rank != std::string_view::npos)) {
      const bool compares = text[i - 1] == '=' && i > 1 && text[i - 2] != ' ';
      const int cost = 10 * depth + (opens_arm ? 1 : (compares ? 4 : static_cast<int>(rank)));
      best = cost <= least ? i : best;
      least = std::min(least, cost);
    }
  }
  return best;
}

std::string line_directive(const Where& where) {
  return fmt::format("#line {} {}\n", std::max(where.line(), 1U),
                     string_literal(where.file_name()));
}

// The condition of `while (condition)`, if that is how an endless loop starts.
std::optional<Expr> leading_condition(const Block& body) {
  if (body.empty() || body[0].kind != Kind::If || !body[0].otherwise.empty() ||
      body[0].body.size() != 1 || body[0].body[0].kind != Kind::Break) {
    return std::nullopt;
  }
  const Expr& ends = body[0].operands[0];
  return ends->op == Op::Not ? ends->operands[0] : !ends;
}

bool uses_index(const Stmt& loop) {
  bool found = false;
  visit_nodes(loop, [&](const Expr& e) { found = found || same(e, loop.symbol); });
  return found;
}

class Emitter {
 public:
  explicit Emitter(const Kernel& kernel) : kernel_(kernel), scope_(kernel), printer_(scope_) {}

  Msl run() {
    Msl msl;
    std::vector<std::string> signature;
    std::vector<std::string> packed;
    for (const Parameter& parameter : kernel_.parameters) {
      const Buffer* tensor = parameter.buffer.get();
      const std::string& name = msl.parameters.emplace_back(
          tensor != nullptr ? scope_.declare(*tensor) : scope_.declare(parameter.scalar));
      if (kernel_.packs_sizes && parameter.multiple_of > 0) {
        packed.push_back(name);
        continue;
      }
      const std::string type =
          tensor != nullptr ? fmt::format("{}device {}*", tensor->writable ? "" : "const ",
                                          type_name(tensor->type))
                            : fmt::format("constant {}&", type_name(parameter.scalar.type()));
      signature.push_back(fmt::format("{} {} [[buffer({})]]", type, name, signature.size()));
    }
    if (!packed.empty()) {
      msl.packed_sizes = scope_.take("sizes", Origin::Compiler);
      signature.push_back(fmt::format("constant array<int, {}>& {} [[buffer({})]]", packed.size(),
                                      msl.packed_sizes, signature.size()));
    }
    for (std::size_t i = 0; i < packed.size(); ++i) {
      line("const int {} = {}[{}];", packed[i], msl.packed_sizes, i);
    }
    tiles();
    for (const ThreadConstant& constant : kernel_.thread_constants) {
      statement(let(constant.symbol, cast(DataType::Int32, constant.value)));
    }
    gap();
    block(kernel_.body);
    for (const auto& [input, has_axes] : printer_.thread_inputs()) {
      signature.push_back(fmt::format("{} {} [[{}]]", has_axes ? "uint3" : "uint", input, input));
    }
    const bool uses_tensors = printer_.functions().contains("matrix_at");
    msl.standard = uses_tensors ? "metal4.0" : CompileOptions().std;
    msl.header =
        fmt::format("#include <metal_stdlib>\n{}using namespace metal;\n{}",
                    uses_tensors ? kTensorIncludes : "", helper_definitions(printer_.functions()));
    msl.body = std::move(text_);
    const std::string head =
        fmt::format("[[max_total_threads_per_threadgroup({})]]\nkernel void {}(\n    {}) {{\n",
                    kernel_.threads, kernel_.name, fmt::join(signature, ",\n    "));
    msl.source = fmt::format("{}\n{}{}}}\n", msl.header, head, msl.body);
    std::string flat_head = head;
    std::ranges::replace(flat_head, '\n', ' ');
    msl.located = fmt::format("{}{}{}\n{}}}\n", msl.header, line_directive(kernel_.where),
                              flat_head, located_);
    return msl;
  }

 private:
  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    const std::string whole = fmt::format(format, std::forward<Args>(args)...);
    locate(whole);
    std::string_view rest = whole;
    for (std::size_t indent = indent_; !rest.empty(); indent = indent_ + 4) {
      const std::size_t room = kWidth - std::min(indent, kWidth);
      const bool fits =
          rest.size() <= room || rest.starts_with("//") || rest.find('"') != std::string_view::npos;
      const std::size_t at = fits ? 0 : best_break(rest, room);
      const std::size_t end = at == 0 ? rest.size() : at;
      text_.append(indent, ' ').append(rest.substr(0, end)) += '\n';
      rest.remove_prefix(std::min(end + 1, rest.size()));
    }
  }

  // A report quotes the last line that has a location, so that should be a statement.
  void locate(const std::string& text) {
    if (text.starts_with('}')) {
      located_.insert(located_.size() - 1, text);
    } else if (!text.starts_with("//")) {
      const std::string indent(std::max(where_.column(), 1U) - 1, ' ');
      located_ += line_directive(where_) + indent + text + '\n';
    }
  }

  void gap() {
    if (!text_.empty() && !text_.ends_with("{\n") && !text_.ends_with("\n\n")) {
      text_ += '\n';
    }
  }

  void tiles() {
    std::string pool;
    for (const BufferPtr& tile : kernel_.tiles) {
      const std::string type = type_name(tile->type);
      const std::string& name = scope_.declare(*tile);
      if (!tile->pool_offset) {
        line("alignas({}) threadgroup {} {}[{}];", kPacketBytes, type, name,
             tile->shape[0]->integer * tile->strides[0]->integer);
        continue;
      }
      if (pool.empty()) {
        pool = scope_.take("pool", Origin::Compiler);
        line("// Tiles that are never alive together share memory.");
        line("threadgroup uint4 {}[{}];", pool, kernel_.threadgroup_memory / kPacketBytes);
      }
      line("threadgroup {}* {} = (threadgroup {}*)&{}[{}];", type, name, type, pool,
           *tile->pool_offset / kPacketBytes);
    }
  }

  void block(const Block& statements) {
    const bool has_sections =
        std::ranges::any_of(statements, [](const Stmt& stmt) { return !stmt.comment.empty(); });
    for (const Stmt& stmt : statements) {
      if (has_sections && text_.ends_with("}\n")) {
        gap();
      }
      if (!stmt.comment.empty()) {
        gap();
        line("// {}", stmt.comment);
      }
      const Where outer = where_;
      where_ = stmt.where.line() == 0 ? outer : stmt.where;
      statement(stmt);
      where_ = outer;
    }
  }

  void nested(const Block& statements) {
    scope_.enter();
    indent_ += 2;
    block(statements);
    indent_ -= 2;
    scope_.leave();
  }

  void declaration(const Stmt& stmt) {
    const Buffer& buffer = *stmt.buffer;
    std::string rest;
    for (const Expr& extent : buffer.shape) {
      rest += extent->integer == 1 ? "" : fmt::format("[{}]", extent->integer);
    }
    if (!stmt.operands.empty()) {
      rest += " = " + printer_.print(stmt.operands[0]);
    } else if (is_packed(buffer.lanes)) {
      rest += rest.empty() ? " = 0" : " = {}";  // `pack` reads the word that it changes.
    }
    const std::string type =
        buffer.object_type.empty() ? type_name(buffer.type, buffer.lanes) : buffer.object_type;
    line("{} {}{};", buffer.matrices ? "simdgroup_" + type + "8x8" : type, scope_.declare(buffer),
         rest);
  }

  void endless_loop(const Block& body) {
    const std::optional<Expr> condition = leading_condition(body);
    line("while ({}) {{", printer_.print(condition.value_or(true)));
    nested({body.begin() + (condition ? 1 : 0), body.end()});
    line("}}");
  }

  void loop(const Stmt& stmt) {
    if (stmt.loop == Loop::Endless) {
      return endless_loop(stmt.body);
    }
    if (as_integer(stmt.operands[0]) == 1 && !uses_index(stmt)) {
      line("do {{");
      nested(stmt.body);
      return line("}} while (false);");
    }
    scope_.enter();
    const std::string index = scope_.declare(stmt.symbol);
    if (stmt.loop != Loop::Serial) {
      line("#pragma unroll");
    }
    line("for (int {0} = 0; {1}; ++{0}) {{", index, printer_.print(stmt.symbol < stmt.operands[0]));
    nested(stmt.body);
    line("}}");
    scope_.leave();
  }

  void statement(const Stmt& stmt) {
    const Exprs& x = stmt.operands;
    switch (stmt.kind) {
      case Kind::Let: {
        const std::string value = printer_.print(x[0]);
        return line("const {} {} = {};", type_name(stmt.symbol.type(), stmt.symbol->lanes),
                    scope_.declare(stmt.symbol), value);
      }
      case Kind::Declare:
        return declaration(stmt);
      case Kind::Assign:
        return line("{};", printer_.assignment(x[0], x[1]));
      case Kind::Evaluate:
        return line("{};", printer_.print(x[0]));
      case Kind::For:
        return loop(stmt);
      case Kind::If:
        line("if ({}) {{", printer_.print(x[0]));
        nested(stmt.body);
        if (!stmt.otherwise.empty()) {
          line("}} else {{");
          nested(stmt.otherwise);
        }
        return line("}}");
      case Kind::Barrier:
        return line("threadgroup_barrier(mem_flags::mem_threadgroup{});",
                    stmt.fences_device ? " | mem_flags::mem_device" : "");
      case Kind::Break:
        return line("break;");
      case Kind::Continue:
        return line("continue;");
      case Kind::Return:
        return line("return;");
      default:
        fail<InternalError>("internal error: a tile operation was not lowered");
    }
  }

  const Kernel& kernel_;
  Scope scope_;
  ExprPrinter printer_;
  std::string text_;
  std::string located_;
  Where where_ = kernel_.where;
  std::size_t indent_ = 2;
};

}  // namespace

Msl emit(const Kernel& kernel) { return Emitter(kernel).run(); }

}  // namespace anymetal::tile::ir
