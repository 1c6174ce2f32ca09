// Prints a tile kernel for the Python tests: tile_emit KERNEL [OPTION=VALUE] [size.NAME=VALUE]...
// The fields of the output are separated by form feeds.

#include <iostream>

#include "../../../examples/tile/delta_rule.h"
#include "../../../examples/tile/flash_attention.h"
#include "../../../examples/tile/gemm.h"
#include "../../../examples/tile/linear.h"
#include "../../../examples/tile/softmax.h"
#include "../../../examples/tile/threads.h"
#include "device_products.h"
#include "elementwise.h"
#include "products.h"

namespace {

using namespace anymetal::tile;

Program example_gemm(const Options& o) {
  return gemm(o.type(), {o("rows"), o("columns"), o("depth"), o("threads"), o("stages")},
              o("multiple", 1));
}

Program example_linear(const Options& o) {
  return linear({o.type(), o("rows"), o("columns"), o("simdgroups")}, o.target());
}

Program example_attention(const Options& o) {
  return flash_attention(o.type(), o("dim"), o("causal") != 0,
                         {o("rows"), o("columns"), o("threads"), o("stages")});
}

void print(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    std::cout << name << ' ';
  }
  std::cout << '\f';
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, Program (*)(const Options&)> kernels = {
      {"add", [](const Options&) { return add(); }},
      {"delta_rule",
       [](const Options& o) {
         return delta_rule(o.type(), o("dim"), o("chunk"), o("columns"), o("threads"));
       }},
      {"histogram", [](const Options& o) { return histogram(o("bins")); }},
      {"softmax", [](const Options& o) { return softmax(o("width")); }},
      {"awkward_names", awkward_names},
      {"batched", batched},
      {"decode", decode},
      {"device_views", device_views},
      {"gated", gated},
      {"looked_up", looked_up},
      {"fill_part", fill_part},
      {"flash_attention", example_attention},
      {"gathered_rows", gathered_rows},
      {"gemm", example_gemm},
      {"linear", example_linear},
      {"product", product},
      {"quantised", quantised},
      {"recurrence", recurrence},
      {"reductions", reductions},
      {"rotate", rotate},
      {"scan", scan},
      {"shared_memory", shared_memory},
      {"shifted_copy", shifted_copy},
      {"two_teams", two_teams},
      {"views", views},
  };
  const std::vector<std::string> words(argv + 1, argv + argc);
  Options options;
  Integers sizes;
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string name = words[i].substr(0, words[i].find('='));
    const std::string value = words[i].substr(name.size() + 1);
    if (name.starts_with("size.")) {
      sizes[name.substr(5)] = std::stoi(value);
    } else {
      options.words[name] = value;
    }
  }
  const Program program = kernels.at(words.at(0))(options);
  const anymetal::Size groups = program.groups(sizes);
  std::cout << program.name() << '\f' << program.threadgroup().x << '\f' << groups.x << ' '
            << groups.y << ' ' << groups.z << '\f';
  print(program.inputs());
  print(program.outputs());
  std::cout << program.standard() << '\f' << program.header() << '\f' << program.body() << '\f'
            << program.source();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
