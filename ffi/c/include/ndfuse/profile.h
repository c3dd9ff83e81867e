/* Where the time goes. Include ndfuse.h, not this file. */
