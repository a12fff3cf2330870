// The values of --loss, one line each. The program and the CUDA back end both compile this list.
#pragma once

#include "loss/poisson.h"
#include "loss/squared.h"
