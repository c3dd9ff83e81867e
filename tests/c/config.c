#include "support.h"

void test_config(void) {}
