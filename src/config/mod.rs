//! Settings, and the pool of memory.
