#include "support.h"

void test_kernels(void) {}
