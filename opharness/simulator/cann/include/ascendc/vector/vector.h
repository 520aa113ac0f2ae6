// The vector instructions.
#pragma once

#include "ascendc/vector/arithmetic.h"
#include "ascendc/vector/cast.h"
#include "ascendc/vector/move.h"
#include "ascendc/vector/reduce.h"
#include "ascendc/vector/select.h"
