/* Settings, and the pool of memory. Include ndfuse.h, not this file. */
