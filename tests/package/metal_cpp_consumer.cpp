#include <Metal/Metal.hpp>

int main() { return MTL::CreateSystemDefaultDevice()->maxThreadgroupMemoryLength() > 0 ? 0 : 1; }
