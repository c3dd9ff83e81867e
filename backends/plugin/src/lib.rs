//! The C interface between ndfuse and backends in shared libraries.
