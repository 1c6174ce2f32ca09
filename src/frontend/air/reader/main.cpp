#include "frontend/air/container/read_apart.h"

int main(int count, char** arguments) {
  return count == 2 ? anymetal::frontend::air::rewrite_standard_input(arguments[1]) : 2;
}
