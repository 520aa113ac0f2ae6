// One of the names by which kernels include a part of Ascend C.
#pragma once

#include "kernel_operator.h"
