// What every Ascend C file has with no #include, and what the compiler's additions to it need.
#pragma once

#include "ascendc/half.h"
#include "ascendc/keywords.h"
#include "sim/stub.h"
