#include "support.h"

void test_profile(void) {}
