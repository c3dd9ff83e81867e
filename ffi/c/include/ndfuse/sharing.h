/* Sharing memory with other code. Include ndfuse.h, not this file. */
