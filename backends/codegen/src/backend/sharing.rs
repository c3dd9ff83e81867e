//! Device memory that is shared with other code.
