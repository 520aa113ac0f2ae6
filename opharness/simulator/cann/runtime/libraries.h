// Whose code an address is in.
#pragma once

#include <string_view>

namespace sim {

// The path of the loaded library. Empty for the program itself, and for an address in no library.
std::string_view library_at(const void* code);

bool is_system(std::string_view library);  // the loader, C's and C++'s libraries, or this runtime
bool is_torch(std::string_view library);   // torch's or torch_npu's

}  // namespace sim
