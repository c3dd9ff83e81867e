//! Memory that is shared with other code.
