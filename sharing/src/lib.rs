//! Arrays as DLPack, Arrow and shared memory.
