// Ascend C for Atlas A2 and A3, on the host's processor. docs/simulator.md lists what is covered.
#pragma once

#include "ascendc/atomic.h"
#include "ascendc/copy.h"
#include "ascendc/debug.h"
#include "ascendc/high_level/high_level.h"
#include "ascendc/keywords.h"
#include "ascendc/operators.h"
#include "ascendc/pipe.h"
#include "ascendc/scalar.h"
#include "ascendc/slice_copy.h"
#include "ascendc/std.h"
#include "ascendc/sync.h"
#include "ascendc/system.h"
#include "ascendc/tensor.h"
#include "ascendc/tensor_list.h"
#include "ascendc/vector/vector.h"
#include "kernel_tiling/kernel_tiling.h"
