// The high-level APIs, but for Matmul. docs/high-level-apis.md lists them.
#pragma once

#include "ascendc/high_level/filter.h"
#include "ascendc/high_level/layout.h"
#include "ascendc/high_level/math.h"
#include "ascendc/high_level/norm.h"
#include "ascendc/high_level/quant.h"
#include "ascendc/high_level/reduce.h"
#include "ascendc/high_level/softmax.h"
#include "ascendc/high_level/sort.h"
