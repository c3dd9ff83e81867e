#include "support.h"

void test_sharing(void) {}
